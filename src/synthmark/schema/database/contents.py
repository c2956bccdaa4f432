"""What a table's rows are: people, things that are kept as reference data, or neither."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace

import pandas as pd

from synthmark.schema.columns import Column, describe
from synthmark.schema.database.key_detection import singular
from synthmark.schema.database.keys import ForeignKey, Tables
from synthmark.schema.keys import personal
from synthmark.schema.keys.column_counts import ColumnCounts
from synthmark.schema.keys.identifiers import MANY, is_person_word, is_thing_word, names_people
from synthmark.schema.keys.subjects import MIN_SUBJECTS

MOST_REFERENCE_ROWS = 200
_REFERRERS_EACH = 3  # on average; a table that fewer rows refer to is as detailed as they are
_OWN_LABELS = 0.75  # of the rows have a label to themselves, if the column names them

# Beside the words that tell a column of people or of things.
_PEOPLE_TABLE = re.compile(r"\b(staff|personnel|author|teacher|applicant|candidate|child|children|resident|worker)\b")
_THING_TABLE = re.compile(
    r"\b(store|shop|branch|warehouse|airline|carrier|currency|status|course|plan|channel|tag|unit|site|clinic"
    r"|hospital|school|franchise|league|service|drug|test)$"
)
_PERSONAL_TRAIT = re.compile(r"\b(sex|gender|age|birth|birthday|birthdate|dob|born|salary|income|ethnicity|marital)\b")


class Contents:
    """The evidence on one table. `links` are the columns that refer to other rows, and so say nothing of these."""

    def __init__(self, name: str, frame: pd.DataFrame, key: Sequence[Hashable], links: Sequence[Hashable]) -> None:
        own = frame.drop(columns=list(set(links)))
        self.rows, self._key, self._word = len(frame), key, singular(name)
        self._columns: list[ColumnCounts] = []
        if not own.empty:
            self._columns = ColumnCounts.of_columns(own, [_described(own[column]) for column in own.columns])
        last_word = self._word.rpartition(" ")[2]  # "customer_type" holds types
        self._is_named_for_people = is_person_word(self._word) or _PEOPLE_TABLE.search(last_word) is not None
        self._is_named_for_things = is_thing_word(last_word) or _THING_TABLE.search(last_word) is not None
        self._personal = [column for column in self._columns if self._is_personal(column)]

    @property
    def personal_columns(self) -> list[Hashable]:
        return [column.name for column in self._personal]

    @property
    def are_people(self) -> bool:
        if self._is_named_for_people or any(is_person_word(c.header) for c in self._columns if [c.name] == self._key):
            return True
        return not self._is_named_for_things and any(self._names_rows(column) for column in self._personal)

    @property
    def are_things(self) -> bool:
        """It takes evidence, since a table that is wrongly taken for one of things is published as it is."""
        if self.are_people or any(column.name in self._key for column in self._personal):
            return False
        if self._is_named_for_things:
            return True
        if self._personal or any(_PERSONAL_TRAIT.search(column.header) for column in self._columns):
            return False
        if self.rows < MIN_SUBJECTS:
            return True
        # A list of codes: each row has a label, and no date or measure describes it.
        described = [column for column in self._columns if column.name not in self._key]
        has_labels = any(column.texts and self._names_rows(column) for column in described)
        return has_labels and not any(column.is_measured for column in described)

    def _names_rows(self, column: ColumnCounts) -> bool:
        return len(column.distinct) >= _OWN_LABELS * self.rows

    def _is_personal(self, column: ColumnCounts) -> bool:
        if self._is_named_for_things and column.header == "name":  # a product's name looks like a person's
            column = replace(column, name=f"{self._word} name")
        return names_people(column) or any(personal.is_contact(text) for text in column.texts)


def _described(values: pd.Series) -> Column:
    try:
        return describe(values)
    except ValueError:  # the table's own schema reports it, unless the user gives the column a role
        return describe(values, "drop")


def find_reference_tables(
    tables: Tables, contents: dict[str, Contents], keys: Sequence[ForeignKey], order: Sequence[str]
) -> list[str]:
    """Small tables of things that many rows refer to, and that themselves refer only to such tables."""
    referrers = dict.fromkeys(tables, 0)
    for name in reversed(order):
        children = [key.child for key in keys if key.parent == name != key.child]
        referrers[name] = max((max(len(tables[child]), referrers[child]) for child in children), default=0)
    found: list[str] = []
    for name in order:
        rows = len(tables[name])
        is_common = 0 < rows <= MOST_REFERENCE_ROWS and referrers[name] >= max(MANY, _REFERRERS_EACH * rows)
        parents = {key.parent for key in keys if key.child == name != key.parent}
        if is_common and parents.issubset(found) and contents[name].are_things:
            found.append(name)
    return found
