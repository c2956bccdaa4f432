import ctgan
import numpy as np
import pytest
from arfpy.arf import arf

import synthmark as sm
from bench.asv.common import calls as simulated_calls
from bench.asv.common import table
from synthmark.studies.sources import data_path
from tests import naive

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("who", ["synthmark", "arfpy"])
def test_trees_fit(race, who, monkeypatch):
    monkeypatch.setattr(np, "in1d", np.isin, raising=False)  # arfpy predates its removal from NumPy
    folder = data_path(None)
    real = sm.read(folder / "adult.parquet")[:4000] if folder else table(4000)
    categories = real.astype(dict.fromkeys(real.select_dtypes(exclude="number"), "category"))

    def with_arfpy():
        forest = arf(categories.copy(), verbose=False, n_jobs=sm.kernels.get_threads())
        forest.forde()
        return forest

    def agree(ours, theirs):
        means = [side["age"].mean() for side in (ours.sample(4000), theirs.forge(4000))]
        return means == pytest.approx([real["age"].mean()] * 2, rel=0.05)

    calls = {"synthmark": lambda: sm.generator("trees").fit(real), "arfpy": with_arfpy}
    race(f"fit trees, 4,000 {'Adult' if folder else 'simulated'} rows", who, calls, agree)


@pytest.mark.parametrize("who", ["synthmark", "ctgan"])
@pytest.mark.parametrize("name", ["ctgan", "tvae"])
def test_table_networks(race, name, who, capsys):
    """Both sides' defaults are the paper's settings."""
    folder, epochs = data_path(None), 20
    real = sm.read(folder / "adult.parquet").dropna() if folder else table(30_000)
    categories = list(real.select_dtypes(exclude="number"))

    def with_the_package():
        model = getattr(ctgan, name.upper())(epochs=epochs)
        model.set_random_state(0)
        model.fit(real, categories)
        return model

    def no_worse(*models):
        names = ["shape_error", "trend_error"]
        ours, theirs = (sm.evaluate(real, model.sample(len(real))).scores.loc[names, "value"] for model in models)
        with capsys.disabled():
            print(f"\n{name}, shape and trend errors: ours {ours.round(1).tolist()}, theirs {theirs.round(1).tolist()}")
        return (ours <= theirs).all()

    calls = {
        "synthmark": lambda: sm.generator(name, epochs=epochs, random_state=0).fit(real),
        "ctgan": with_the_package,
    }
    race(f"fit {name}, {epochs} epochs", who, calls, no_worse, slow=True)


@pytest.mark.parametrize("who", ["synthmark", "plain Python"])
def test_dispatch(race, who):
    arrays = simulated_calls(17_451)
    lists = [array.tolist() for array in arrays]
    calls = {"synthmark": lambda: sm.kernels.dispatch(*arrays), "plain Python": lambda: naive.dispatch(*lists)}
    race("dispatch, 17,451 calls", who, calls, lambda ours, theirs: ours.sent.tolist() == theirs[1])
