"""Scores of single columns and of pairs of columns."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from synthmark.kernels.checks import Floats
from synthmark.metrics.applicability import mean_of, require

BINS = 10


def present(x: ArrayLike) -> Floats:
    values = np.asarray(x, float)
    return values[~np.isnan(values)]


def column_statistics(x: ArrayLike) -> dict[str, float]:
    values = present(x)
    require(len(values), "the column is empty")
    return {
        "mean": float(values.mean()),
        "std": float(values.std()),
        "min": float(values.min()),
        "max": float(values.max()),
    }


def frequencies(real: ArrayLike, synthetic: ArrayLike) -> tuple[Floats, Floats]:
    """The share of each value on both sides, in one order. Missing counts as a value."""
    first, second = np.asarray(real), np.asarray(synthetic)
    require(len(first) and len(second), "one side is empty")
    codes, seen = pd.factorize(np.concatenate([first, second]), use_na_sentinel=False)
    p, q = (np.bincount(side, minlength=len(seen)) / len(side) for side in np.split(codes, [len(first)]))
    return p, q


def total_variation(real: ArrayLike, synthetic: ArrayLike) -> float:
    p, q = frequencies(real, synthetic)
    return float(np.abs(p - q).sum() / 2)


def jensen_shannon(real: ArrayLike, synthetic: ArrayLike) -> float:
    """The divergence between two columns of categories, in bits: from 0 to 1."""
    p, q = frequencies(real, synthetic)
    middle = (p + q) / 2
    return float(sum(np.sum(side[side > 0] * np.log2(side[side > 0] / middle[side > 0])) for side in (p, q)) / 2)


def percentage_variation(real: ArrayLike, synthetic: ArrayLike) -> tuple[float, float]:
    """The least and the most that a real category's share has changed, in percent of that share."""
    p, q = frequencies(real, synthetic)
    changes = 100 * np.abs(q - p)[p > 0] / p[p > 0]
    return float(changes.min()), float(changes.max())


def kolmogorov_smirnov(real: ArrayLike, synthetic: ArrayLike) -> float:
    first, second = np.sort(present(real)), np.sort(present(synthetic))
    if not len(first) or not len(second):
        return 1.0 if len(first) + len(second) else np.nan
    both = np.concatenate([first, second])
    gaps = np.searchsorted(first, both, "right") / len(first) - np.searchsorted(second, both, "right") / len(second)
    return float(np.abs(gaps).max())


def shape_errors(real: Floats, synthetic: Floats, categorical: Sequence[bool]) -> Floats:
    """For each column, from 0 to 1: Kolmogorov-Smirnov for numbers, and total variation for categories."""
    measures = [total_variation if is_category else kolmogorov_smirnov for is_category in categorical]
    return np.array([measure(a, b) for measure, a, b in zip(measures, real.T, synthetic.T, strict=True)])


def shape_error(real: Floats, synthetic: Floats, categorical: Sequence[bool]) -> float:
    """TabSyn's column-wise error, in percent."""
    return 100 * mean_of(shape_errors(real, synthetic, categorical), "no column varies")


def binned(x: Floats, real: Floats, is_category: bool, *, quantiles: int = 0) -> np.ndarray:
    """Codes from 1, with 0 for missing. Numbers go into ten even bins over the real range, or into quantiles."""
    known = present(real)
    if is_category or not len(known):
        return np.where(np.isnan(x), 0, x + 1 if is_category else 1).astype(np.int64)
    edges = (
        np.quantile(known, np.linspace(0, 1, quantiles + 1))
        if quantiles
        else np.linspace(known.min(), known.max(), BINS + 1)
    )
    return np.where(np.isnan(x), 0, 1 + np.searchsorted(edges[1:-1], x, "left" if quantiles else "right"))


def _pair_codes(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a << 32 | b


def correlations(x: Floats) -> Floats:
    """Pearson's, over the rows that have both values. NaN beside a constant column."""
    if len(x) < 2 or np.isnan(x).any():
        return pd.DataFrame(x).corr().to_numpy()
    centred = x - x[0]
    centred -= centred.mean(axis=0)
    norms = np.linalg.norm(centred, axis=0)
    centred /= np.where(norms > 0, norms, np.nan)
    return centred.T @ centred


def trend_error(real: Floats, synthetic: Floats, categorical: Sequence[bool]) -> float:
    """TabSyn's pair-wise error, in percent.

    It is half the change of Pearson's correlation for two numbers, and else the total variation of the pair's
    contingency table. A column that has gone constant counts as uncorrelated.
    """
    change = np.abs(correlations(real) - np.nan_to_num(correlations(synthetic))) / 2
    codes = [[binned(side[:, j], real[:, j], kind) for j, kind in enumerate(categorical)] for side in (real, synthetic)]

    def errors() -> Iterator[float]:
        for i, j in combinations(range(len(categorical)), 2):
            if categorical[i] or categorical[j]:
                yield total_variation(*(_pair_codes(side[i], side[j]) for side in codes))
            else:
                yield change[i, j]

    return 100 * mean_of(errors(), "it needs two columns that vary")


def dependence(x: Floats, real: Floats, categorical: Sequence[bool], rng: np.random.Generator) -> Floats:
    """For each pair of columns, how far it is from independent, beyond what chance gives. From about 0 to 1."""
    codes = [binned(x[:, j], real[:, j], kind, quantiles=5) for j, kind in enumerate(categorical)]
    once, twice = rng.permutation(len(x)), rng.permutation(len(x))
    strengths = []
    for a, b in combinations(codes, 2):
        apart = _pair_codes(a, b[once])
        strengths.append(total_variation(_pair_codes(a, b), apart) - total_variation(_pair_codes(a, b[twice]), apart))
    return np.array(strengths)
