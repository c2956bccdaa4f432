"""A database's schema: its keys, and for each table an ordinary schema of the columns that are its own."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

from synthmark.io.files import FilePath
from synthmark.io.model_file import stored
from synthmark.schema import summary
from synthmark.schema.columns import Role
from synthmark.schema.database.declaration import DatabaseDeclaration, write_database_declaration
from synthmark.schema.database.keys import ForeignKey, PrimaryKeys
from synthmark.schema.declaration import Declaration
from synthmark.schema.keys.subjects import MIN_SUBJECTS
from synthmark.schema.schema import Schema


@dataclass
class Link:
    """A foreign key, and what its real rows do."""

    key: ForeignKey
    orphans: float = 0.0  # of the rows without a parent, the share that name one all the same
    copies: list[list[Hashable]] = field(default_factory=list)  # [column, parent's column] that are always equal
    loops: bool = False  # in a self-reference, whether the top rows name themselves
    levels: list[int] = field(default_factory=list)  # in a self-reference, the rows at each depth

    @property
    def column(self) -> str:
        """Among the modelled columns, the one for a reference table's row, or for the depth in a hierarchy."""
        return f"({'+'.join(map(str, self.key.columns))} in {self.key.parent})"

    @property
    def referrers(self) -> str:
        """The modelled column for how many rows of its own table refer to a row."""
        return f"(referred to by {'+'.join(map(str, self.key.columns))})"


@dataclass
class TableSchema:
    """One table of a database."""

    name: str
    rows: int
    dtypes: dict[Hashable, str]  # of every column that is written, in order
    primary_key: list[Hashable]
    is_reference: bool = False
    parents: list[Link] = field(default_factory=list)  # to tables that are drawn, the owner first
    lookups: list[Link] = field(default_factory=list)  # to reference tables
    hierarchies: list[Link] = field(default_factory=list)  # to itself
    unique: list[list[Hashable]] = field(default_factory=list)  # its keys, and what else no two real rows share
    counted_by: list[str] = field(default_factory=list)  # the tables whose rows are its subjects
    schema: Schema | None = None  # of the other columns, and those that stand for links; None if there are no rows

    @property
    def links(self) -> list[Link]:
        return self.parents + self.lookups + self.hierarchies

    @property
    def roles(self) -> dict[Hashable, Role]:
        """Of its own columns."""
        roles = self.schema.roles if self.schema else {}
        return {name: role for name, role in roles.items() if name in self.dtypes or role == "drop"}

    def __str__(self) -> str:
        kept = ", reference data that is kept as it is" if self.is_reference else ""
        counted = f", counted by {summary.listed(self.counted_by)}" if self.counted_by else ""
        lines = [f"{self.name}: {self.rows:,} rows{kept}{counted}"]
        lines += [f"  primary key: {summary.listed(self.primary_key) or 'none'}"]
        lines += [f"  foreign key: {link.key}" + " (with orphans)" * (link.orphans > 0) for link in self.links]
        lines += [f"  unique together: {summary.listed(names)}" for names in self.unique if names != self.primary_key]
        lines += [f"  {own} is {link.key.parent}.{theirs}" for link in self.links for own, theirs in link.copies]
        if self.schema:
            width = max((len(str(name)) for name in self.roles), default=0)
            own = [column for column in self.schema.columns if column.name in self.roles]
            lines += [f"  {c.name!s:{width}}  {c.role:10}  {summary.describe_column(c)}".rstrip() for c in own]
            lines += [f"  rule: {rule}" for rule in self.schema.rules if not self.is_reference]
            lines += [f"  by {rule.key[0]}: {rule}" for rule in self.schema.recurrences + self.schema.aggregates]
        return "\n".join(lines)

    def to_state(self) -> dict[str, Any]:
        """Without `schema`, which is stored with the table's model."""
        links = {
            kind: [
                {"key": list(link.key), **stored(link, "orphans copies loops levels")} for link in getattr(self, kind)
            ]
            for kind in ("parents", "lookups", "hierarchies")
        }
        plain = stored(self, "name rows primary_key is_reference unique counted_by")
        return plain | links | {"dtypes": [list(pair) for pair in self.dtypes.items()]}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "TableSchema":
        parts: dict[str, Any] = {
            kind: [Link(**(link | {"key": ForeignKey(*link["key"])})) for link in state[kind]]
            for kind in ("parents", "lookups", "hierarchies")
        }
        parts["dtypes"] = dict(state["dtypes"])
        return cls(**(state | parts))


