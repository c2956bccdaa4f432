"""The methods of other packages. Small fakes stand in for those, with the calls of their public APIs.

The last test runs the real packages, where they are installed.
"""

import sys
import time
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import synthmark as sm
from synthmark.generators import registry
from tests import samples

NAMES = ["sdv.copula", "sdv.ctgan", "sdv.tvae", "sdv.par", "sdv.hma", "mostlyai"]
KEYS = {
    "subject": "shops",
    "primary_keys": {"shops": ["town", "number"], "sales": ["id"]},
    "foreign_keys": [("sales", ["town", "shop"], "shops", ["town", "number"]), ("sales", ["refunds"], "sales", ["id"])],
}


def database():
    """Each sale is about its shop's size."""
    rng = np.random.default_rng(0)
    shops = pd.DataFrame({"town": np.repeat(list("abcde"), 8), "number": np.tile(range(8), 5)})
    shops["size"] = rng.choice([10, 100], len(shops))
    own = shops.sample(300, replace=True, random_state=0).reset_index(drop=True)
    sales = pd.DataFrame({"id": range(300), "town": own["town"], "shop": own["number"]})
    sales["amount"] = own["size"] + rng.integers(5, size=300)
    sales["refunds"] = pd.Series(rng.integers(100, size=300), dtype="Int64").where(sales["id"] >= 240)
    return {"sales": sales, "shops": shops}


class EchoSdv:
    """Gives back what it was given, so that whatever changes was changed by the adapter."""

    def __init__(self, metadata, epochs=300, context_columns=()):
        self.metadata, self.epochs, self.context_columns = metadata, epochs, list(context_columns)

    def fit(self, data):
        assert {name: list(frame) for name, frame in data.items()} == {
            name: list(table["columns"]) for name, table in self.metadata["tables"].items()
        }
        print("a banner", np.random.random())  # noqa: NPY002
        self.data = data

    def sample(self, num_rows):
        return {name: frame.iloc[np.arange(num_rows) % len(frame)] for name, frame in self.data.items()}

    def sample_scale(self, scale):
        return self.data

    def sample_sequential_columns(self, context_columns, sequence_length):
        assert set(context_columns) < set(self.context_columns)
        ((name, frame),) = self.data.items()
        return {name: frame.merge(context_columns.drop_duplicates())}


class EchoArgn:
    def __init__(self, tgt_encoding_types, tgt_context_key=None, **_):
        self.columns = {*tgt_encoding_types, *filter(None, [tgt_context_key])}

    def fit(self, frame):
        assert set(frame) == self.columns
        self.frame = frame

    def sample(self, n_samples=None, ctx_data=None, rare_category_replacement_method=None):
        return self.frame[:n_samples]


@pytest.fixture
def fakes(monkeypatch):
    modules = {
        "sdv": {},
        "sdv.metadata": {"Metadata": SimpleNamespace(load_from_dict=dict)},
        "sdv.single_table": {f"{name}Synthesizer": EchoSdv for name in ("GaussianCopula", "CTGAN", "TVAE")},
        "sdv.sequential": {"PARSynthesizer": EchoSdv},
        "sdv.multi_table": {"HMASynthesizer": EchoSdv},
        "mostlyai": {},
        "mostlyai.engine": {"TabularARGN": EchoArgn},
    }
    for name, contents in modules.items():
        monkeypatch.setitem(sys.modules, name, SimpleNamespace(__spec__=None, **contents))
    monkeypatch.setattr(registry, "_package_lacking", lambda name: None)


@pytest.mark.parametrize(("versions", "offered"), [({}, []), ({"sdv": "1.9"}, []), ({"sdv": "2.0.1"}, NAMES[:5])])
def test_a_method_is_offered_only_with_its_package(versions, offered, monkeypatch):
    def installed(name):
        return [SimpleNamespace(version=versions[name])] if name in versions else []

    sm.methods()  # entry points are looked up once
    monkeypatch.setattr("importlib.metadata.distributions", installed)
    assert [method.name for method in sm.methods() if method.is_outside] == offered
    with pytest.raises(ValueError, match="pip install 'mostlyai-engine>=2'"):
        sm.generator("mostlyai")


