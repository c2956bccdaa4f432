"""The scores as `evaluate` takes them: each from two views, with its subsample and its kind of reference."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Literal, NamedTuple

import numpy as np

from synthmark import metrics
from synthmark.evaluation import limits
from synthmark.evaluation.entities import summarise_entities
from synthmark.evaluation.features import PHASES, FeatureMatrix, Featurizer
from synthmark.evaluation.validity import Rules
from synthmark.kernels.checks import Floats
from synthmark.metrics import columns, copies, forecasting, learners, trends
from synthmark.metrics.applicability import NotApplicable, mean_of, require
from synthmark.schema import splits
from synthmark.schema.gaps import interpolate

# The most rows, or windows, that a score draws from a side.
DETECTOR_ROWS, DETECTOR_WINDOWS = 20_000, 1500
COPY_ROWS, COPY_WINDOWS = 10_000, 600
CLOUD_POINTS, TRANSPORT_POINTS, MAP_POINTS, LSTM_WINDOWS = 2000, 500, 1000, 4000
TRAINING_ROWS = 50_000
PAIRED_RUNS = 400
CLASSES_OF_A_NUMBER = 10
FORECAST_TEST_SHARE = 1 / 3  # without a holdout, forecasters are tested on this last part of each real run

# Which real data a score is held against, and how real data is split for its reference. See scoring.py.
Basis = Literal["training", "unseen", "test", "most", "whole", "draws", "symmetry", "ratio"]


class Measure(NamedTuple):
    names: tuple[str, ...]
    of: Callable[[FeatureMatrix, FeatureMatrix], Sequence[float] | float]
    basis: Basis = "training"
    sample: int | None = None


class Measures:
    """Every method takes the real side first."""

    def __init__(self, featurizer: Featurizer, holdout: FeatureMatrix | None, target: int | None, seed: int) -> None:
        self.featurizer, self.holdout, self.target, self.seed = featurizer, holdout, target, seed
        self.rules = Rules(featurizer.real, featurizer.schema)
        self.maps: list[tuple[FeatureMatrix, list[Floats]]] = []
        self._detections: list[tuple[FeatureMatrix, FeatureMatrix, learners.Detection]] = []
        self._forecasts: tuple[FeatureMatrix, dict[int, float]] | None = None
        self._copy_sample = COPY_WINDOWS if featurizer.is_series else COPY_ROWS
        self._detector_sample = DETECTOR_WINDOWS if featurizer.is_series else DETECTOR_ROWS

    def strict(self) -> list[Measure]:
        kinds, window = self.featurizer.categorical, self.featurizer.window
        found = [
            Measure(("detector_auc",), self.detector_auc, "unseen", self._detector_sample),
            Measure(("copy_share", "exact_copy_share"), self._copies, "most", self._copy_sample),
            Measure(("nearer_to_training",), self._nearer, "symmetry", self._copy_sample),
            Measure(("shape_error",), lambda a, b: metrics.shape_error(a.values, b.values, kinds), "unseen"),
            Measure(("trend_error",), lambda a, b: metrics.trend_error(a.values, b.values, kinds), "unseen"),
            Measure(("validity",), self._validity, "most"),
        ]
        if self.target is not None:
            found.append(Measure(("utility",), self._utility, "test", TRAINING_ROWS))
        if self.featurizer.is_series:
            found += [
                Measure(
                    ("autocorrelation_error",),
                    partial(self._of_runs, partial(metrics.autocorrelation_error, lags=window)),
                    "unseen",
                ),
                Measure(
                    ("cross_correlation_error",), partial(self._of_runs, metrics.cross_correlation_error), "unseen"
                ),
                Measure(("profile_error",), self._profile_error, "unseen"),
                Measure(("forecast_error",), self._forecast_error, "ratio"),
            ]
        return found

    def of_distributions(self) -> list[Measure]:
        def on_clouds(name: str, score: Callable[[Floats, Floats], float], points: int) -> Measure:
            return Measure((name,), lambda a, b: score(*self.clouds(a, b, points)), sample=points)

        return [
            Measure(("precision", "recall", "density", "coverage"), self._prdc, sample=CLOUD_POINTS),
            on_clouds("mmd", metrics.mmd, CLOUD_POINTS),
            on_clouds("wasserstein", metrics.wasserstein, TRANSPORT_POINTS),
            Measure(("jensen_shannon",), self._jensen_shannon),
        ]

    def of_whole_series(self) -> list[Measure]:
        found = [
            Measure(("por",), partial(self._por, False), "whole"),
            Measure(("por_centred",), partial(self._por, True), "whole"),
            Measure(("variety",), self._variety, "draws"),
            Measure(("roughness",), partial(self._of_columns, metrics.roughness), "whole"),
            Measure(("band_error",), partial(self._of_columns, metrics.band_error), "whole"),
        ]
        if len(self.featurizer.real.lengths) > 1:
            found.append(Measure(("entity_error",), self._entity_error, "whole"))
        return found if self.featurizer.is_series else []

    def slow(self) -> list[Measure]:
        on_map = {
            "silhouette": metrics.map_silhouette,
            "dunn": metrics.map_dunn,
            "correlation_change": metrics.correlation_change,
        }
        found = [
            Measure((f"tsne_{name}",), partial(self._on_map, score), sample=MAP_POINTS)
            for name, score in on_map.items()
        ]
        recurrent = {"discriminative": metrics.discriminative_score, "predictive": metrics.predictive_score}
        if self.featurizer.is_series:
            found += [
                Measure((name,), partial(self._of_windows, score), sample=LSTM_WINDOWS)
                for name, score in recurrent.items()
            ]
        return found

    def clouds(self, a: FeatureMatrix, b: FeatureMatrix, limit: int) -> tuple[Floats, Floats]:
        """Equally many rows, or windows, of each side, as points."""
        count = min(limit, *(len(splits.window_starts(side.lengths, self.featurizer.window)) for side in (a, b)))
        require(count > 5, f"it needs six {'windows' if self.featurizer.is_series else 'rows'} on each side")
        return self.featurizer.items(a, count, self.seed)[:], self.featurizer.items(b, count, self.seed + 1)[:]

    def detector_auc(self, a: FeatureMatrix, b: FeatureMatrix) -> float:
        """Against a table's training rows, their flattery is taken out."""
        auc = self.detect(a, b).auc
        if a is self.featurizer.real and not self.featurizer.is_series:
            (first, _), (second, _) = self._detector_inputs(a, b)
            return learners.corrected_for_training(auc, first, second, self.featurizer.categorical, self.seed)
        return auc

    def detect(self, a: FeatureMatrix, b: FeatureMatrix) -> learners.Detection:
        """Trains the detector. The last result is kept, since a finding asks for it again."""
        for first, second, detection in self._detections:
            if first is a and second is b:
                return detection
        featurizer = self.featurizer
        require(featurizer.features, "no column varies")
        (real, real_groups), (fake, fake_groups) = self._detector_inputs(a, b)
        kinds = featurizer.categorical * featurizer.window
        is_grouped = featurizer.is_series or len(np.unique(real_groups)) < len(real_groups)
        groups = (real_groups, fake_groups) if is_grouped else None
        detection = learners.detect(real, fake, kinds, groups=groups, seed=self.seed)
        if a is featurizer.real or (a is self.holdout and b is not featurizer.real):
            self._detections = [(a, b, detection)]
        return detection

    @cached_property
    def auc_within_real(self) -> float:
        """What the detector makes of two halves of the real data: the early and the late one, in a long series."""
        featurizer, real = self.featurizer, self.featurizer.real
        rng = np.random.default_rng(self.seed)
        halves = featurizer.halves_in_time(real) if featurizer.is_long_series else featurizer.split(real, 0.5, rng)
        try:
            return self.detect(*halves).auc
        except NotApplicable:
            return np.nan

    def weights_by_feature(self, detection: learners.Detection) -> Floats:
        """How much each feature tells the detector, over all the steps of a window."""
        featurizer, width = self.featurizer, len(self.featurizer.features)
        steps = featurizer.window
        owners = np.r_[np.tile(np.arange(width), steps), np.tile(featurizer.numeric, steps - 1)].astype(int)
        return np.bincount(owners, detection.weights()[: len(owners)], width).astype(float)

    def _detector_inputs(self, a: FeatureMatrix, b: FeatureMatrix) -> list[tuple[Floats, np.ndarray]]:
        """For each side, its rows or windows, and the subject or block of each."""
        rng = np.random.default_rng(self.seed)
        if self.featurizer.is_series:
            # Blocks of whole cycles where there is room. Else what one fold lacks of a cycle, the others have too
            # much of, and the detector learns the reverse of the truth.
            shortest, room = 2 * self.featurizer.window, min(len(a), len(b)) // learners.FOLDS
            cycles = [-(-shortest // period) * period for period in self.featurizer.periods[:1]]
            size = next((size for size in cycles if size <= room), shortest)
            return [self._detector_windows(side, size, rng) for side in (a, b)]
        rows = [splits.at_most(len(side), DETECTOR_ROWS, rng) for side in (a, b)]
        return [(side.values[chosen], side.subjects[chosen]) for side, chosen in zip((a, b), rows, strict=True)]

    def _detector_windows(self, side: FeatureMatrix, size: int, rng: np.random.Generator) -> tuple[Floats, np.ndarray]:
        """Each window's values, their differences and its time in the calendar; and its block."""
        featurizer, numeric = self.featurizer, self.featurizer.numeric
        blocks = splits.cut_into_blocks(side.lengths, size)
        starts = splits.sample_window_starts(blocks, featurizer.window, DETECTOR_WINDOWS, rng)
        require(len(starts), f"it needs runs of {featurizer.window} steps")
        windows = side.values[starts[:, None] + np.arange(featurizer.window)]
        # In millionths of a standard deviation: the last bits only tell how the values were written down.
        unit = 1e-6 * np.array([featurizer.spread(j) for j in numeric])
        numbers = windows[:, :, numeric]
        differences = np.round(np.diff(numbers, axis=1) / unit)
        if featurizer.is_long_series:
            # A level tells which weeks a window is from, however lifelike it is. Other checks judge the levels.
            windows[:, :, numeric] = np.round((numbers - np.fmin.reduce(numbers, axis=1, keepdims=True)) / unit)
        parts = [part.reshape(len(starts), -1) for part in (windows, differences)]
        return np.hstack([*parts, side.calendar[starts]]), splits.piece_of_row(blocks)[starts]

    def profile_gaps(self, cycle: str, a: FeatureMatrix, b: FeatureMatrix) -> list[trends.ProfileGap]:
        """For each feature, in real standard deviations. A category's profile is that of its commonest label."""
        featurizer, gaps = self.featurizer, []
        calendars = [(featurizer.phases(side, cycle), side.lengths, featurizer.blocks(side)) for side in (a, b)]
        for j, is_category in enumerate(featurizer.categorical):
            sides = featurizer.scaled(j, a, b)
            if is_category:
                labels = columns.present(featurizer.real.values[:, j]).astype(int)
                commonest = np.bincount(labels, minlength=1).argmax()
                sides = [2.0 * (x == commonest) for x in sides]  # an even split has a standard deviation of 1
            profiles = [
                trends.cycle_profile(x, *calendar, PHASES[cycle]) for x, calendar in zip(sides, calendars, strict=True)
            ]
            gaps.append(trends.profile_gap(*profiles))
        return gaps

    def _profile_error(self, a: FeatureMatrix, b: FeatureMatrix) -> float:
        gaps = [gap for cycle in self.featurizer.cycles for gap in self.profile_gaps(cycle, a, b)]
        return mean_of([gap.difference for gap in gaps], "it needs dates that cover a cycle three times")

    def forecast_ratios(self, synthetic: FeatureMatrix) -> dict[int, float]:
        """By numeric feature: a forecaster's error when trained on `synthetic`, over that when trained on real data."""
        if self._forecasts is not None and self._forecasts[0] is synthetic:
            return self._forecasts[1]
        featurizer, ratios = self.featurizer, {}
        for j in featurizer.numeric:
            sides = [featurizer.real, synthetic, featurizer.real if self.holdout is None else self.holdout]
            real, fake, test = (
                forecasting.Series(x, side.lengths) for x, side in zip(featurizer.scaled(j, *sides), sides, strict=True)
            )
            if self.holdout is None and featurizer.is_long_series:
                (real, test), (fake, _) = (side.split(FORECAST_TEST_SHARE) for side in (real, fake))
            with suppress(NotApplicable):
                ratios[j] = forecasting.forecast_ratio(real, fake, test, featurizer.window, featurizer.periods)
        self._forecasts = synthetic, ratios
        return ratios

    def _forecast_error(self, a: FeatureMatrix, b: FeatureMatrix) -> float:
        return mean_of(self.forecast_ratios(b).values(), "it needs longer runs of a number that varies")

    def _copies(self, a: FeatureMatrix, b: FeatureMatrix) -> tuple[float, float]:
        featurizer = self.featurizer
        if featurizer.is_series:  # windows on the same dates would match in all that the calendar settles
            a, b = featurizer.own_values(a), featurizer.own_values(b)
        else:
            b = b.take(splits.at_most(len(b), COPY_ROWS, np.random.default_rng(self.seed)))
        exact, near = copies.find_copies(
            featurizer.items(a), featurizer.items(b, self._copy_sample, self.seed)[:], featurizer.window
        )
        if not featurizer.is_series:
            near = near | copies.all_but_one_match(a.values, b.values)
        return float(near.mean()), float(exact.mean())

    def _nearer(self, a: FeatureMatrix, b: FeatureMatrix) -> float:
        if self.holdout is None:
            raise NotApplicable("it needs held-out real data")
        count = min(len(splits.window_starts(side.lengths, self.featurizer.window)) for side in (a, self.holdout))
        require(count, "it needs more rows")
        training, holdout = (self.featurizer.items(side, count, self.seed) for side in (a, self.holdout))
        return metrics.nearer_to_training(training, holdout, self.featurizer.items(b, self._copy_sample, self.seed)[:])

    def _validity(self, a: FeatureMatrix, b: FeatureMatrix) -> float:
        is_invalid = np.zeros(len(b), bool)
        for rows in limits.breaches(self.featurizer, a, b, with_rules=True).values():
            is_invalid |= rows
        return 1 - float(is_invalid.mean())

    def _utility(self, test: FeatureMatrix, training: FeatureMatrix) -> float:
        assert self.target is not None
        column, rng = self.featurizer.features[self.target].column, np.random.default_rng(self.seed)
        levels = len(np.unique(columns.present(self.featurizer.real.values[:, self.target])))
        classify = column.role == "category" or (column.decimals == 0 and levels <= CLASSES_OF_A_NUMBER)
        rows = [side.values[splits.at_most(len(side), TRAINING_ROWS, rng)] for side in (training, test)]
        return metrics.train_synthetic_test_real(
            rows[0], rows[1], self.target, self.featurizer.categorical, classify=classify, seed=self.seed
        )

    def _prdc(self, a: FeatureMatrix, b: FeatureMatrix) -> list[float]:
        first, second = self.clouds(a, b, CLOUD_POINTS)
        require(
            len(np.unique(first @ np.sqrt(np.arange(2, first.shape[1] + 2)))) > len(first) / 3,
            "most real rows repeat, so their neighbourhoods are empty",
        )
        return list(metrics.prdc(first, second).values())

    def _jensen_shannon(self, a: FeatureMatrix, b: FeatureMatrix) -> float:
        pairs = zip(a.values.T, b.values.T, self.featurizer.categorical, strict=True)
        return float(
            np.mean(
                [metrics.jensen_shannon(columns.binned(x, x, kind), columns.binned(y, x, kind)) for x, y, kind in pairs]
            )
        )

    def _of_runs(
        self, score: Callable[[list[Floats], list[Floats]], float], a: FeatureMatrix, b: FeatureMatrix
    ) -> float:
        require(self.featurizer.numeric, "no numeric column varies")
        return score(a.runs(self.featurizer.numeric), b.runs(self.featurizer.numeric))

    def _of_columns(
        self, score: Callable[[list[Floats], list[Floats]], float], a: FeatureMatrix, b: FeatureMatrix
    ) -> float:
        """The mean over the numeric columns to which the score applies."""
        found, reason = [], "no numeric column varies"
        for j in self.featurizer.numeric:
            try:
                found.append(score(a.runs(j), b.runs(j)))
            except NotApplicable as error:
                reason = str(error)
        return mean_of(found, reason)

    def _por(self, center: bool, a: FeatureMatrix, b: FeatureMatrix) -> float:
        def of_column(real: list[Floats], synthetic: list[Floats]) -> float:
            scores = [
                float(np.mean(np.array([metrics.por(x, interpolate(draw), center=center) for draw in draws])))
                for x, draws in _paired(real, synthetic)
            ]
            return mean_of(scores, "the real series is constant")

        return self._of_columns(of_column, a, b)

    def _variety(self, a: FeatureMatrix, b: FeatureMatrix) -> float:
        def of_column(real: list[Floats], synthetic: list[Floats]) -> float:
            whole = [(x, [draw for draw in draws if len(draw) == len(x)]) for x, draws in _paired(real, synthetic)]
            scores = [metrics.variety(x, draws) for x, draws in whole if len(draws) > 1]
            return mean_of(scores, "it needs several draws of the whole series")

        return self._of_columns(of_column, a, b)

    def _entity_error(self, a: FeatureMatrix, b: FeatureMatrix) -> float:
        require(min(len(a.lengths), len(b.lengths)) >= 3, "it needs three entities on each side")
        first, second = (summarise_entities(self.featurizer, side).to_numpy() for side in (a, b))
        return metrics.shape_error(first, second, [False] * first.shape[1])

    def _on_map(self, score: Callable[[Floats, Floats], float], a: FeatureMatrix, b: FeatureMatrix) -> float:
        if not any(side is b for side, _ in self.maps):
            self.maps.append((b, metrics.tsne_map(*self.clouds(a, b, MAP_POINTS), self.seed)))
        return score(*next(points for side, points in self.maps if side is b))

    def _of_windows(self, score: Callable[..., float], a: FeatureMatrix, b: FeatureMatrix) -> float:
        window, rng, sides = self.featurizer.window, np.random.default_rng(self.seed), []
        for side in (a, b):
            starts = splits.sample_window_starts(side.lengths, window, LSTM_WINDOWS, rng)
            sides.append(side.values[:, self.featurizer.numeric][starts[:, None] + np.arange(window)])
        return score(*sides, seed=self.seed)


def _paired(real: list[Floats], synthetic: list[Floats]) -> Iterator[tuple[Floats, list[Floats]]]:
    """Each real run that varies, with its draws: synthetic runs go with real ones in turn."""
    if len(real) == len(synthetic) == 1 and len(synthetic[0]) >= 2 * len(real[0]):
        n = len(real[0])
        synthetic = list(synthetic[0][: len(synthetic[0]) // n * n].reshape(-1, n))
    for i in range(min(len(real), len(synthetic), PAIRED_RUNS)):
        x = interpolate(real[i])
        if np.ptp(x) > 0:
            yield x, synthetic[i :: len(real)][:16]
