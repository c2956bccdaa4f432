"""What a person can say about a database, and the TOML file that holds it."""

import tomllib
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import tomlkit

from synthmark.io.files import FilePath
from synthmark.schema.database.keys import find_table
from synthmark.schema.declaration import Declaration, write_toml

_HEADING = "A synthmark schema of a database. Change what is wrong; whatever you delete is inferred again."
_TOP_TYPES = {"subject": str, "min_subjects": int, "tables": dict}
_TABLE_TYPES = {"primary_key": list, "foreign_keys": list, "reference": bool, "rules": list, "roles": dict}
_KEY_PARTS = ("columns", "parent", "key")


@dataclass(frozen=True)
class DatabaseDeclaration:
    """Whatever is None, or lacks an entry for a table, is inferred."""

    primary_keys: Mapping[str, Any] = field(default_factory=dict)
    foreign_keys: Sequence[Sequence[Any]] | None = None
    subject: str | None = None  # a table
    min_subjects: int | None = None
    reference: dict[str, bool] = field(default_factory=dict)
    tables: dict[str, Declaration] = field(default_factory=dict)  # each table's roles and rules

    def over(self, base: "DatabaseDeclaration") -> "DatabaseDeclaration":
        """This one's word where it has one, and otherwise the base's."""
        said = {name: getattr(self, name) for name in ("foreign_keys", "subject", "min_subjects")}
        return replace(
            base,
            **{name: value for name, value in said.items() if value is not None},
            primary_keys={**base.primary_keys, **self.primary_keys},
            tables=base.tables | {n: d.over(base.tables.get(n, Declaration())) for n, d in self.tables.items()},
        )


def by_table(names: Sequence[str], roles: Mapping[Any, Any] | None, rules: Any) -> dict[str, Declaration]:
    """Roles as {table: {column: role}} or {"table.column": role}; rules as {table: [text]} or ["table: text"]."""
    found: dict[str, Declaration] = {}

    def of(table: Any, option: str) -> Declaration:
        return found.setdefault(find_table(names, table, option), Declaration())

    def parted(text: Any, mark: str, form: str) -> tuple[str, str]:
        tables = [name for name in names if str(text).casefold().startswith(name.casefold() + mark)]
        if not tables:
            raise ValueError(f"in a database, {form}; got {text!r}, and the tables are {', '.join(names)}")
        table = max(tables, key=len)
        return table, str(text)[len(table) + 1 :].strip()

    for name, role in (roles or {}).items():
        if isinstance(role, Mapping):
            of(name, "roles").roles.update(role)
        else:
            table, column = parted(name, ".", "a role is given to TABLE.COLUMN")
            of(table, "roles").roles[column] = role
    if isinstance(rules, Mapping):
        rules = [f"{table}: {text}" for table, texts in rules.items() for text in _listed(texts)]
    for text in _listed(rules or []):
        table, rule = parted(text, ":", "a rule is 'TABLE: RULE'")
        of(table, "rules").rules.append(rule)
    return found


def _listed(texts: Any) -> list[Any]:
    return [texts] if isinstance(texts, str) else list(texts)


def _texts(names: Sequence[Hashable]) -> list[str]:
    return [str(name) for name in names]


def write_database_declaration(declared: DatabaseDeclaration, path: FilePath) -> None:
    """Writes the file, with a section for each table."""
    document = tomlkit.document()
    document.add(tomlkit.comment(_HEADING))
    if declared.subject is not None:
        document.add("subject", tomlkit.item(declared.subject).comment("the table whose rows the others are about"))
    if declared.min_subjects is not None:
        document.add("min_subjects", tomlkit.item(declared.min_subjects))
    sections = tomlkit.table(is_super_table=True)
    for name, table in declared.tables.items():
        section = tomlkit.table()
        if name in declared.primary_keys:
            section.add("primary_key", _texts(declared.primary_keys[name]))
        if declared.foreign_keys is not None:
            keys = tomlkit.array().multiline(True)
            for _, columns, parent, key in (key for key in declared.foreign_keys if key[0] == name):
                keys.append(dict(zip(_KEY_PARTS, (_texts(columns), parent, _texts(key)), strict=True)))
            section.add("foreign_keys", keys)
        if name in declared.reference:
            hint = "true publishes the table as it is, but for people's details"
            section.add("reference", tomlkit.item(declared.reference[name]).comment(hint))
        if table.rules or table.lists_all_rules:
            section.add("rules", tomlkit.item(table.rules).multiline(True))
        if table.free_text:
            section.add("free_text", _texts(table.free_text))
        section.add("roles", {str(column): role for column, role in table.roles.items()})
        sections.add(name, section)
    document.add("tables", sections)
    write_toml(document, path)


def declares_a_database(path: FilePath) -> bool:
    """Whether a schema file is that of several tables."""
    return "tables" in _read(path)


def read_database_declaration(path: FilePath) -> DatabaseDeclaration:
    """Reads a database's schema file.

    Raises
    ------
    ValueError
        If it is not TOML, or has a key or a value that a database's schema cannot have.
    """
    document = _read(path)
    _require_types(document, _TOP_TYPES, str(path))
    sections = document.get("tables", {})
    foreign_keys = []
    for name, section in sections.items():
        _require_types(section, _TABLE_TYPES | {"free_text": list}, f"{path}, under {name!r},")
        for key in section.get("foreign_keys", []):
            if not isinstance(key, dict) or set(key) != set(_KEY_PARTS):
                raise ValueError(f"{path} has a foreign key of {name!r} that is not made of {', '.join(_KEY_PARTS)}")
            foreign_keys.append((name, *(key[part] for part in _KEY_PARTS)))

    def each(key: str) -> dict[str, Any]:
        return {name: section[key] for name, section in sections.items() if key in section}

    tables = {
        name: Declaration(
            **{key: section[key] for key in ("roles", "rules", "free_text") if key in section},
            lists_all_rules="rules" in section,
        )
        for name, section in sections.items()
    }
    return DatabaseDeclaration(
        each("primary_key"),
        foreign_keys if each("foreign_keys") else None,
        document.get("subject"),
        document.get("min_subjects"),
        each("reference"),
        tables,
    )


def _read(path: FilePath) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"{path} is not a schema in TOML: {error}") from None


def _require_types(section: Any, types: Mapping[str, type], where: str) -> None:
    if not isinstance(section, dict):
        raise ValueError(f"{where} has {section!r} in place of a section")
    for key, value in section.items():
        if key not in types:
            raise ValueError(f"{where} has the key {key!r}; a database's schema has {', '.join(types)} there")
        if type(value) is not types[key]:
            raise ValueError(f"{where} has {key} = {value!r}, which is not of the right type")