@pytest.mark.parametrize(
    ("name", "shape"), [("sdv.copula", "table"), ("mostlyai", "table"), ("sdv.par", "log"), ("mostlyai", "cycles")]
)
def test_values_go_to_the_package_and_back_unchanged(name, shape, fakes, capsys):
    real = getattr(samples, shape)()
    state = np.random.get_state()[1].copy(), np.random.get_state()[2]  # noqa: NPY002
    fake = sm.generator(name, random_state=0).fit(real, min_subjects=1).sample()
    columns = real.columns.difference(["email", "record_id"])
    pd.testing.assert_frame_equal(fake[columns], real[columns].mask(real[columns].isna()))
    assert capsys.readouterr().out == ""
    np.testing.assert_equal(np.random.get_state()[1:3], state)  # noqa: NPY002


def test_the_package_sees_no_rare_value_and_its_model_is_not_saved(fakes, tmp_path):
    real = pd.DataFrame({"pay": [*range(99), 987_654], "job": ["clerk", "cook"] * 49 + ["cook", "queen"]})
    model = sm.generator("sdv.tvae").fit(real, kind="table", roles={"pay": "number"})
    fake = model.sample()
    assert fake["pay"].max() < 100
    assert "queen" not in set(fake["job"])
    with pytest.raises(ValueError, match="cannot be saved"):
        model.save(tmp_path / "m.synth")


@pytest.mark.parametrize("name", ["sdv.hma", "mostlyai"])
def test_related_tables_keep_their_links(name, fakes):
    real = database()
    fake = sm.generator(name, random_state=0).fit(real, **KEYS, min_subjects=1).sample(factor=1.0)
    assert list(fake) == list(real)
    for table, frame in real.items():
        pd.testing.assert_series_equal(fake[table].dtypes, frame.dtypes)
    sales = fake["sales"].merge(fake["shops"], left_on=["town", "shop"], right_on=["town", "number"])
    assert len(sales) == 300
    assert (sales["amount"] - sales["size"]).between(0, 4).all()
    assert sales["refunds"].dropna().isin(sales["id"]).all()
    assert sales["refunds"].notna().mean() == pytest.approx(0.2, abs=0.1)


def test_the_wrong_kind_and_the_packages_errors_are_named(fakes):
    with pytest.raises(ValueError, match=r"sdv\.hma needs a database"):
        sm.generator("sdv.hma").fit(samples.table(60))
    with pytest.raises(RuntimeError, match=r"sdv\.ctgan stopped with TypeError.*colour"):
        sm.generator("sdv.ctgan", settings={"colour": 1}).fit(samples.table(60))


@pytest.mark.parametrize(("limit", "epochs"), [(0, 3), (30, 22), (1000, 300)])
def test_sdv_trains_for_as_many_epochs_as_there_is_time(limit, epochs, fakes, monkeypatch):
    """On a clock where preparing takes 2.25 s, and an epoch 1 s."""
    import torch

    clock, optimizer = [0.0], torch.optim.SGD([torch.zeros(1)])

    def fit(self, data):
        clock[0] += 2.25
        for _ in range(self.epochs):
            clock[0] += 1
            optimizer.step()

    monkeypatch.setattr(EchoSdv, "fit", fit)
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    assert sm.generator("sdv.ctgan", time_limit=limit).fit(samples.table(60))._model.epochs == epochs


@pytest.mark.parametrize(
    ("name", "kind"), [(m.name, kind) for m in sm.methods() if m.name in NAMES for kind in m.kinds]
)
def test_the_real_package(name, kind):
    model = sm.generator(name, random_state=0, time_limit=2)
    if kind == "database":
        fake = model.fit(database(), **KEYS).sample(factor=2.0)
        assert 35 < len(fake["shops"]) <= 80  # but for those that repeat a key
        assert fake["sales"]["shop"].isin(fake["shops"]["number"]).all()
        assert fake["sales"]["amount"].between(10, 104).all()
        return
    real = samples.table(300) if kind == "table" else samples.log()
    fake = model.fit(real).sample(200)
    pd.testing.assert_series_equal(fake.dtypes, real.dtypes)
    assert len(fake) == 200
    assert fake["income" if kind == "table" else "temperature"].nunique() > 10
