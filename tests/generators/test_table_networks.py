import tracemalloc

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

import synthmark as sm
from synthmark.nn import checkpoint, diffusion
from synthmark.nn.ctgan import Conditions
from synthmark.nn.layers import Blocks, gradient_penalty
from synthmark.nn.optimizer import Adam, gradients
from synthmark.nn.training import DivergenceError
from tests import samples

NETWORKS = ["tvae", "gan", "ctgan", "tinydiff", "tabddpm"]
every_network = pytest.mark.parametrize("name", NETWORKS)


def small(name, **options):
    steps = {"timesteps": 20} if "d" in name else {}
    return sm.generator(name, **{"epochs": 3, "hidden": (32, 32), "random_state": 0, **steps, **options})


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("tvae", {"epochs": 60, "latent": 4, "learning_rate": 5e-3}),
        ("gan", {"epochs": 120, "learning_rate": 2e-3}),
        ("ctgan", {"epochs": 150, "learning_rate": 2e-3, "latent": 8}),
        ("tinydiff", {"epochs": 25, "timesteps": 50}),
        ("tabddpm", {"epochs": 25, "timesteps": 50}),
    ],
)
@pytest.mark.slow
def test_links_between_columns_are_learned(name, options, rng):
    kind = rng.choice(["low", "high"], 2000, p=[0.7, 0.3])
    real = pd.DataFrame({"x": np.where(kind == "high", 10, 0) + rng.normal(size=2000), "kind": kind})
    model = small(name, **options).fit(real)
    fake = model.sample(4000)
    assert (fake["kind"] == "high").mean() == pytest.approx(0.3, abs=0.1)
    assert ((fake["x"] > 5) == (fake["kind"] == "high")).mean() > 0.85  # independent columns would give 0.58
    assert all(len(losses) == options["epochs"] for losses in model.history_.values())


@every_network
@pytest.mark.parametrize("shape", ["200 binary columns", "three rows", "a category seen once", "one category"])
def test_tables_that_break_other_libraries(name, shape, rng):
    real = pd.DataFrame(
        {
            "200 binary columns": rng.random((300, 200)) < rng.random(200),
            "three rows": {"x": [0.5, 1.5, 9.0], "c": ["a", "a", "b"]},
            "a category seen once": {"x": rng.normal(size=99), "c": ["a", "b"] * 49 + ["once"]},
            "one category": {"c": ["a", "b", "b"] * 20},
        }[shape]
    )
    model = small(name).fit(real, "table", min_subjects=1)  # or three rows would leave nothing to learn
    fake = model.sample(500)
    assert np.isfinite(list(model.history_.values())).all()
    assert fake.notna().all(axis=None)
    assert (fake.dtypes == real.dtypes).all()


