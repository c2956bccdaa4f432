import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

import synthmark as sm
from synthmark.generators.neural.joining import join_windows
from synthmark.nn import timegan
from synthmark.nn.gru import Gru
from synthmark.nn.optimizer import gradients
from synthmark.nn.windows import Windows
from tests import samples

both = pytest.mark.parametrize("name", ["timegan", "rtsgan"])


def small(name, **options):
    settings = {"iterations": 5, "hidden": 12, "layers": 1, "batch_size": 64, "learning_rate": 0.01, "random_state": 0}
    return sm.generator(name, **settings | options)


@pytest.mark.parametrize("features", [1, 6])
def test_steps_at_joins_are_like_steps_elsewhere(features, rng):
    def draw(n):
        paths = sm.kernels.simulate_arima(224, ar=[0.95], paths=n * features, random_state=rng)[:, -24:]
        return paths.reshape(n, features, 24).transpose(0, 2, 1)

    joined = join_windows(draw, 24, [(30_000, 30_000)], rng)
    steps = np.diff(joined.steps[:, 0])
    assert len(joined.joins) > 1500
    assert stats.ks_2samp(steps[joined.joins - 1], np.delete(steps, joined.joins - 1)).pvalue > 0.01
    assert steps.std() == pytest.approx(np.diff(draw(999), axis=1).std(), rel=0.05)
    assert joined.steps.std() == pytest.approx(draw(999).std(), rel=0.1)


@both
@pytest.mark.slow
def test_a_cycle_is_learned_and_goes_on_without_jumps(name, rng):
    t = np.arange(1500) / 8
    real = np.column_stack([np.sin(t), 50 + 10 * np.cos(t)]) + rng.normal(0, 0.02, (1500, 2))
    options = {"iterations": 400} if name == "timegan" else {"iterations": 250, "window": 10}
    fake = small(name, **options).fit(real).sample(3000)
    assert fake.std(axis=0) == pytest.approx(real.std(axis=0), rel=0.25)
    assert np.abs(np.diff(fake[:, 0])).max() < 0.9  # windows laid end to end would jump by up to 2
    assert np.corrcoef(fake[1:, 0], fake[:-1, 0])[0, 1] > 0.9


def test_entities_follow_their_course():
    fake = small("rtsgan", iterations=300, window=12).fit(samples.cycles(30)).sample(entities=40)
    volts = fake.groupby("cycle")["volts"]
    assert volts.first().mean() > 4.1
    assert volts.last().mean() < 3.55


@both
def test_windows_never_cross_entities(name, monkeypatch):
    seen, cut = [], Windows.__getitem__
    monkeypatch.setattr(Windows, "__getitem__", lambda *arguments: (seen.append(cut(*arguments)), seen[-1])[1])
    real = pd.DataFrame(
        {"unit": np.repeat([1, 2, 3], [40, 5, 40]), "x": np.r_[np.arange(40), [500] * 5, 1000 + np.arange(40)]}
    )
    with pytest.warns(UserWarning, match="1 entities are shorter"):
        small(name, window=10).fit(real, entity="unit")
    assert max(float(batch[..., 0].diff(dim=0).abs().max()) for batch in seen) < 0.01


@both
def test_a_short_series_and_a_constant_column(name):
    real = pd.DataFrame({"x": np.sin(np.arange(10.0)), "flat": 3.5})
    with pytest.raises(ValueError, match="window is 24 steps, and the series has only 10"):
        small(name, preset="driving").fit(real, "series")
    assert (small(name).fit(real, "series").sample_windows(5, 30)[..., 1] == 3.5).all()


def test_presets():
    model = sm.generator("rtsgan", preset="driving", iterations=7)
    assert (model.hidden, model.epochs, model.iterations) == (70, 2000, 7)
    with pytest.raises(ValueError, match="no preset 'flying'; it has driving"):
        sm.generator("timegan", preset="flying")


def test_one_pass_gives_the_gradients_of_the_papers_two_losses():
    torch.manual_seed(0)
    network, x = timegan.TimeGan(3, [], 6, 5, 2), torch.rand(6, 8, 3)
    coder = [*network.embedder.parameters(), *network.recovery.parameters()]
    h = network._embed(x)
    expected = gradients(10 * network._reconstruction(x, h) + 0.1 * network._supervision(h), coder)
    expected += gradients(100 * network._supervision(h.detach()).sqrt(), list(network.supervisor.parameters()))
    torch.testing.assert_close(list(network._real_side(x).gradients), list(expected))


def test_our_gru_equals_torchs():
    ours, x, first = Gru(3, 5, 2), torch.randn(7, 4, 3, requires_grad=True), torch.randn(2, 4, 5, requires_grad=True)
    results = []
    for forward in (Gru.forward, torch.nn.GRU.forward):
        outputs, last = forward(ours, x, first)
        results.append(
            [outputs, last, *gradients(outputs.sin().sum() + last.square().sum(), [x, first, *ours.parameters()])]
        )
    torch.testing.assert_close(*results)


def test_the_moment_loss():
    x = torch.tensor([-1.0, 1.0]).repeat(4, 50)[..., None]
    assert timegan.moment_loss(x, 3 * x + 5).item() == pytest.approx(5 + 2)
