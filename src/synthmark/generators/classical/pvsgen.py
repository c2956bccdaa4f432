"""PVS-GEN: parameterise a segment by ARIMA, verify it by PoR, and split it at a change point if it fails."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
from scipy.fft import prev_fast_len

from synthmark import kernels
from synthmark.generators.classical.arima import Terms, auto_terms
from synthmark.generators.classical.columnwise import PerRun
from synthmark.generators.classical.synode import CHECKSUM_NUMBERS, SyNode, Threshold, pinned_levels
from synthmark.kernels import checks
from synthmark.kernels.checks import Floats
from synthmark.kernels.scaling import root_mean_square
from synthmark.runtime.deadline import Deadline

_POINTS_TO_VERIFY = 1 << 18  # a longer segment gets fewer draws


@dataclass(kw_only=True, eq=False)
class PvsGen(PerRun[SyNode]):
    """`threshold`, `por_min` and `por_max` are the paper's THR, PoRT_m and PoRT_M.

    Two more limits keep the tree from becoming a copy of the series. Splitting ends once the whole series reaches
    a centred PoR of `series_por`, or before the tree would pass `numbers_per_point`. None lifts either.
    """

    name = "pvsgen"
    follows_real_course = True

    threshold: int = 100
    por_min: float = 0.85
    por_max: float = 0.95
    min_length: int = 10
    draws: int = 16
    series_por: float | None = 0.95
    numbers_per_point: float | None = 0.25

    def _check_options(self) -> None:
        checks.whole(self.threshold, "threshold")
        checks.whole(self.min_length, "min_length", 3)
        checks.whole(self.draws, "draws", 1)
        if not checks.non_negative(self.por_min, "por_min") <= checks.non_negative(self.por_max, "por_max") <= 1:
            raise ValueError(f"por_min must not pass por_max, nor por_max 1; got {self.por_min} and {self.por_max}")
        for option in ("series_por", "numbers_per_point"):
            checks.non_negative(getattr(self, option) or 0, option)

    def tree(self, column: Hashable = None, entity: int = 0) -> SyNode:
        """The root SyNode of a column (by default the first numeric one), for the n-th fitted entity."""
        names = [self._method_schema().modelled[j].name for j in self._numeric]
        if not names or (column is not None and column not in names):
            raise ValueError(f"column={column!r} has no tree; the numeric columns that vary are {names}")
        trees = self.models_[checks.whole(entity, "entity", 0, len(self.models_) - 1)]
        return trees[0 if column is None else names.index(column)]

    @property
    def stored_per_point(self) -> float:
        """The numbers that the trees take in a model file, over the points that they were fitted on."""
        roots = [root for trees in self.models_ for root in trees]
        return sum(root.stored_numbers for root in roots) / max(sum(root.length for root in roots), 1)

    @property
    def _threshold(self) -> Threshold:
        return Threshold(self.por_min, self.por_max, self.threshold)

    def _parameterize(self, x: Floats, deadline: Deadline) -> Terms:
        return auto_terms(x, deadline.expired)

    def _change_point(self, x: Floats) -> int:
        return kernels.binseg(x, n_bkps=1, min_size=self.min_length)[0]

    def _fit_one(self, x: Floats, column: int, rng: np.random.Generator, deadline: Deadline) -> SyNode:
        name, threshold = self._schema.modelled[self._numeric[column]].name, self._threshold
        # The current leaves' verification draws, side by side. On a long series they all score alike.
        draws = np.empty((min(max(20_000 // len(x), 2), self.draws), len(x)))
        misses: dict[SyNode, float] = {}  # each leaf's spectral error, as energy
        scale = np.ptp(x) or 1.0

        def verified(start: int, end: int, depth: int) -> SyNode:
            real = x[start:end]
            levels = real[0] + pinned_levels(real - real[0])
            node = SyNode(name, threshold, start, end - start, depth, levels, self._parameterize(real, deadline))
            paths = node.draw(min(max(_POINTS_TO_VERIFY // len(real), len(draws)), self.draws), rng)
            draws[:, start:end] = paths[: len(draws)]
            node.empirical, node.synthetic = real, paths[0].copy()
            node.por = _verify(real, paths)
            misses[node] = (1 / max(node.por, 1e-9) - 1) * float(np.sum(((real - levels[1]) / scale) ** 2))
            return node

        root = verified(0, len(x), 0)
        room = np.inf if self.numbers_per_point is None else self.numbers_per_point * len(x) - root.stored_numbers
        for splits_made in range(self.threshold):
            eta = threshold.eta(splits_made)
            failing = [leaf for leaf in misses if (leaf.por or 0) < eta and leaf.length >= 2 * self.min_length]
            if (
                not failing
                or deadline.expired
                or (self.series_por is not None and _verify(x, draws) >= self.series_por)
            ):
                break
            worst = max(failing, key=misses.__getitem__)
            start, end = worst.start, worst.start + worst.length
            middle = start + self._change_point(x[start:end])
            children = [verified(start, middle, worst.depth + 1), verified(middle, end, worst.depth + 1)]
            room -= sum(child.stored_numbers for child in children) - worst.stored_numbers - CHECKSUM_NUMBERS
            if room < 0 and splits_made:  # even a short series may split once
                break
            worst.children = children
            del misses[worst], worst._corrections
        root.judge_leaves()
        return root

    def _draw_one(self, model: SyNode, column: int, n: int, rng: np.random.Generator) -> Floats:
        rounds = -(-n // model.length)
        paths = np.concatenate([leaf.draw(rounds, rng) for leaf in model.leaves if leaf.start < n], axis=1)
        return _joined(paths)[:n]

    def _to_numbers(self, model: SyNode) -> Floats:
        return model.to_numbers()

    def _from_numbers(self, numbers: Floats, column: int) -> SyNode:
        return SyNode.from_numbers(numbers, self._schema.modelled[self._numeric[column]].name, self._threshold)


def _verify(real: Floats, paths: Floats) -> float:
    """The draws' mean centred PoR. A long segment loses its last few percent, to a length that transforms quickly."""
    n = len(real) if len(real) < 1000 else prev_fast_len(len(real), real=True)
    return float(np.mean(kernels.por(real[:n], paths[:, :n], center=True)))


def _joined(paths: Floats) -> Floats:
    """The rows end to end. Each is lifted to go on from the one before, and the lift fades at a gentle slope."""
    length = paths.shape[1]
    if len(paths) > 1 and length > 1:
        steps = np.diff(paths)
        lifts = paths[:-1, -1] + steps[1:, 0] - paths[1:, 0]
        usual = root_mean_square(steps) or 1.0
        fades = np.clip(4 * np.abs(lifts) / usual, 1, max(length // 2, 1))
        paths[1:] += lifts[:, None] * np.maximum(1 - np.arange(length) / fades[:, None], 0)
    return paths.ravel()
