"""Fits related tables, parents first."""

from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from synthmark.generators.trees.related.rows import Rows, Shape
from synthmark.generators.trees.related.shared_parent import SharedParent
from synthmark.generators.trees.related.siblings import Training
from synthmark.generators.trees.related.table import RelatedTable
from synthmark.kernels.checks import Floats
from synthmark.schema.keys.groups import Sizes, pooled_sizes
from synthmark.schema.rules.relations import FunctionalDependency
from synthmark.schema.time_parts import TimeParts

_PARTS_FOR_SHARING = 8  # a shared parent may take one of so many parts of a table's time
_FEW_CHILDREN = 8  # with more, a total mostly tells their common level, which they need to see


class RealTable(NamedTuple):
    """Released values, with the row of each parent, or -1, in a column of `links`."""

    shape: Shape
    values: Floats
    links: np.ndarray
    lookups: Sequence[FunctionalDependency]
    min_subjects: int
    sums: Collection[Hashable] = ()  # the columns that will be computed from the table's children


def fit_tables(real: Sequence[RealTable], training: Training) -> list[RelatedTable]:
    """A model for each table. A table's parents must come before it."""
    models: list[RelatedTable] = []
    tables: list[Rows] = []
    new_rows: list[np.ndarray] = []  # for each table, where sorting put each row; its last entry keeps -1 as it is
    work = [table.values.size + table.links.size + 1 for table in real]
    for number, table in enumerate(real):
        shape, links = table.shape, table.links.copy()
        for k, parent in enumerate(shape.parents):
            links[:, k] = new_rows[parent.table][links[:, k]]
        times = TimeParts.find(table.values, shape.columns)
        order = _family_order(table, links, times, tables)
        new_rows.append(np.append(np.argsort(order), -1))

        owner = [parent.table for parent in shape.parents[:1]]
        cousins = [m.number for m in models if owner and [p.table for p in m.shape.parents[:1]] == owner]
        unowned = np.count_nonzero(links[:, 0] < 0) if owner else len(links)
        model = RelatedTable(number, shape, times, int(unowned), cousins)
        counts = {link: count[order] for link, count in _children(number, real).items()}
        model.sizes = {link: Sizes.of(count) for link, count in counts.items()}
        share = training.share(sum(work[number:]) / work[number])
        shapes = {cousin: models[cousin].shape for cousin in cousins}
        model.shared = SharedParent.fit(number, shape, links[order], shapes, tables, share.share(_PARTS_FOR_SHARING))
        tables.append(model.fit(table.values[order], links[order], counts, table.lookups, tables, share))
        # A few children that followed their own total would be too alike, and so give totals that vary too much.
        if all(sizes.mean < _FEW_CHILDREN for sizes in model.sizes.values()):
            tables[-1].own.values[:, [j for j, column in enumerate(shape.columns) if column.name in table.sums]] = 0
        models.append(model)
    return models


def _children(number: int, real: Sequence[RealTable]) -> dict[tuple[int, int], np.ndarray]:
    """By child table and its link: how many children each row has, as far as that may be released."""
    counts = {}
    for child, table in enumerate(real):
        for k, parent in enumerate(table.shape.parents):
            if parent.table == number:
                rows = table.links[:, k]
                exact = np.bincount(rows[rows >= 0], minlength=len(real[number].values))
                counts[child, k] = pooled_sizes(exact, real[number].min_subjects)
    return counts


def _family_order(table: RealTable, links: np.ndarray, times: TimeParts, tables: Sequence[Rows]) -> np.ndarray:
    """Rows by owner, with the unowned last. Siblings go by time, or by a number in a further parent's key."""
    if not table.shape.parents:
        return np.arange(len(links))
    within = [table.values[:, j] for j in times.anchors]
    for k, parent in enumerate(table.shape.parents[1:], 1):
        keys = tables[parent.table].own.columns(parent.key).rows(links[:, k])
        within += [x for x, field in zip(keys.values.T, keys.fields, strict=True) if not field.unordered]
    return np.lexsort((*within[:1], links[:, 0], links[:, 0] < 0))
