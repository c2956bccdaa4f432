"""Splits a database by its subjects: each goes to one side, with all the rows that descend from it."""

import numpy as np

from synthmark.schema import splits
from synthmark.schema.database.inference import Database
from synthmark.schema.database.keys import Tables, nullable


def split_by_subject(database: Database, share: float, rng: np.random.Generator) -> tuple[Tables, Tables]:
    """The tables to fit on, and those of a random `share` of the subjects."""
    subject = database.schema.subject
    if subject is None or subject not in database.data:
        raise ValueError("the database has no table of subjects to set some aside; name one with subject= (--subject)")
    is_held = splits.hold_out(database.data[subject].subjects, share, rng)
    if is_held.all():
        raise ValueError("the data has too few subjects to set some aside")
    return parted(database, is_held, rng)


def parted(database: Database, is_held: np.ndarray, rng: np.random.Generator) -> tuple[Tables, Tables]:
    """The side without the marked rows of the subject table, and the side with them.

    A table that does not descend from the subjects is whole on both. A row that links the sides is on neither.
    """
    frames, lineage = database.frames, database.lineage
    is_on = {str(database.schema.subject): np.array([~is_held, is_held])}  # by table: (sides, rows)
    for name in database.schema.tables:
        keys = [key for key in lineage.parents[name] if key.parent in is_on]
        if keys:
            rows = np.array([lineage.rows_of(key) for key in keys])
            agrees = [
                np.c_[is_on[key.parent], [True, True]][:, np.maximum(r, -1)] for key, r in zip(keys, rows, strict=True)
            ]
            by_lot = rng.random(rows.shape[1]) < is_held.mean()  # for rows that have no such parent
            is_on[name] = np.where((rows < 0).all(axis=0), [~by_lot, by_lot], np.all(agrees, axis=0))

    def side(number: int) -> Tables:
        tables = dict(frames)
        for name, marks in is_on.items():
            frame = frames[name].copy()
            for link in database.schema.tables[name].hierarchies:
                rows = lineage.rows_of(link.key)
                is_cut = (rows >= 0) & ~marks[number][np.maximum(rows, 0)]
                for column in set(link.key.columns) - set(link.key.key):
                    frame[column] = nullable(frame[column]).mask(is_cut)
            tables[name] = frame[marks[number]].reset_index(drop=True)
        return tables

    return side(0), side(1)
