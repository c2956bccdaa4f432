"""The pictures of one column of a series: its whole course, a close-up and its spectrum."""

import zlib

import numpy as np
import pandas as pd

from synthmark.evaluation.features import FeatureMatrix
from synthmark.evaluation.pictured import Record, Sides, coarse, plain, plot_step
from synthmark.kernels.checks import Floats
from synthmark.kernels.scaling import safe_unit
from synthmark.metrics import series
from synthmark.schema.clock import DAY
from synthmark.schema.gaps import interpolate
from synthmark.schema.splits import at_most, by_piece

CLOSE_UP_STEPS = 350  # about as many as a panel has pixels
CURVES = 12  # of entities, in one panel
_LONGEST_CURVE = 1200
_MOST_STRETCHES = 100
_FEWEST_READINGS = 5  # in a stretch, so that its mean and standard deviation give none of them away
# A stretch is a whole number of the longest of these cycles that the series covers so many times. That averages the
# cycle out, where another length would show it as a false slow wave.
_CYCLES = ((365.25 * DAY, 30), (7 * DAY, 10), (DAY, 10))


def course(sides: Sides, feature: int) -> Record:
    """The mean and the standard deviation over each stretch of time, of all entities together."""
    real, clock = sides.views["real"], sides.schema.time_column
    is_dated = clock is not None and clock.role == "time" and not clock.is_duration
    times = _times(real)
    first, last = sides.range_of(times, real.subjects)
    # Entities differ, so a mean over them needs more readings to be steady.
    readings = 2 * _FEWEST_READINGS * min(len(real.lengths), _FEWEST_READINGS)
    width = (last - first) / np.clip(len(real) // readings, 1, _MOST_STRETCHES) or 1.0
    cycle = next((length for length, covered in _CYCLES if is_dated and last - first >= covered * length), width)
    width = np.ceil(width / cycle) * cycle
    count = max(round((last - first) / width), 1)

    values = sides.column(feature)
    step, unit = plot_step(values["real"]), float(safe_unit(values["real"]))
    drawn = {}
    for name, view in sides.views.items():
        rows = pd.DataFrame({"x": values[name] / unit, "subject": view.subjects})
        stretches = rows.assign(stretch=np.floor((_times(view) - first) / width)).dropna().groupby("stretch")
        summary = stretches["x"].agg(["mean", "std", "count"])
        is_shared = stretches["subject"].nunique() >= sides.schema.min_subjects
        summary = summary[is_shared & (summary["count"] >= _FEWEST_READINGS)].reindex(np.arange(float(count)))
        drawn[name] = {part: coarse(summary[part].to_numpy(float) * unit, step) for part in ("mean", "std")}

    middles = first + (np.arange(count) + 0.5) * width
    if clock is not None and is_dated:
        moments = clock.to_times((middles * 1e9).astype(np.int64) + clock.origin)
        axis = {"dates": moments.dt.strftime("%Y-%m-%dT%H:%M:%S.%f").tolist()}
    else:
        axis = {"times": plain(middles), "clock": "step" if clock is None else str(clock.name)}
    return sides.heading(feature) | axis | {"sides": drawn}


def _times(view: FeatureMatrix) -> Floats:
    """Each row's clock, or else its step within its entity."""
    if view.stamps is not None:
        return view.stamps
    return np.arange(float(len(view))) - np.repeat(np.cumsum(view.lengths) - view.lengths, view.lengths)


def close_up(sides: Sides, feature: int) -> Record:
    """A stretch of one series, or some whole entities."""
    values = sides.column(feature)
    step = plot_step(values["real"])
    together = sides.schema.min_subjects if sides.schema.entities_are_subjects else 1
    # The stretch starts where only the data can tell, so that the picture does not say what happened on a given day.
    secret = zlib.crc32(np.ascontiguousarray(sides.views["real"].values[:, 0]).data)

    drawn = {}
    for name, view in sides.views.items():
        runs = by_piece(values[name], view.lengths)
        if len(sides.views["real"].lengths) == 1:
            start = secret % max(len(runs[0]) - CLOSE_UP_STEPS, 1)
            curves = [runs[0][start : start + CLOSE_UP_STEPS]]
        else:
            chosen = [runs[i] for i in at_most(len(runs), CURVES * together, np.random.default_rng(0))]
            chosen.sort(key=len)
            groups = [chosen[i : i + together] for i in range(0, len(chosen) - together + 1, together)]
            curves = [_mean_curve(group)[:_LONGEST_CURVE] for group in groups]
        drawn[name] = [coarse(curve, step) for curve in curves]
    return sides.heading(feature) | {"means_of": together, "sides": drawn}


def _mean_curve(runs: list[Floats]) -> Floats:
    """Each run is stretched to their mean length, so that curves which end alike still do."""
    if len(runs) == 1:
        return runs[0]
    steps = np.linspace(0, 1, round(np.mean([len(run) for run in runs])))
    return np.mean([np.interp(steps, np.linspace(0, 1, len(run)), interpolate(run, np.nan)) for run in runs], axis=0)


def spectrum(sides: Sides, feature: int) -> Record:
    """The power in each octave."""
    values = sides.column(feature)
    runs = {name: by_piece(values[name], view.lengths) for name, view in sides.views.items()}
    octaves, unit = series.octave_count(runs["real"]), safe_unit(values["real"])
    powers = {name: plain(series.band_powers(own, octaves, unit)) for name, own in runs.items()}
    return sides.heading(feature) | {"sides": powers}
