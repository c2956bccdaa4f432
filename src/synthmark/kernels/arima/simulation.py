"""Gaussian ARIMA paths."""

import threading

import numpy as np
from numpy.typing import ArrayLike

from synthmark.kernels import checks
from synthmark.kernels._ext.simulate import BLOCK, Process
from synthmark.kernels.checks import Floats
from synthmark.runtime.seeds import RandomState, seed_from
from synthmark.runtime.threads import get_threads, parallel_map, spans


def simulate_arima(
    n: int,
    *,
    ar: ArrayLike = (),
    ma: ArrayLike = (),
    d: int = 0,
    sigma: float = 1.0,
    paths: int | None = None,
    random_state: RandomState = None,
) -> Floats:
    """Draws (1 - Σ ar[i] Bⁱ⁺¹)(1 - B)ᵈ y = (1 + Σ ma[i] Bⁱ⁺¹) ε, with normal ε.

    Parameters
    ----------
    n : int
    ar, ma : array_like
        The ARMA part is stationary from the first point.
    d : int
        How many running sums follow, each from zero.
    sigma : float
        ε's standard deviation.
    paths : int, optional
    random_state : int or Generator, optional
        A seed gives the same numbers on any number of threads.

    Returns
    -------
    ndarray of shape (n,) or (paths, n)

    Raises
    ------
    ValueError
        If `ar` is not stationary, or an argument is out of range.

    Examples
    --------
    >>> k.simulate_arima(100, ar=[0.6], paths=3, random_state=0).shape
    (3, 100)
    """
    process = Process(
        _coefficients(ar, "ar"),
        _coefficients(ma, "ma"),
        checks.whole(d, "d", 0, 20),
        checks.non_negative(sigma, "sigma"),
        seed_from(random_state),
    )
    out = np.empty((1 if paths is None else checks.whole(paths, "paths", 1), checks.whole(n, "n", 1)))
    if out.size <= BLOCK // 2:
        process.fill_paths(out, 0)
    elif n <= BLOCK or len(out) >= 4 * get_threads():
        parallel_map(lambda rows: process.fill_paths(out[rows], rows.start), spans(len(out), BLOCK // 2 // n))
    else:
        for path, row in enumerate(out):
            _fill_long_path(process, row, path)
    return out[0] if paths is None else out


def filter_arima(noise: ArrayLike, *, ar: ArrayLike = (), ma: ArrayLike = (), d: int = 0) -> Floats:
    """The ARIMA path that given innovations drive from a state of zero.

    Parameters
    ----------
    noise : array_like of shape (n,) or (paths, n)
    ar, ma, d
        As for `simulate_arima`, but `ar` need not be stationary.

    Returns
    -------
    ndarray of the same shape

    Raises
    ------
    ValueError
        If the noise or the path is not finite.

    Examples
    --------
    >>> k.filter_arima([1, 0, 0], ar=[0.5])
    array([1.  , 0.5 , 0.25])
    """
    process = Process(_coefficients(ar, "ar"), _coefficients(ma, "ma"), checks.whole(d, "d", 0, 20), 1.0, 0)
    out = checks.finite_floats(noise, "noise", (1, 2)).copy()
    for row in np.atleast_2d(out):
        process.filter_noise(row, process.at_rest())
    if not np.isfinite(out).all():
        raise ValueError("noise, ar and ma drive the path past the largest float")
    return out


def _coefficients(value: ArrayLike, name: str) -> Floats:
    return checks.finite_floats(value, name, (0, 1), allow_empty=True).reshape(-1)


def _fill_long_path(process: Process, out: Floats, path: int) -> None:
    """Threads draw blocks of noise side by side. Whichever is free filters those that are next in line."""
    blocks = [out[span] for span in spans(len(out), BLOCK)]
    state = process.start(path)
    drawn: set[int] = set()
    filtering = threading.Lock()
    filtered = 0

    def filter_drawn() -> None:
        nonlocal filtered
        while filtered in drawn:
            process.filter_noise(blocks[filtered], state)
            filtered += 1

    def draw(index: int) -> None:
        process.draw_noise(blocks[index], path, index)
        drawn.add(index)
        if filtering.acquire(blocking=False):
            filter_drawn()
            filtering.release()

    parallel_map(draw, range(len(blocks)))
    filter_drawn()
