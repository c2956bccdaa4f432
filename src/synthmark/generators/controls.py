"""Yardsticks that show what a score can and cannot see. They hold the real data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.fft import irfft, rfft

from synthmark.generators.base import Generator
from synthmark.kernels import checks
from synthmark.kernels.checks import Floats
from synthmark.kernels.scaling import safe_unit
from synthmark.runtime.deadline import Deadline
from synthmark.schema.gaps import interpolate
from synthmark.schema.schema import Dataset, Run


class Control(Generator):
    is_control = True
    holds_real_data = True

    def _fit(self, data: Dataset, seed: int, deadline: Deadline) -> None:
        self._runs = data.runs

    def _draw(self, runs: Sequence[Run], rng: np.random.Generator) -> Floats:
        return np.concatenate([self._redraw(self._runs[template], n, rng) for template, n in runs])

    def _redraw(self, real: Floats, n: int, rng: np.random.Generator) -> Floats:
        raise NotImplementedError


class Bootstrap(Control):
    """Real rows drawn again; for a series, blocks of a tenth of its length, or whole entities."""

    name = "bootstrap"

    def _redraw(self, real: Floats, n: int, rng: np.random.Generator) -> Floats:
        if len(self._runs) > 1 and n <= len(real):
            return real[:n]
        block = 1 if self._schema.layout.kind == "table" else max(len(real) // 10, 1)
        starts = rng.integers(len(real) - block + 1, size=-(-n // block))
        return real[(starts[:, None] + np.arange(block)).ravel()[:n]]


class Independent(Control):
    """Each cell drawn alone from its column."""

    name = "independent"

    def _redraw(self, real: Floats, n: int, rng: np.random.Generator) -> Floats:
        return np.take_along_axis(real, rng.integers(len(real), size=(n, real.shape[1])), axis=0)


@dataclass(kw_only=True, eq=False)
class Shuffle(Control):
    """Whole rows in random order, or with `span` only within stretches of so many steps."""

    name = "shuffle"
    kinds = ("series",)

    span: int | None = None

    def _check_options(self) -> None:
        if self.span is not None:
            checks.whole(self.span, "span", 2)

    def _redraw(self, real: Floats, n: int, rng: np.random.Generator) -> Floats:
        rounds, rows = np.divmod(np.arange(-(-n // len(real)) * len(real)), len(real))
        return real[rows[np.lexsort((rng.random(len(rows)), rows // (self.span or len(real)), rounds))][:n]]


class Phase(Control):
    """Fourier phases turned at random, alike in all columns, which keeps spectra and cross-correlations."""

    name = "phase"
    kinds = ("series",)

    def _redraw(self, real: Floats, n: int, rng: np.random.Generator) -> Floats:
        return np.concatenate([self._surrogate(real, rng) for _ in range(-(-n // len(real)))])[:n]

    def _surrogate(self, real: Floats, rng: np.random.Generator) -> Floats:
        n = len(real)
        unit = safe_unit(real)
        spectrum = rfft(np.column_stack([interpolate(x) for x in (real / unit).T]), axis=0)
        turned = slice(1, (n + 1) // 2)  # the mean and the highest frequency must stay real
        spectrum[turned] *= np.exp(2j * np.pi * rng.random((turned.stop - 1, 1)))
        out = irfft(spectrum, n, axis=0) * unit if n > 1 else real.copy()
        moved = np.roll(real, rng.integers(n), axis=0)  # categories and gaps have no phase, so they only move
        keep = np.isnan(moved) | [column.role == "category" for column in self._schema.modelled]
        return np.where(keep, moved, out)
