import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from synthmark.streams import TAM, prepare_stream
from tests import samples


@settings(max_examples=15)
@given(
    st.integers(480, 599),
    st.sampled_from([("load", "values"), ("temperature", "changes"), ("mode", None)]),
    st.sampled_from([None, 30]),
)
def test_changing_the_future_changes_nothing_earlier(first_changed, asked, detrend):
    real = samples.log()
    other = real.copy()
    other.loc[first_changed:, ["temperature", "load", "mode", "constant"]] = [-99.5, 9999, "new", 8]
    before, after = (prepare_stream(side, asked[0], rule=asked[1], detrend=detrend) for side in (real, other))
    shared = before.features.loc[:first_changed].index.intersection(after.features.index)  # its own step's too
    pd.testing.assert_frame_equal(before.features.loc[shared], after.features.loc[shared])
    pd.testing.assert_series_equal(before.labels.loc[: first_changed - 1], after.labels.loc[: first_changed - 1])
    np.testing.assert_array_equal(*(TAM().fit(*stream.training).edges_ for stream in (before, after)))


def test_the_interval_rule_and_the_split(rng):
    stream = prepare_stream(pd.DataFrame({"x": rng.normal(size=20_000)}), "x")
    assert stream.interval == pytest.approx((-1.44, 1.44), abs=0.05)
    assert stream.training[1].mean() == pytest.approx(0.15, abs=0.001)
    assert stream.training[0].index.max() + 1 == stream.test[0].index.min() == 16_000


def test_features_stay_within_entities_and_hold_no_labels():
    real = samples.cycles().assign(low=lambda f: f["volts"] < 3.5)
    stream = prepare_stream(real[::-1], "low", time="second", entity="cycle")
    assert len(stream.labels) == len(real) - 12
    assert stream.features["volts change"].abs().max() < 0.2
    assert not any("low" in name for name in stream.features)
