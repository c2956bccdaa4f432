"""Scores of single columns and of pairs of columns."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats
from scipy.spatial.distance import jensenshannon

from synthmark.kernels.checks import Floats
from synthmark.kernels.scaling import in_units, safe_unit, standard_deviation
from synthmark.metrics.applicability import mean_of, require
from synthmark.runtime.threads import spans
from synthmark.schema.splits import at_most

BINS = 10
CELLS_AT_ONCE = 1 << 18  # sums over a large table are taken in pieces, so that it is never copied whole
_TABLES_PER_COLUMN = 25  # on average, of the contingency tables that trend_error compares: all, up to 51 columns
_ROUNDING = 1e-12  # a variance this small beside the sum of squares is only rounding error


def present(x: ArrayLike) -> Floats:
    values = np.asarray(x, float)
    return values[~np.isnan(values)]


def column_statistics(x: ArrayLike) -> dict[str, float]:
    """The mean, standard deviation and range of one column.

    Parameters
    ----------
    x : array_like
        Missing values are left out.

    Returns
    -------
    dict
        With "mean", "std", "min" and "max".

    Raises
    ------
    NotApplicable
        If there is too little data for it, or nothing varies.

    Examples
    --------
    >>> sm.metrics.column_statistics([1.0, np.nan, 3.0])["mean"]
    2.0
    """
    values = present(x)
    require(len(values), "the column is empty")
    return {
        "mean": float(values.mean()),
        "std": float(standard_deviation(values)),
        "min": float(values.min()),
        "max": float(values.max()),
    }


def frequencies(real: ArrayLike, synthetic: ArrayLike) -> tuple[Floats, Floats]:
    """The share of each value on both sides, in one order. Missing counts as a value."""
    first, second = np.asarray(real), np.asarray(synthetic)
    require(len(first) and len(second), "one side is empty")
    codes = np.concatenate([first, second])
    if not (codes.dtype.kind == "i" and 0 <= codes.min() <= codes.max() < len(codes)):  # else they serve as they are
        codes = pd.factorize(codes, use_na_sentinel=False)[0]
    size = codes.max() + 1
    p, q = (np.bincount(side, minlength=size) / len(side) for side in (codes[: len(first)], codes[len(first) :]))
    return p, q


def total_variation(real: ArrayLike, synthetic: ArrayLike) -> float:
    p, q = frequencies(real, synthetic)
    return float(np.abs(p - q).sum() / 2)


def jensen_shannon(real: ArrayLike, synthetic: ArrayLike) -> float:
    """The divergence between two columns of categories, in bits: from 0 to 1.

    Parameters
    ----------
    real, synthetic : array_like
        Codes of categories.

    Returns
    -------
    float

    Examples
    --------
    >>> round(sm.metrics.jensen_shannon([0, 0], [1, 1]), 6)
    1.0
    """
    return float(jensenshannon(*frequencies(real, synthetic), base=2) ** 2)


def percentage_variation(real: ArrayLike, synthetic: ArrayLike) -> tuple[float, float]:
    """The least and the most that a real category's share has changed, in percent of that share.

    Parameters
    ----------
    real, synthetic : array_like
        Codes of categories.

    Returns
    -------
    tuple of two floats

    Examples
    --------
    >>> sm.metrics.percentage_variation([0, 0, 1, 1], [0, 1, 1, 1])
    (50.0, 50.0)
    """
    p, q = frequencies(real, synthetic)
    changes = 100 * np.abs(q - p)[p > 0] / p[p > 0]
    return float(changes.min()), float(changes.max())


def kolmogorov_smirnov(real: ArrayLike, synthetic: ArrayLike) -> float:
    first, second = present(real), present(synthetic)
    if not len(first) or not len(second):
        return 1.0 if len(first) + len(second) else np.nan
    with np.errstate(divide="ignore"):  # in the p-value of tiny samples, which is not used
        return float(stats.ks_2samp(first, second, method="asymp").statistic)


def shape_errors(real: Floats, synthetic: Floats, categorical: Sequence[bool]) -> Floats:
    """For each column, from 0 to 1: Kolmogorov-Smirnov for numbers, and total variation for categories."""
    measures = [total_variation if is_category else kolmogorov_smirnov for is_category in categorical]
    return np.array([measure(a, b) for measure, a, b in zip(measures, real.T, synthetic.T, strict=True)])


def shape_error(real: Floats, synthetic: Floats, categorical: Sequence[bool]) -> float:
    """TabSyn's column-wise error, in percent.

    Parameters
    ----------
    real, synthetic : ndarray of shape (rows, columns)
        The two sides, with NaN for missing and codes for categories.
    categorical : sequence of bool
        Whether each column holds categories.

    Returns
    -------
    float

    Raises
    ------
    NotApplicable
        If there is too little data for it, or nothing varies.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(200, 2))
    >>> sm.metrics.shape_error(x, x + [0, 100], [False, False])
    50.0
    """
    return 100 * mean_of(shape_errors(real, synthetic, categorical), "no column varies")


def binned(x: Floats, real: Floats, is_category: bool) -> np.ndarray:
    """Codes from 1, with 0 for missing. Numbers go into ten even bins over the real range."""
    known = present(real)
    if is_category or not len(known):
        return np.where(np.isnan(x), 0, x + 1 if is_category else 1).astype(np.int64)
    edges = np.linspace(known.min(), known.max(), BINS + 1)
    return np.where(np.isnan(x), 0, 1 + np.searchsorted(edges[1:-1], x, "right"))


def _pair_codes(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a * (int(b.max(initial=0)) + 1) + b


def column_means(x: Floats) -> Floats:
    """Over the values present, and 0 for an empty column. A constant column's mean is exactly its value."""
    means = np.zeros(x.shape[1])
    for j, column in enumerate(x.T):
        if len(values := present(column)):
            means[j] = values[0] + np.mean(values - values[0])
    return means


