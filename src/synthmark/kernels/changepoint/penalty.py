"""The default penalty: a multiple of log n, in units of the noise.

The first estimate of the noise is robust to changes: the median size of the steps between neighbours. But real noise
wanders, and that estimate then finds a change in every bend. So the residuals of each partition give the noise's
long-run variance, which allows for their autocorrelation, and the search is repeated while that raises the penalty.
"""

import math

import numpy as np

from synthmark.kernels.changepoint.costs import VARIANCE_FLOOR, Cost, KernelCost, MomentCost, make_cost
from synthmark.kernels.checks import Floats
from synthmark.kernels.scaling import in_units, safe_unit

_POSITION_WEIGHT = 2  # log n for each changed parameter, and twice for the position: the modified BIC's 3 for a mean
_MEDIAN_TO_DEVIATION = 1.4826  # for the absolute values of normal noise
_NOISE_SAMPLE = 20_000  # steps; enough for their median to within 1%
_LEAST_NOISE = 1e-9  # of a column's range, so that a signal without noise is not split by rounding
_SETTLED = 1.1  # a penalty that grows by less than this factor has settled
_MOST_ROUNDS = 20
_MOST_CORRELATION = 0.99


def partition_by_noise(name: str, values: Floats, times: np.ndarray | None, min_size: int) -> list[int]:
    """The exact partition under the default penalty."""
    is_varying = values.max(axis=0) > values.min(axis=0)
    if name != "poisson" and is_varying.any():
        values = values if is_varying.all() else np.ascontiguousarray(values[:, is_varying])
        values = in_units(values, safe_unit(values))
        values = (values - values[0]) / _noise(values, 2 if name == "linear" else 1)
    cost = make_cost(name, values, times)
    n, columns = len(values), int(is_varying.sum())
    if columns == 0:
        return [n]
    if isinstance(cost, MomentCost) and name == "normal":
        cost.floor = _variance_floor(values)

    parameters = {"linear": 2 * columns, "normal": columns * (columns + 3) // 2, "rbf": 1}.get(name, columns)
    plain_penalty = (parameters + _POSITION_WEIGHT) * math.log(n)
    dispersion = _kernel_scatter(cost, np.diff(values, axis=0)) if isinstance(cost, KernelCost) else 1.0
    for _ in range(_MOST_ROUNDS):
        ends = cost.partition(plain_penalty * dispersion, min_size)
        if len(ends) == 1:
            break
        seen = _long_run_dispersion(name, cost, np.array(ends))
        if seen < _SETTLED * dispersion:
            break
        dispersion = seen
    return ends


def _noise(values: Floats, order: int) -> Floats:
    """Each column's standard deviation, from its differences of this order, of which changes touch few."""
    steps = np.diff(values, min(order, len(values) - 1), axis=0)
    sample = np.abs(steps[:: len(steps) // _NOISE_SAMPLE + 1])
    deviation = _MEDIAN_TO_DEVIATION * np.median(sample, axis=0) / math.sqrt(math.comb(2 * order, order))
    least = _LEAST_NOISE * np.ptp(values, axis=0)
    # Coarse values mostly repeat, and their median step is zero. The mean step is then small only if changes are few.
    deviation = np.where(deviation > least, deviation, np.sqrt(np.mean(steps**2, axis=0) / math.comb(2 * order, order)))
    return np.maximum(deviation, least)


def _variance_floor(values: Floats) -> float:
    """The variance of rounding to the values' grid. Without it, a few equal values would pass for a calm spell."""
    steps = np.abs(np.diff(values[:_NOISE_SAMPLE], axis=0))
    grids = np.where(steps > 0, steps, np.inf).min(axis=0)
    return max(float(np.max(grids[np.isfinite(grids)], initial=0)) ** 2 / 12, VARIANCE_FLOOR)


def _kernel_scatter(cost: KernelCost, steps: Floats) -> float:
    """One point's variance in the kernel's feature space, from steps between points of one distribution."""
    return float(np.mean(-np.expm1(-cost.gamma * np.sum(steps**2, axis=1))))


def _long_run_dispersion(name: str, cost: Cost, ends: np.ndarray) -> float:
    """The residuals' long-run variance as an AR(1) process, in the units where the first estimate is 1."""
    starts = np.r_[0, ends[:-1]]
    sizes = ends - starts

    def segment_means(columns: Floats) -> Floats:
        return np.repeat(np.add.reduceat(columns, starts) / sizes[:, None], sizes, axis=0)

    means = segment_means(cost.values)
    residuals = cost.values - means
    if name == "linear":
        residuals, time = residuals[:, :-1], residuals[:, -1:]
        residuals = residuals - time * segment_means(residuals * time) / np.maximum(segment_means(time**2), 1e-300)
    elif name == "poisson":
        residuals /= np.sqrt(np.maximum(means, 1e-300))
    elif name == "normal":
        residuals /= np.sqrt(segment_means(residuals**2) + VARIANCE_FLOOR)

    squares = np.maximum(np.einsum("ij,ij->j", residuals, residuals), 1e-300)
    correlation = np.einsum("ij,ij->j", residuals[1:], residuals[:-1]) / squares
    # Fitting a mean to m points lowers their correlation by about (1 + 3 r) / m (Kendall, 1954). A slope and a
    # chosen position are counted as one more mean each.
    fitted_share = (2 + (name == "linear")) * len(ends) / len(residuals)
    correlation = np.clip(correlation + (1 + 3 * correlation) * fitted_share, 0, _MOST_CORRELATION)
    inflation = (1 + correlation) / (1 - correlation)
    if isinstance(cost, KernelCost):
        return _kernel_scatter(cost, math.sqrt(2) * residuals) * float(inflation.mean())
    return float(np.mean(inflation * squares / len(residuals)))
