"""Finds the rules that real rows keep.

Each module proposes rules of one kind from a fixed number of rows, and `Search.accept` checks them on all rows. So the
cost is linear in rows. Rules that say more come first, and what they imply is not proposed again.
"""

from collections.abc import Hashable, Sequence

import numpy as np

from synthmark.runtime.threads import single_threaded_blas
from synthmark.schema.keys.subjects import Subjects
from synthmark.schema.rules.rows import Rows
from synthmark.schema.rules.rule import Rule
from synthmark.schema.rules.search import bounds, conditionals, dates, dependencies, formulas, grids, summaries
from synthmark.schema.rules.search.evidence import Search

_FEWEST_ROWS = 10


def find_rules(
    rows: Rows, subjects: Subjects, min_subjects: int, clock: Hashable, is_series: bool, declared: Sequence[Rule]
) -> list[Rule]:
    """The rules beside the declared ones."""
    if len(rows) < _FEWEST_ROWS:
        return []
    search = Search(rows, subjects, min_subjects, clock, is_series, declared)
    if not search.names:
        return []
    with single_threaded_blas(), np.errstate(all="ignore"):
        grids.find_digits(search)
        conditionals.find_flags(search)
        dates.find_date_formulas(search)
        formulas.find_formulas(search)
        summaries.find_summaries(search)
        dependencies.find_calendar_labels(search)
        conditionals.find_thresholds(search)
        dependencies.find_single_keys(search)
        conditionals.find_causes(search)
        dependencies.find_pairs_of_keys(search)
        bounds.find_bounds(search)
        grids.find_grids(search)
    return search.rules[len(declared) :]