def centred(x: Floats, means: Floats, unit: Floats) -> tuple[Floats, Floats]:
    """The deviations from the means, with 0 where a value is missing; and 1 where it is not."""
    known = ~np.isnan(x)
    return in_units(np.where(known, x - means, 0), unit), known.astype(float)


def correlations(x: Floats) -> Floats:
    """Pearson's, over the rows that have both values. NaN beside a constant column."""
    means, unit, width = column_means(x), safe_unit(x), x.shape[1]
    # Entry (i, j) is about column i, over the rows that have column j too.
    products, counts, sums, squares = np.zeros((4, width, width))
    for span in spans(len(x), max(CELLS_AT_ONCE // max(width, 1), width)):
        deviations, known = centred(x[span], means, unit)
        partners = known[:, :1] if known.all() else known  # without gaps, one column stands for all
        products += deviations.T @ deviations
        counts += known.T @ partners
        sums += deviations.T @ partners
        squares += (deviations**2).T @ partners
    counts = np.maximum(counts, 1)
    variances = squares - sums**2 / counts
    norms = np.sqrt(np.where(variances > _ROUNDING * squares, variances, np.nan))
    return (products - sums * sums.T / counts) / (norms * norms.T)


def trend_error(real: Floats, synthetic: Floats, categorical: Sequence[bool]) -> float:
    """TabSyn's pair-wise error, in percent.

    It is half the change of Pearson's correlation for two numbers, and else the total variation of the pair's
    contingency table. A column that has gone constant counts as uncorrelated. In a wide table, a fixed random sample
    of the contingency tables stands for all of them.

    Parameters
    ----------
    real, synthetic : ndarray of shape (rows, columns)
        The two sides, with NaN for missing and codes for categories.
    categorical : sequence of bool
        Whether each column holds categories.

    Returns
    -------
    float

    Raises
    ------
    NotApplicable
        If there is too little data for it, or nothing varies.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(200, 2))
    >>> round(sm.metrics.trend_error(x, x, [False, False]), 6)
    0.0
    """
    first, second = np.triu_indices(len(categorical), 1)
    errors = np.abs(correlations(real) - np.nan_to_num(correlations(synthetic)))[first, second] / 2
    is_category = np.array(categorical, bool)
    tabled = np.flatnonzero(is_category[first] | is_category[second])
    if len(tabled):
        codes = [_compact_codes(real[:, j], synthetic[:, j], kind) for j, kind in enumerate(categorical)]
        sample = tabled[at_most(len(tabled), _TABLES_PER_COLUMN * len(categorical), np.random.default_rng(0))]
        tables = (_pair_codes(codes[first[pair]].astype(np.int64), codes[second[pair]]) for pair in sample)
        errors[tabled] = np.mean([total_variation(table[: len(real)], table[len(real) :]) for table in tables])
    return 100 * mean_of(errors, "it needs two columns that vary")


def _compact_codes(real: Floats, synthetic: Floats, is_category: bool) -> np.ndarray:
    """The binned values of both sides, one after the other, in the smallest type that holds them."""
    codes = binned(np.concatenate([real, synthetic]), real, is_category)
    return codes.astype(np.min_scalar_type(codes.max(initial=0)))
