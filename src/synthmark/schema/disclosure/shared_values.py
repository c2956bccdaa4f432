"""What a schema may say of a column: the labels, and the ends of the range, that enough subjects share."""

import numpy as np
import pandas as pd
from pandas.api import types

from synthmark.io.limits import MAX_CATEGORIES
from synthmark.kernels.checks import Floats
from synthmark.schema.clock import DAY
from synthmark.schema.columns import STAND_IN_PREFIX, Column, first_stand_in
from synthmark.schema.keys import personal
from synthmark.schema.keys.subjects import Subjects

# In free text, an answer is stock only if it is far commoner than one person's rows would make it.
_STOCK_ROWS, _STOCK_SHARE = 10, 0.002
_WEEK = 7 * DAY


def keep_common_labels(column: Column, values: pd.Series, subjects: Subjects, min_subjects: int) -> None:
    """Fills in a category's labels. Those that too few subjects share are pooled, and only their counts are kept."""
    codes, labels = pd.factorize(values)
    if len(labels) > MAX_CATEGORIES and not column.free_text:
        raise ValueError(
            f"column {column.name!r} has {len(labels):,} categories, past the limit of {MAX_CATEGORIES:,}; "
            "give it the role identifier (--role COL=identifier)"
        )
    rows = np.bincount(codes[codes >= 0], minlength=len(labels))
    is_kept = subjects.count(np.where(codes < 0, np.nan, codes))[2] >= min_subjects
    if column.free_text:
        is_kept &= rows >= max(_STOCK_ROWS, _STOCK_SHARE * rows.sum())
    is_truth = types.infer_dtype(np.asarray(labels, object)) == "boolean"
    if is_truth and not is_kept.any():  # there is no third truth value to stand in for them
        is_kept[:] = True
    order = np.arange(len(labels))
    if min_subjects > 1:
        # In order of appearance, the first labels of all columns would spell out the first row.
        order = np.lexsort((pd.util.hash_array(np.asarray(labels, object)), -rows))
        for code in np.flatnonzero(is_kept):
            is_kept[code] = not (isinstance(labels[code], str) and personal.is_contact(labels[code]))
    column.categories = labels[order[is_kept[order]]].tolist()
    sizes, how_many = np.unique(rows[~is_kept], return_counts=True)
    column.rare_counts = np.column_stack([sizes, how_many]).tolist()
    column.decimals = 0
    column.high = float(max(len(column.categories) + bool(column.rare_counts) - 1, 0))
    if isinstance(values.dtype, pd.CategoricalDtype):
        column.ordered = bool(values.dtype.ordered)
        column.levels = _kept_levels(values.dtype, set(column.categories), set(labels), min_subjects)
    if column.rare_counts and not is_truth:
        _plan_stand_ins(column, np.asarray(labels, object))


def _kept_levels(dtype: pd.CategoricalDtype, kept: set, seen: set, min_subjects: int) -> list:
    """A level that no row has may be someone who was filtered out, unless it is a step on an ordered scale."""
    keeps_unseen = dtype.ordered or min_subjects == 1
    return [level for level in dtype.categories.tolist() if level in kept or (keeps_unseen and level not in seen)]


def _plan_stand_ins(column: Column, labels: np.ndarray) -> None:
    """Chooses stand-ins that no real label equals, and a dtype that can hold them."""
    content = types.infer_dtype(labels)
    if content in ("integer", "floating", "mixed-integer-float"):
        column.origin = first_stand_in(max(labels))
        if column.levels is None and "64" not in column.dtype and column.dtype != "object":
            column.dtype = "Int64" if content == "integer" else "float64"
        return
    if content != "string" and column.levels is None:
        column.dtype = "object"
    if any(str(label).startswith(STAND_IN_PREFIX) for label in column.categories):  # the input is synthetic itself
        column.text_offset = first_stand_in(len(labels))


def keep_common_range(column: Column, x: Floats, subjects: Subjects, min_subjects: int) -> None:
    """Draws a number's or a time's ends in, to where enough subjects reach them."""
    if min_subjects == 1 or np.isnan(x).all():
        return
    ends = common_ends(x, subjects, min_subjects, column)
    if ends is None and column.missing:
        column.missing, ends = 1.0, (0.0, 0.0)
        column.origin = 0
    elif ends is None:
        # Too few subjects for any range, so the column is one value: the mean of those in the middle.
        distinct = np.unique(x)
        outer = max((len(distinct) - min_subjects) // 2, 0)
        middle = float(column.snap(distinct[outer : len(distinct) - outer].mean(keepdims=True))[0])
        ends = (middle, middle)
    column.low, column.high = ends
    if column.role == "time":  # times count from their low end, which was the earliest real one
        column.origin += round(column.low * 1e9 / column.tick) * column.tick
        column.low, column.high = 0.0, column.high - column.low


def common_ends(
    x: Floats, subjects: Subjects, min_subjects: int, column: Column | None = None
) -> tuple[float, float] | None:
    """A range whose each end `min_subjects` subjects reach or pass, and that is none of their own values.

    Returns None where there are too few subjects for one. The ends lie on the `column`'s grid.
    """
    low = -_high_end(-x, subjects, min_subjects, column)
    high = _high_end(x, subjects, min_subjects, column)
    return (low + 0.0, high) if low <= high else None


def _high_end(x: Floats, subjects: Subjects, min_subjects: int, column: Column | None) -> float:
    reached = subjects.reached_by(x, min_subjects)
    if np.isnan(reached) or subjects.count(np.where(x == reached, x, np.nan))[2][0] >= min_subjects:
        return reached
    below = x[x < reached]
    if not len(below):
        return np.nan
    inner = float(below.max())
    gap = reached - inner
    if column is None:
        return inner + gap / 2
    if column.role == "time":
        # Whole weeks or days keep a weekday and a time of day that real rows have.
        unit = next((unit for unit in (_WEEK, DAY) if column.tick / 1e9 <= unit <= gap / 2), column.tick / 1e9)
        middle = reached - round(gap / 2 / unit) * unit
    else:
        middle = float(column.snap(np.array([inner + gap / 2]))[0])
    return middle if inner < middle < reached else inner
