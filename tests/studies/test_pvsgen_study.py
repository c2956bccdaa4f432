from functools import partial
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest

import synthmark as sm
from synthmark.studies.pvsgen import run as pvsgen
from synthmark.studies.pvsgen.data import sensors
from synthmark.studies.pvsgen.trials import draw_slices, score_slice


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
    assert [entry["ratios"]["pvsgen"] for entry in result.record["times"].values()] == [1] * stacks
