"""Finds the rules that real rows keep.

Each module proposes rules of one kind from a fixed number of rows, and `Search.accept` checks them on all rows. So the
cost is linear in rows. Rules that say more come first, and what they imply is not proposed again.
"""

from collections.abc import Hashable, Sequence

import numpy as np

from synthmark.runtime.deadline import Deadline
from synthmark.runtime.threads import single_threaded_blas
from synthmark.schema.keys.subjects import Subjects
from synthmark.schema.rules.rows import Rows
from synthmark.schema.rules.rule import Rule
from synthmark.schema.rules.search import (
    bounds,
    conditionals,
    counts,
    dates,
    dependencies,
    exclusions,
    formulas,
    grids,
    shares,
    summaries,
)
from synthmark.schema.rules.search.evidence import Search

_FEWEST_ROWS = 10
_FINDERS = (
    conditionals.find_flags,
    dates.find_date_formulas,
    counts.find_parts_of_a_count,
    shares.find_shares,
    formulas.find_formulas,
    summaries.find_summaries,
    dependencies.find_calendar_labels,
    conditionals.find_thresholds,
    dependencies.find_single_keys,
    conditionals.find_causes,
    dependencies.find_pairs_of_keys,
    bounds.find_bounds,
    exclusions.find_exclusions,
    grids.find_grids,
)
_PARTS_OF_TIME_LEFT = 2  # a finder may take one, so that a costly kind leaves time for the cheap ones after it


def find_rules(
    rows: Rows,
    subjects: Subjects,
    min_subjects: int,
    clock: Hashable,
    is_series: bool,
    declared: Sequence[Rule],
    deadline: Deadline | None = None,
) -> list[Rule]:
    """The rules beside the declared ones, as far as the deadline allows. Each is checked in full."""
    deadline = deadline or Deadline()
    if len(rows) < _FEWEST_ROWS:
        return []
    search = Search(rows, subjects, min_subjects, clock, is_series, declared)
    if not search.names:
        return []
    with single_threaded_blas(), np.errstate(all="ignore"):
        grids.find_digits(search)  # too cheap to leave out
        for find in _FINDERS:
            if deadline.expired:
                break
            search.deadline = deadline.share(_PARTS_OF_TIME_LEFT)
            find(search)
    return search.rules[len(declared) :]
