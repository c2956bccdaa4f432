"""Whether whole numbers were given out in turn, to rows or to blocks of rows. It reads values alone, never a header."""

import numpy as np
import pandas as pd

from synthmark.io.dates import parse_digit_dates
from synthmark.kernels.checks import Floats
from synthmark.schema.keys.column_counts import ColumnCounts

# A measure has about one tie for every two values that differ by 1, so this many of those and no tie is no chance.
_FEWEST_NEIGHBOURS = 20
_MORE_THAN_GAPS_OF_TWO = 1.2  # as in a fifth or more of a count; a meter's steps have no such peak at 1
_RANKS_ANOTHER = 0.95  # a rank correlation
_YEARS = (1500, 2200)
_MOSTLY = 0.9
_MOST_VOTERS = 60  # columns
_STANDARD_ERRORS = 4
_LIKE_STRANGERS = 0.25  # of the distance between any two rows; a function of 20 sorted values steps by 0.15
_BREAKING_SHARE = 1 / 3  # of the columns; a weekday alone also changes with each day of a log


def numbers_rows(column: ColumnCounts) -> bool:
    """Whether the numbers, which never repeat, come from a count and are not the rank of another column."""
    gaps = np.diff(np.sort(column.distinct))
    ones, twos = np.count_nonzero(gaps == 1), np.count_nonzero(gaps == 2)
    if len(column.distinct) < column.rows or ones < max(_FEWEST_NEIGHBOURS, _MORE_THAN_GAPS_OF_TWO * twos):
        return False
    is_alone = all(other is column or other.role in ("time", "drop") for other in column.table)
    if is_alone or _are_dates(column):  # with only a clock beside it, it is the reading
        return False
    if (column.distinct[1:] > column.distinct[:-1]).all():  # whatever the rows were sorted by, they were then numbered
        return True
    own = _ranks(column)
    return not any(abs(_correlation(own, _ranks(other))) > _RANKS_ANOTHER for other in _measures_beside(column))


def numbers_blocks(column: ColumnCounts) -> bool:
    """Whether each number's rows stand together, and the other columns break off where it changes.

    In a table that is sorted by a measure, the last row with one value is as like the next row as any before it.
    """
    is_edge = np.diff(column.codes) != 0
    if _MOSTLY * np.count_nonzero(is_edge) >= len(column.distinct) or _are_dates(column):
        return False
    # A measure of each block, such as a school's size, stands together too. But it neither rises nor fills its range.
    if not column.is_dense and np.mean(column.distinct[1:] > column.distinct[:-1]) < _MOSTLY:
        return False
    others = [other for other in column.table if other is not column and len(other.distinct) > 1]
    votes = [vote for other in others[:_MOST_VOTERS] if (vote := _breaks_off(other, is_edge)) is not None]
    return bool(votes) and bool(np.mean(votes) >= _BREAKING_SHARE)


def _breaks_off(column: ColumnCounts, is_edge: np.ndarray) -> bool | None:
    """None for a column that rises or falls through each block, as a sort's second column would."""
    x = _ranks(column) if column.is_measured else np.where(column.codes < 0, np.nan, column.codes)
    steps, at_random = np.diff(x), x - np.random.default_rng(0).permutation(x)
    inner = steps[~is_edge & (np.abs(steps) > 0)]
    if column.is_measured and len(inner) and abs(np.sign(inner).mean()) == 1:
        return None
    if not column.is_measured:  # labels are equal or not
        steps, at_random = np.sign(steps), np.sign(at_random)
    within, across, anywhere = (np.abs(part[~np.isnan(part)]) for part in (steps[~is_edge], steps[is_edge], at_random))
    if not len(within) or not len(across):
        return None
    error = np.concatenate([within, across]).std() * np.sqrt(1 / len(within) + 1 / len(across))
    is_larger = across.mean() - within.mean() > _STANDARD_ERRORS * error
    return bool(is_larger and across.mean() > _LIKE_STRANGERS * anywhere.mean())


def _are_dates(column: ColumnCounts) -> bool:
    """Years, or numbers such as 20241231."""
    are_years = _YEARS[0] <= column.distinct.min() and column.distinct.max() <= _YEARS[1]
    return bool(are_years) or parse_digit_dates(pd.Series(column.distinct)) is not None


def _measures_beside(column: ColumnCounts) -> list[ColumnCounts]:
    """Those that are fine enough to be ranked. Another count is no measure."""
    others = [other for other in column.table if other.role == "number" and other is not column]
    return [other for other in others if not other.is_dense and len(other.distinct) > _FEWEST_NEIGHBOURS]


def _ranks(column: ColumnCounts) -> Floats:
    """By row: the share of the rows that have a smaller value, with ties counting half."""
    order = np.argsort(column.distinct)
    middles = np.empty(len(order))
    middles[order] = np.cumsum(column.counts[order]) - column.counts[order] / 2
    return np.append(middles / column.rows, np.nan)[column.codes]


def _correlation(x: Floats, y: Floats) -> float:
    is_known = ~np.isnan(x + y)
    return float(np.corrcoef(x[is_known], y[is_known])[0, 1]) if is_known.sum() > _FEWEST_NEIGHBOURS else 0.0
