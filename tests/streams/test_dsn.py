import zipfile

import numpy as np
import pandas as pd
import pytest
import torch
from imblearn.pipeline import make_pipeline
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import synthmark as sm
from synthmark.nn.separation import separation_loss, variance_factor
from synthmark.streams import TAM, DSNClassifier


def events(n=4000, seed=0):
    x = sm.kernels.simulate_arima(n, ar=[0.9], paths=3, random_state=seed).T
    return pd.DataFrame(x, columns=list("abc")).assign(on=lambda f: (f["c"] > 0).astype(int)), pd.Series(
        x[:, 0] > 4.5, name="rare"
    )


def small(**options):
    return DSNClassifier(
        **{"steps": 60, "hidden": (16, 16), "batch_size": 64, "learning_rate": 0.02, "random_state": 0} | options
    )


@parametrize_with_checks([small()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_papers_gradient_identities():
    torch.manual_seed(0)
    entropies = []
    for v in (0.5, 2.0, 8.0):
        partner, others = torch.tensor(0.3, requires_grad=True), torch.linspace(-1, 1, 9).requires_grad_()
        separation_loss(partner, others, v).backward()
        assert partner.grad.item() == pytest.approx(-v)  # attraction depends on the variance factor alone
        assert others.grad.sum().item() == pytest.approx(v)  # and equals all the repulsion together
        assert (others.grad.diff() > 0).all()  # which is strongest for the most similar
        entropies.append(torch.special.entr(others.grad / v).sum().item())
    assert entropies == sorted(entropies, reverse=True)


def test_the_variance_factor():
    assert variance_factor(torch.tensor([[0.0, 0], [2, 4]]), 10).item() == pytest.approx((1 + 4) / 10)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"tam": None},
        {"tam": "likeliest"},
        {"vdm": False},
        {"separation": 0},
        {"optimizer": "sgd", "learning_rate": 0.5},
    ],
)
def test_rare_events_are_found(options):
    x, y = events(seed=1)
    assert balanced_accuracy_score(y, small(**options).fit(*events()).predict(x)) > 0.9


def test_the_papers_preset():
    model = DSNClassifier.from_preset("paper", steps=20)
    assert (model.optimizer, model.batch_size, model.hidden) == ("sgd", 20, (64, 128, 256))
    assert list(model.fit(*events()).history_) == ["cross-entropy", "separation"]


def test_a_live_stream_and_a_saved_model(tmp_path):
    (x, y), (test, truth), model = events(), events(seed=1), small()
    model.partial_fit(x[~y][:5], y[~y][:5], classes=[False, True])
    assert not model.predict(test).any()
    for start in range(0, len(x), 250):
        model.partial_fit(x[start : start + 250], y[start : start + 250])
    for _ in range(10):
        model.partial_fit(x[~y][:500], y[~y][:500])
    assert balanced_accuracy_score(truth, model.predict(test)) > 0.9
    model.save(tmp_path / "m.synth")
    loaded = sm.load(tmp_path / "m.synth")
    np.testing.assert_array_equal(loaded.predict_proba(test), model.predict_proba(test))
    assert balanced_accuracy_score(truth, loaded.partial_fit(x[~y], y[~y]).predict(test)) > 0.9
    assert not np.array_equal(loaded.partial_fit(x, y).predict_proba(test), model.predict_proba(test))
    with zipfile.ZipFile(tmp_path / "m.synth") as archive:
        assert x["a"][y].to_numpy()[0].tobytes() not in b"".join(map(archive.read, archive.namelist()))


def test_the_quick_path_checks_as_the_slow_one_does():
    x, y = events()
    model = small(steps=2).fit(x, y)
    with pytest.raises(ValueError, match="feature names"):
        model.predict_proba(x[x.columns[::-1]])
    with pytest.raises(ValueError, match="NaN"):
        model.predict_proba(x[:1].assign(a=np.nan))


@pytest.mark.parametrize("make", [small, TAM])
def test_one_class_is_named_and_one_rare_sample_works(make):
    x, y = events(200)
    fit = getattr(make(), "fit" if make is small else "fit_resample")
    with pytest.raises(ValueError, match="only one class"):
        fit(x, np.zeros(200))
    y = np.arange(200) == x["a"].argmax()
    result = fit(x, y)
    assert result.predict(x[y]).all() if make is small else result[1].sum() == 199


@pytest.mark.parametrize(("form", "distinct"), [("drawn", (0.8, 1)), ("likeliest", (0, 0.1))])
def test_tam_balances_and_keeps_the_container(form, distinct):
    x, y = events()
    more, labels = TAM(form, random_state=0).fit_resample(x, y)
    pd.testing.assert_frame_equal(more[: len(x)], x)
    new = more[len(x) :]
    assert labels.name == "rare"
    assert labels.sum() == (~y).sum()
    assert distinct[0] <= len(new.drop_duplicates()) / len(new) <= distinct[1]
    assert new["a"].mean() > 3.5
    assert new["on"].mean() == pytest.approx(x["on"][y].mean(), abs=0.15)


def test_tam_in_a_pipeline():
    x, y = events(seed=1)
    assert (
        balanced_accuracy_score(y, make_pipeline(TAM(random_state=0), LogisticRegression()).fit(*events()).predict(x))
        > 0.9
    )


def test_tam_keeps_heaps_and_entities_that_take_turns(rng):
    unit = np.arange(2000) % 2
    x = np.column_stack([100 * unit + rng.random(2000), np.where(rng.random(2000) < 0.62, 0, rng.random(2000))])
    new = TAM(random_state=0).fit_resample(x, (unit == 1) & (rng.random(2000) < 0.1), entities=unit)[0][2000:]
    assert (new[:, 0] >= 100).all()
    assert (new[:, 1] == 0).mean() == pytest.approx(0.62, abs=0.04)
