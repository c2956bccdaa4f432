import numpy as np
import pytest

import synthmark as sm
from synthmark import kernels as k
from synthmark.generators.classical.synode import Threshold, pinned_levels
from synthmark.io.model_file import load_state, save_state


@pytest.fixture
def regimes():
    t = np.arange(300)
    quiet, wave = k.simulate_arima(300, ar=[0.5], sigma=0.2, paths=2, random_state=0)
    return np.r_[quiet, 12 + wave + 2 * np.sin(t / 4), 3 - t / 100 + quiet]


def pvsgen(x, **options):
    return sm.generator("pvsgen", random_state=0, **options).fit(x)


def test_eta_is_the_papers_sigmoid():
    for count in (0, 30, 50, 100):
        assert Threshold(0.85, 0.95, 100).eta(count) == pytest.approx(0.95 - 0.1 / (1 + np.exp(-(count - 50) / 10)))


def test_it_splits_at_the_changes_and_flags_every_leaf(regimes):
    root = pvsgen(regimes, series_por=None).tree()
    leaves = root.leaves
    assert {300, 600} <= {leaf.start for leaf in leaves}
    assert [leaf.start for leaf in leaves] == np.cumsum([0] + [leaf.length for leaf in leaves])[:-1].tolist()
    assert min(leaf.length for leaf in leaves) >= 10
    eta = root.threshold.eta(len(leaves) - 1)
    assert [leaf.status for leaf in leaves] == ["fit" if leaf.por >= eta else "failed" for leaf in leaves]
    assert {leaf.status for leaf in leaves} == {"fit", "failed"}
    assert len(root.to_frame()) == len(repr(root).splitlines()) == 2 * len(leaves) - 1
    assert len(root.plot().axes[1].patches) == 2 * len(leaves) - 1


def test_each_limit_ends_the_splitting(regimes):
    unlimited = {"series_por": None, "numbers_per_point": None}
    assert len(pvsgen(regimes, threshold=5, **unlimited).tree().leaves) == 6
    assert pvsgen(regimes, series_por=None, numbers_per_point=0.1).stored_per_point <= 0.1
    assert len(pvsgen(regimes).tree().leaves) < len(pvsgen(regimes, **unlimited).tree().leaves)
    assert pvsgen(regimes, por_min=0, por_max=0).tree().status == "fit"


def test_every_draw_has_the_real_mean_and_end_levels(regimes, rng):
    for node in pvsgen(regimes, series_por=None).tree().walk():
        np.testing.assert_allclose(pinned_levels(node.draw(3, rng)), [pinned_levels(node.empirical)] * 3, atol=1e-5)


def test_an_exact_ramp_comes_back():
    np.testing.assert_allclose(
        sm.generator("pvsgen").fit(np.arange(200) / 4, min_subjects=1).sample(), np.arange(200) / 4
    )


def test_it_goes_on_past_the_end_without_a_jump():
    x = np.arange(500) / 10 + k.simulate_arima(500, ar=[0.8], sigma=0.3, random_state=1)
    long = pvsgen(x).sample(2200)
    assert np.abs(np.diff(long)).max() < 2 * np.abs(np.diff(x)).max()
    assert not np.allclose(long[500:1000], long[1000:1500])


def test_a_saved_tree_has_its_shape_and_checksum_but_no_data(regimes, tmp_path):
    model, path = pvsgen(regimes), tmp_path / "m.synth"
    model.save(path)
    before, after = model.tree().to_frame(), sm.load(path).tree().to_frame()
    for name in ("SEQ", "LEN", "DTH", "CHK", "status"):
        assert after[name].tolist() == before[name].tolist()
    np.testing.assert_allclose(after["AVG"], before["AVG"])
    assert all(node.empirical is node.synthetic is None for node in sm.load(path).tree().walk())

    state = load_state(path)
    numbers = state["model"]["models"]["values"]
    assert len(numbers) == round(model.stored_per_point * len(regimes))
    assert not np.isin(numbers, regimes).any()
    numbers[8] += 1e-9
    save_state(state, path)
    with pytest.raises(ValueError, match="checksum"):
        sm.load(path)


def test_long_columns_give_the_same_result_on_any_number_of_threads(set_threads):
    x = k.simulate_arima(3000, ar=[0.9], paths=3, random_state=0).T
    samples = []
    for threads in (1, 3):
        set_threads(threads)
        samples.append(pvsgen(x, threshold=8).sample())
    np.testing.assert_array_equal(*samples)
