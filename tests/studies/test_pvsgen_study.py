from functools import partial
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest

import synthmark as sm
from synthmark.studies.pvsgen import run as pvsgen
from synthmark.studies.pvsgen.data import sensors
from synthmark.studies.pvsgen.trials import draw_slices, score_slice
from tests.studies.terminal import assert_reads_well_at_80_columns


def test_pvsgen_meets_its_targets_on_the_six_kinds(data_dir):
    slices = draw_slices(sensors(data_dir), 108, np.random.default_rng(7))
    rows = [{"kind": kind, **score_slice(partial(sm.generator, "pvsgen"), x, 0)} for kind, x in slices]
    by_kind = pd.DataFrame(rows).groupby("kind")[pvsgen.SCORES].mean()
    mean = by_kind.mean()
    assert len(by_kind) == 6
    assert mean["por_centred"] >= 0.85
    assert by_kind["por_centred"].min() >= 0.70
    assert mean["stored"] <= 0.25
    assert mean["variety"] >= 0.30
    assert 0.85 <= mean["roughness"] <= 1.2
    assert mean["band_error"] <= 2.2


@pytest.mark.parametrize("own_file", [False, pytest.param(True, id="timed beside statsforecast")])
def test_the_study_draws_all_five_figures(own_file, tmp_path, rng):
    pd.DataFrame({"flow": rng.normal(size=120).cumsum()}).to_csv(tmp_path / "mine.csv", index=False)
    protocol = pvsgen.Protocol(
        slices=6, slow_slices=1, slow_seconds=None, length_step=90 if own_file else 450, slices_per_length=1
    )
    result = pvsgen.reproduce(tmp_path / "mine.csv" if own_file else None, protocol=protocol, lstm={"epochs": 1})
    page = result.save(tmp_path).read_text()
    assert all(f"Figure {number}:" in page for number in range(6, 11))
    assert ("mine.csv" if own_file else "a seeded simulation") in page
    assert "reduced run" in result.verdict
    stacks = 2 if find_spec("statsforecast") else 1
    assert len(result.record["times"]) == stacks
    seconds = pd.DataFrame(result.record["slices"]).groupby("method")["seconds"]
    ratios = result.record["times"]["synthmark's kernels"]["ratios"]
    assert ratios["svr"] == pytest.approx(seconds.sum()["svr"] / seconds.sum()["pvsgen"])
    assert ratios["lstm"] == pytest.approx(seconds.first()["lstm"] / seconds.first()["pvsgen"])  # it ran on one slice
    assert_reads_well_at_80_columns(result)


def test_times_are_compared_on_the_same_slices_and_judged_by_the_papers_order():
    seconds = {"ses": {0: 1, 1: 2, 2: 3}, "svr": {0: 1, 2: 1}, "lstm": {1: 40}, "pvsgen": {0: 2, 1: 4, 2: 6}}
    times = pvsgen._relative_times({name: pd.DataFrame({"seconds": by_slice}) for name, by_slice in seconds.items()})
    assert times == {"seconds": 4, "ratios": {"ses": 0.5, "svr": 0.25, "lstm": 10, "pvsgen": 1}}
    assert pvsgen._ordering("it", times["ratios"]).endswith("does not hold: svr is quicker than PVS-GEN.")
    assert pvsgen._ordering("it", times["ratios"] | {"svr": 3}).endswith("holds.")
