"""Small summaries of each side, as plain lists, from which the report draws its figures."""

from typing import Any

import numpy as np

from synthmark.data.splits import at_most, window_starts
from synthmark.kernels.checks import Floats
from synthmark.metrics import columns, series
from synthmark.metrics.entities import summarise_entities
from synthmark.metrics.maps import pca_map
from synthmark.metrics.views import Lens, View

COLUMNS, TRACES, CORRELATED, BARS, BINS = 16, 4, 24, 10, 30
STEPS, CURVES, MAP_POINTS = 600, 12, 400

Record = dict[str, Any]


def plain(values: Any) -> list[Any]:
    """Nested lists for JSON, with None for NaN."""
    array = np.asarray(values, float)
    return np.where(np.isfinite(array), array, None).tolist()  # type: ignore[call-overload]


def profile(lens: Lens, sides: dict[str, View]) -> Record:
    """Every entry has `sides`: the real one first, then those given."""
    sides = {"real": lens.real, **sides}
    numeric = lens.numeric
    traced = [numeric[i] for i in np.unique(np.linspace(0, len(numeric) - 1, min(TRACES, len(numeric))).astype(int))]
    record: Record = {
        "column_count": len(lens.features),
        "columns": [_histogram(lens, j, sides) for j in range(min(len(lens.features), COLUMNS))],
    }
    if len(numeric) > 1:
        shown = numeric[:CORRELATED]
        matrices = {name: plain(columns.correlations(side.values[:, shown]).round(3)) for name, side in sides.items()}
        record["correlations"] = {"names": [lens.features[j].name for j in shown], "sides": matrices}
    if lens.is_series and traced:
        record["traces"] = [_traces(lens, j, sides) for j in traced]
        record["spectra"] = [_spectrum(lens, j, sides) for j in traced]
        if len(lens.real.lengths) > 1:
            summaries = {name: summarise_entities(lens, side) for name, side in sides.items()}
            names = [
                "length",
                *(
                    f"{lens.features[j].name}: {part}"
                    for j in traced[:3]
                    for part in ("lowest", "highest", "last", "integral")
                ),
            ]
            record["entities"] = [
                _bins(n, {name: side[n].to_numpy() for name, side in summaries.items()}, 12) for n in names
            ]
    if lens.features and all(len(window_starts(side.lengths, lens.window)) > 2 for side in sides.values()):
        clouds = [lens.items(side, MAP_POINTS)[:] for side in sides.values()]
        if clouds[0].shape[1] > 1:
            record["map"] = {
                "sides": dict(zip(sides, (plain(points.round(3)) for points in pca_map(*clouds)), strict=True))
            }
    return record


def _histogram(lens: Lens, j: int, sides: dict[str, View]) -> Record:
    feature, values = lens.features[j], {name: side.values[:, j] for name, side in sides.items()}
    levels, counts = np.unique(columns.present(values["real"]), return_counts=True)
    if not feature.is_category and len(levels) > BARS:
        bins = BINS if feature.column.decimals != 0 else int(min(BINS, np.ptp(levels) + 1))
        return _bins(feature.name, values, bins)
    shown = levels[np.argsort(-counts, kind="stable")[:BARS]] if feature.is_category else levels
    labels = (
        [str(label) for label in feature.column.decode(shown)]
        if feature.is_category
        else [f"{level:g}" for level in shown]
    )
    shares = {name: [float(np.mean(x == level)) for level in shown] for name, x in values.items()}
    return {"name": feature.name, "labels": labels, "sides": shares}


def _bins(name: str, values: dict[str, Floats], bins: int) -> Record:
    """The outer bins take in the tails, so that an outlier does not flatten the picture."""
    known = {side: columns.present(x) for side, x in values.items()}
    ranges = np.array([np.quantile(x, [0.005, 0.995]) for x in known.values() if len(x)] or [np.arange(2.0)])
    (low, high), reach = ranges[0], np.ptp(ranges[0]) / 2 or np.inf
    low, high = max(ranges.min(), low - reach), min(ranges.max(), high + reach)
    edges = np.linspace(low, high if high > low else low + max(1, abs(low) * 1e-6), bins + 1)
    shares = {
        side: np.bincount(np.searchsorted(edges[1:-1], x, "right"), minlength=bins) / len(values[side])
        for side, x in known.items()
    }
    return {"name": name, "edges": plain(edges), "sides": {side: plain(share) for side, share in shares.items()}}


def _traces(lens: Lens, j: int, sides: dict[str, View]) -> Record:
    def of(side: View) -> list[list[float]]:
        runs = side.runs(j)
        if len(lens.real.lengths) == 1:
            return [plain(runs[0][:STEPS])]
        return [plain(runs[i][: 2 * STEPS]) for i in at_most(len(runs), CURVES, np.random.default_rng(0))]

    return {"name": lens.features[j].name, "sides": {name: of(side) for name, side in sides.items()}}


def _spectrum(lens: Lens, j: int, sides: dict[str, View]) -> Record:
    octaves = series.octave_count(lens.real.runs(j))
    return {
        "name": lens.features[j].name,
        "sides": {name: plain(series.band_powers(side.runs(j), octaves)) for name, side in sides.items()},
    }
