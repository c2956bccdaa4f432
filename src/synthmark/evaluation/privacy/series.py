"""Whether a synthetic series is the real one over again: window by window, or in its changes."""

from dataclasses import replace

import numpy as np
import pandas as pd

from synthmark.evaluation.features import FeatureMatrix
from synthmark.evaluation.findings import listed
from synthmark.evaluation.privacy.verdict import Check
from synthmark.evaluation.scoring import Score, Scorer
from synthmark.kernels.checks import Floats
from synthmark.metrics.copies import find_copies
from synthmark.metrics.replay import STRETCHES, StretchIndex, find_replay
from synthmark.schema.splits import by_piece, piece_of_row

# Windows are copies if, of those that chance does not explain, this share match. Few overlapping windows are
# independent, so the share must also be three standard errors.
COPIED_WINDOWS, _STANDARD_ERRORS = 0.1, 3
_ROWS_PER_STRETCH = 20
# A calendar mean of fewer rows would take much of their own events with it.
_ROWS_IN_A_MEAN = 3


class SeriesCheck:
    def __init__(self, scorer: Scorer, sample: int) -> None:
        self._featurizer, self._real = scorer.featurizer, scorer.real
        limit = min(sample // _ROWS_PER_STRETCH, STRETCHES)
        # The calendar parts of a timestamp repeat by nature, and so does what a rule computes from the clock.
        features, of_the_clock = self._featurizer.features, self._featurizer.settled_by_the_clock
        numbers = [j for j in self._featurizer.numeric if features[j].is_plain]
        numbers = [j for j in numbers if features[j].column.name not in of_the_clock]
        self._stretches = {j: StretchIndex(self._real.runs(j), limit, scorer.seed) for j in numbers}

    def run(self, synthetic: FeatureMatrix, scores: dict[str, Score]) -> list[Check]:
        """Windows are judged if `scores` has their share of copies."""
        checks = [self._windows(synthetic, scores["copy_share"])] if "copy_share" in scores else []
        return checks + ([self._changes(synthetic)] if self._stretches else [])

    def _windows(self, synthetic: FeatureMatrix, share: Score) -> Check:
        name = "copied windows"
        if np.isnan(share.value):
            return Check(name, "not assessed", "Copied windows were not assessed: that needs more rows.")
        independent = max(min(len(synthetic), len(self._real) // 2) // self._featurizer.window, 1)
        chance = float(np.nan_to_num(share.reference))
        error = np.sqrt(2 * max(chance, 0.01) * (1 - chance) / independent)
        found = f"{share.value:.0%} of its windows are exact or near copies of real ones (real data: {chance:.0%})"
        bar = chance + max(COPIED_WINDOWS * (1 - chance), _STANDARD_ERRORS * error)
        if share.value <= bar:
            return Check(name, "passed", f"{found}.")
        if self._featurizer.is_long_series and self._featurizer.unbounded and self._share_of_shapes(synthetic) <= bar:
            return Check(name, "passed", f"{found}, but only by their level, which follows the trend.")
        columns = listed(repr(feature.name) for feature in self._featurizer.features)
        extent = "largely" if share.value > 0.5 else "partly"
        return Check(name, "failed", f"It is {extent} a copy: {found}, in {columns}.")

    def _share_of_shapes(self, synthetic: FeatureMatrix) -> float:
        """The share of windows that are copies in their steps.

        On a steep trend, which may be kept, every window is nearest to the real one at the same date.
        """
        featurizer, trending = self._featurizer, sorted(self._featurizer.unbounded)
        sides = []
        for side in map(featurizer.own_values, (self._real, synthetic)):
            values = side.values.copy()
            values[:, trending] = pd.DataFrame(values[:, trending]).groupby(piece_of_row(side.lengths)).diff().fillna(0)
            sides.append(replace(side, values=values))
        windows = featurizer.items(sides[1], STRETCHES)[:]
        return float(find_copies(featurizer.items(sides[0]), windows, featurizer.window).near.mean())

    def _outlasts_calendar(self, synthetic: FeatureMatrix, j: int) -> bool:
        """Whether a replay is still there without the calendar's means, which may be kept.

        Where holidays or closing hours leave holes in the clock, those means repeat at no fixed number of rows.
        """
        if not self._featurizer.cycles:
            return True
        real, fake = (by_piece(self._less_calendar(side, j), side.lengths) for side in (self._real, synthetic))
        return find_replay(real, fake) is not None

    def _less_calendar(self, side: FeatureMatrix, j: int) -> Floats:
        x = pd.Series(side.values[:, j])
        cycles = self._featurizer.cycles
        time_of_week = [side.calendar[:, i] for i, cycle in enumerate(cycles) if cycle != "season"]
        month = [self._featurizer.phases(side, cycle) for cycle in cycles if cycle == "season"]
        for keys in filter(None, (time_of_week, month)):
            by_time = x.groupby(keys)
            x = x - by_time.transform("mean").where(by_time.transform("count") >= _ROWS_IN_A_MEAN, x.mean())
        return x.to_numpy()

    def _changes(self, synthetic: FeatureMatrix) -> Check:
        name, replayed = "replayed changes", []
        for j, stretches in self._stretches.items():
            column, runs = repr(self._featurizer.features[j].column.name), synthetic.runs(j)
            replay = find_replay(self._real.runs(j), runs)
            if replay and self._outlasts_calendar(synthetic, j):
                steps = "step by step" if replay.span == 1 else f"over {replay.span} steps"
                replayed.append(
                    f"{column} ({steps}, they correlate at {replay.correlation:.2f}, "
                    f"and at other shifts at {replay.elsewhere:.2f} at most)"
                )
            elif share := stretches.replayed_share(runs):
                replayed.append(f"{column} (in {share:.0%} of its stretches of {stretches.length} steps)")
        if replayed:
            return Check(name, "failed", f"It replays the real series' changes in {listed(replayed)}.")
        return Check(name, "passed", "No column follows the real changes more closely than their cycles explain.")