@dataclass(repr=False)
class DatabaseSchema:
    """What is known about a database. `synthmark.inspect` makes one from `{name: DataFrame}`.

    Attributes
    ----------
    kind : str
        "database".
    primary_keys : dict
        By table, a list of columns.
    foreign_keys : list of (child, columns, parent, key)
    reference : list of str
        The tables of things that are kept as they are.
    subject : str or None
        The table whose rows the others are chiefly about. A holdout is made of its rows, with their descendants.
    roles : dict
        By table and column. Foreign keys have no role.
    min_subjects : int
    """

    tables: dict[str, TableSchema]  # parents first
    names: list[str]  # in the user's order
    subject: str | None
    min_subjects: int
    declared: DatabaseDeclaration | None = None  # of a schema that was read from a file, and has met no rows
    kind = "database"

    @classmethod
    def from_declaration(cls, declared: DatabaseDeclaration) -> "DatabaseSchema":
        """A schema that has met no rows."""
        return cls({}, list(declared.tables), declared.subject, declared.min_subjects or MIN_SUBJECTS, declared)

    @property
    def primary_keys(self) -> PrimaryKeys:
        return {name: list(key) for name, key in self.declaration().primary_keys.items() if key}

    @property
    def foreign_keys(self) -> list[ForeignKey]:
        return [ForeignKey(*key) for key in self.declaration().foreign_keys or []]

    @property
    def reference(self) -> list[str]:
        return [name for name, is_kept in self.declaration().reference.items() if is_kept]

    @property
    def roles(self) -> dict[str, dict[Hashable, Role]]:
        return {name: table.roles for name, table in self.declaration().tables.items()}

    @property
    def withheld(self) -> str:
        """A line for each table that has something kept out of the output."""
        lines = []
        for name, table in self.tables.items():
            if table.schema:
                own = [column for column in table.schema.columns if column.name in table.roles]
                keys = replace(table.schema.subject_keys, main=[list(table.counted_by)] if table.counted_by else [])
                lines.append((name, summary.describe_withheld(own, keys, table.schema.min_subjects)))
        return "\n".join(f"{name}: {line}" for name, line in lines if line)

    def declaration(self) -> DatabaseDeclaration:
        """What a person would have to say to get this schema."""
        if self.declared is not None:
            return self.declared
        tables = [self.tables[name] for name in self.names]
        return DatabaseDeclaration(
            {table.name: table.primary_key for table in tables},
            [link.key for table in tables for link in table.links],
            self.subject,
            self.min_subjects,
            {table.name: table.is_reference for table in tables},
            {table.name: _own_declaration(table) for table in tables},
        )

    def save(self, path: FilePath) -> None:
        """Writes the schema as TOML, for a person to edit. It holds no label, and no value of any one subject.

        Parameters
        ----------
        path : path
            A name that ends in .toml, by which `synthmark.load` knows it.

        Raises
        ------
        ValueError
            If the name has another ending.
        """
        write_database_declaration(self.declaration(), path)

    def __repr__(self) -> str:
        about = f", about the rows of {self.subject!r}" if self.subject else ""
        heading = f"Read as a database of {len(self.names)} tables{about}."
        return "\n\n".join([heading, *map(str, self.tables.values()), self.withheld]).rstrip()

    def to_state(self) -> dict[str, Any]:
        return stored(self, "names subject min_subjects") | {"tables": [t.to_state() for t in self.tables.values()]}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "DatabaseSchema":
        tables = {table["name"]: TableSchema.from_state(table) for table in state["tables"]}
        return cls(tables, state["names"], state["subject"], state["min_subjects"])


def _own_declaration(table: TableSchema) -> Declaration:
    """A reference table lists no role, so that its columns are judged afresh if it stops being one."""
    if table.schema is None or table.is_reference:
        return Declaration(roles={name: role for name, role in table.roles.items() if role in ("drop", "identifier")})
    whole = table.schema.declaration()
    return Declaration(roles=table.roles, rules=whole.rules, free_text=whole.free_text, lists_all_rules=True)
