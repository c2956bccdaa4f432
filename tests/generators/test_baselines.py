import numpy as np
import pytest
import torch
from statsmodels.tsa.holtwinters import SimpleExpSmoothing

import synthmark as sm
from synthmark import kernels as k
from synthmark.nn.training import DivergenceError
from tests import samples


def lag_one(x):
    return np.corrcoef(x[1:], x[:-1])[0, 1]


@pytest.mark.parametrize(("name", "options"), [("arima", {}), ("svr", {"C": 1, "lags": 2}), ("lstm", {"epochs": 10})])
def test_an_autoregression_is_learned(name, options):
    x = 50 + k.simulate_arima(3000, ar=[0.8], sigma=2, random_state=0)
    fake = sm.generator(name, random_state=0, **options).fit(x).sample(8000)
    assert lag_one(fake) == pytest.approx(0.8, abs=0.08)
    assert (fake.mean(), fake.std()) == pytest.approx((x.mean(), x.std()), abs=0.8)


def test_ses_finds_statsmodels_smoothing_weight():
    x = k.simulate_arima(2000, ma=[-0.6], d=1, random_state=0)
    terms = sm.generator("ses").fit(x).models_[0][0].terms
    peer = SimpleExpSmoothing(x, initialization_method="estimated").fit()
    assert 1 + terms.ma[0] == pytest.approx(peer.params["smoothing_level"], abs=0.005)
    assert terms.sigma == pytest.approx(np.sqrt(peer.sse / len(x)), rel=0.01)


def test_the_numpy_lstm_step_is_torchs(rng):
    model = sm.generator("lstm", epochs=1, hidden=7).fit(rng.normal(size=50))
    weights, x = model.weights_[0], rng.normal(size=(9, 2))
    cell = torch.nn.LSTM(1, 7)
    state = [weights["input"][:, None], weights["recurrent"].T, weights["bias"], 0 * weights["bias"]]
    cell.load_state_dict(dict(zip(cell.state_dict(), map(torch.tensor, state), strict=True)))
    expected = cell(torch.tensor(x[..., None]).float())[0].detach().numpy() @ weights["output"] + weights["offset"]
    predict = model._predictor(weights, x[0])
    np.testing.assert_allclose([predict(row) for row in x], expected, atol=1e-6)


def test_divergence_is_an_error_and_torchs_seed_is_left_alone(rng):
    before = torch.get_rng_state()
    with pytest.raises(DivergenceError, match="learning_rate"):
        sm.generator("lstm", epochs=3, learning_rate=1e30).fit(rng.normal(size=99))
    assert torch.equal(before, torch.get_rng_state())


def test_each_control_keeps_and_destroys_what_it_says(rng):
    x = k.simulate_arima(1000, ar=[0.9], random_state=0)
    real = np.column_stack([x, x + rng.normal(0, 0.3, 1000)])
    fake = {
        m.name: sm.generator(m.name, random_state=0, repair=False).fit(real).sample() for m in sm.methods() if m.control
    }
    assert {name: lag_one(f[:, 0]) > 0.8 for name, f in fake.items()} == {
        "bootstrap": True,
        "independent": False,
        "shuffle": False,
        "phase": True,
    }
    assert {name for name, f in fake.items() if np.corrcoef(f.T)[0, 1] < 0.9} == {"independent"}
    np.testing.assert_array_equal(np.sort(fake["shuffle"][:, 0]), np.sort(x))
    np.testing.assert_allclose(np.abs(np.fft.rfft(fake["phase"][:, 0])), np.abs(np.fft.rfft(x)))


def test_a_series_method_refuses_a_table():
    with pytest.raises(ValueError, match=r"needs a series.*kind='series'"):
        sm.generator("arima").fit(samples.table())
