"""Argument checks. Every error is a ValueError that names the argument."""

import math
import operator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
MAX_UNITS, MAX_LAYERS = 4096, 16  # of a network


def floats(value: ArrayLike, name: str, ndims: tuple[int, ...] | None, *, allow_empty: bool = False) -> Floats:
    """A C-contiguous float64 array, which may be the caller's own: never write to it."""
    if type(value) is not np.ndarray and hasattr(value, "mask") and np.ma.is_masked(value):
        raise ValueError(f"{name} has masked values")
    try:
        array = np.asarray(value)
        if array.dtype.kind not in "fiubO":
            raise TypeError(f"its dtype is {array.dtype}")
        array = np.asarray(array, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be an array of real numbers: {error}") from None
    if ndims and array.ndim not in ndims:
        raise ValueError(f"{name} must be {' or '.join(f'{d}-D' for d in ndims)}; its shape is {array.shape}")
    if array.size == 0 and not allow_empty:
        raise ValueError(f"{name} is empty")
    return array if array.flags.aligned else array.copy()


def require_finite(array: Floats, name: str) -> None:
    is_finite = np.isfinite(array)
    if not is_finite.all():
        where = np.unravel_index(is_finite.argmin(), array.shape)
        index = ", ".join(map(str, where))
        raise ValueError(f"{name} must hold only finite numbers, but {name}[{index}] is {array[where]}")


def require_finite_or_nan(array: Floats, name: str) -> None:
    """For kernels that take NaN as a gap."""
    if np.isinf(array).any():
        require_finite(np.where(np.isnan(array), 0, array), name)


def finite_floats(value: ArrayLike, name: str, ndims: tuple[int, ...], *, allow_empty: bool = False) -> Floats:
    array = floats(value, name, ndims, allow_empty=allow_empty)
    require_finite(array, name)
    return array


def whole(value: Any, name: str, least: int = 0, most: int = 2**62) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise ValueError(f"{name} must be a whole number; got {value!r}") from None
    if number < least:
        raise ValueError(f"{name} must be at least {least}; got {number}")
    if number > most:
        raise ValueError(f"{name} must be at most {most:,}; got {number:,}")
    return number


def non_negative(value: Any, name: str) -> float:
    if not isinstance(value, int | float | np.integer | np.floating) or not 0 <= value < math.inf:
        raise ValueError(f"{name} must be a finite number, at least 0; got {value!r}")
    return float(value)


def integers(value: ArrayLike, name: str, ndims: tuple[int, ...]) -> NDArray[np.int64]:
    """A C-contiguous int64 array, which may be the caller's own."""
    is_plain = type(value) is np.ndarray and np.can_cast(value.dtype, np.int64) and value.ndim in ndims
    array = np.asarray(value) if is_plain else finite_floats(value, name, ndims, allow_empty=True)
    if not is_plain and not ((array % 1 == 0) & (np.abs(array) <= 2**53)).all():
        raise ValueError(f"{name} must hold whole numbers")
    return np.require(array, np.int64, ["C", "A"])


def counts(value: ArrayLike, name: str, ndims: tuple[int, ...]) -> NDArray[np.int64]:
    array = integers(value, name, ndims)
    if array.min(initial=0) < 0:
        raise ValueError(f"{name} must not be negative")
    return array


def widths(value: Any, name: str) -> tuple[int, ...]:
    if not isinstance(value, list | tuple) or not 0 < len(value) <= MAX_LAYERS:
        raise ValueError(f"{name} must list the widths of 1 to {MAX_LAYERS} layers, such as (256, 256); got {value!r}")
    return tuple(whole(width, name, 1, MAX_UNITS) for width in value)