@every_network
def test_thousands_of_categories_take_little_memory(name, rng):
    real = pd.DataFrame({"shop": rng.integers(5000, size=40_000).astype(str), "x": rng.normal(size=40_000)})
    small(name).fit(real[["x"]][:100])
    tracemalloc.start()
    model = small(name, time_limit=0.2).fit(real, roles={"shop": "category"}, min_subjects=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6  # one-hot rows would take 800 MB
    assert sum(weight.numel() for weight in model._network.parameters()) < 500_000
    assert model.sample(100)["shop"].isin(real["shop"]).all()


@every_network
def test_divergence_is_an_error(name):
    with pytest.raises(DivergenceError, match="lower learning_rate"):
        small(name, learning_rate=1e30, epochs=20).fit(samples.table())


@every_network
def test_an_interrupted_fit_resumes_to_the_same_model(name, tmp_path, monkeypatch):
    real, path, save, saves = samples.table(), tmp_path / "fit.ckpt", checkpoint.Checkpoint.save, []

    def interrupted(self, tensors, place):
        save(self, tensors, place)
        saves.append(place["step"])
        if len(saves) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN", 0)
    monkeypatch.setattr(checkpoint.Checkpoint, "save", interrupted)
    with pytest.raises(KeyboardInterrupt):
        small(name, epochs=5, checkpoint=path).fit(real)
    with pytest.raises(ValueError, match="other data or settings"):
        small(name, epochs=5, checkpoint=path).fit(real[1:])
    resumed, straight = small(name, epochs=5, checkpoint=path).fit(real), small(name, epochs=5).fit(real)
    assert len(saves) == 5
    assert resumed.history_ == straight.history_
    pd.testing.assert_frame_equal(resumed.sample(), straight.sample())
    assert not path.exists()


def test_a_foreign_file_is_not_taken_for_a_checkpoint(tmp_path):
    (path := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(ValueError, match="not a whole checkpoint"):
        small("tvae", checkpoint=path).fit(samples.table())
    assert path.read_text() == "mine"


def test_a_series_is_refused_by_name():
    with pytest.raises(ValueError, match="kind='table'"):
        small("ctgan").fit(samples.log())


def test_adam_equals_torchs_and_can_skip():
    ours, theirs = torch.nn.Linear(3, 2), torch.nn.Linear(3, 2)
    theirs.load_state_dict(ours.state_dict())
    mine, reference = (
        Adam([ours], 0.1, (0.5, 0.9), 0.01),
        torch.optim.Adam(theirs.parameters(), 0.1, (0.5, 0.9), weight_decay=0.01),
    )
    for x in torch.randn(5, 4, 3):
        mine.descend(ours(x).square().sum())
        mine.apply(gradients(ours(x).sum(), mine.weights), unless=torch.tensor(True))
        reference.zero_grad()
        theirs(x).square().sum().backward()
        reference.step()
    torch.testing.assert_close(ours.weight, theirs.weight)


def test_blocks_equal_one_softmax_for_each():
    torch.manual_seed(0)
    blocks, logits, codes = Blocks([3, 1, 5]), 3 * torch.randn(50, 9), torch.tensor([[2, 0, 1]] * 50)
    apart = logits.split([3, 1, 5], 1)
    torch.testing.assert_close(blocks.softmax(logits), torch.cat([part.softmax(1) for part in apart], 1))
    expected = [
        torch.nn.functional.cross_entropy(part, c, reduction="none") for part, c in zip(apart, codes.T, strict=True)
    ]
    torch.testing.assert_close(blocks.cross_entropy(logits, codes), torch.stack(expected, 1))
    assert blocks.argmax(logits).equal(torch.stack([part.argmax(1) for part in apart], 1))
    probabilities = blocks.softmax(logits[:1]).expand(40_000, -1)
    for drawn in (blocks.draw(probabilities), blocks.argmax(blocks.gumbel_softmax(probabilities))):
        torch.testing.assert_close(blocks.one_hot(drawn).mean(0), probabilities[0], atol=0.01, rtol=0)


def test_training_by_sampling_goes_by_log_frequency():
    torch.manual_seed(0)
    codes = torch.tensor([[1, 0]] * 990 + [[0, 1]] * 10)
    conditions = Conditions(Blocks([2, 2]), [1])
    conditions.index(codes)
    levels, _ = conditions.draw(50_000, by_logarithm=True)
    assert levels.float().mean().item() == pytest.approx(np.log(11) / np.log(11 * 991), abs=0.01)
    assert codes[conditions.rows_with(levels), 1].equal(levels)
    assert conditions.draw(50_000, by_logarithm=False)[0].float().mean().item() == pytest.approx(0.01, abs=0.003)


def test_the_gradient_penalty_of_a_plane():
    assert gradient_penalty(lambda x: x @ torch.tensor([3.0, 4.0]), *torch.randn(2, 9, 2)).item() == pytest.approx(16)


def test_the_multinomial_posterior_is_bayes_rule():
    model, t = diffusion.TabDdpm(1, [4], None, (8,), 10), 6
    moves = [alpha * torch.eye(4) + (1 - alpha) / 4 for alpha in model.alpha]
    joint = torch.linalg.multi_dot(moves[:t])[1] * moves[t][:, 3]
    torch.testing.assert_close(
        model.posterior(torch.eye(4)[[3]], torch.eye(4)[[1]], torch.tensor([t]))[0], joint / joint.sum()
    )


def test_with_the_exact_denoiser_sampling_gives_a_normal():
    torch.manual_seed(0)
    model = diffusion.TabDdpm(1, [], None, (8,), 100)
    with torch.no_grad():
        for weight in model.body.parameters():
            weight.zero_()
        assert stats.kstest(model.draw(20_000)[0][:, 0], "norm").pvalue > 0.01
