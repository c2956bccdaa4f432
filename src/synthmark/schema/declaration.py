"""What a person can say about their data, and the TOML file that holds it."""

import tomllib
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import tomlkit

from synthmark.io.files import FilePath, write_text

_HEADING = "A synthmark schema. Change what is wrong; whatever you delete is inferred again. `false` means none."
_HINTS = {
    "kind": '"table" or "series"',
    "time": "the series' clock",
    "entity": "the columns that tell several series apart",
    "subject": "whose rows these are",
    "min_subjects": "a label or exact number is released only if so many subjects share it",
    "free_text": "these keep only their stock answers",
}
_TYPES = {"kind": str, "min_subjects": int, "roles": dict, "rules": list, "free_text": list}


@dataclass(frozen=True)
class Declaration:
    """None leaves a thing to be inferred. For `time`, `entity` and `subject`, False says that there is none."""

    kind: str = "auto"
    time: Any = None
    entity: Any = None
    subject: Any = None
    roles: dict[Hashable, Any] = field(default_factory=dict)
    rules: list[str] = field(default_factory=list)
    min_subjects: int | None = None
    free_text: list[Hashable] = field(default_factory=list)
    saved_rules: list[str] = field(default_factory=list)  # from a schema, which other rows may have made
    lists_all_rules: bool = False  # so that one which a person took out is not found again

    def over(self, base: "Declaration") -> "Declaration":
        """This one's word where it has one, and otherwise the base's. Roles and rules add up."""
        if self.kind not in ("auto", base.kind):  # the base's clock and entities belong to the other kind
            base = replace(base, kind=self.kind, time=None, entity=None)
        elif base.kind == "table" and self.kind == "auto" and (self.time is not None or self.entity):
            base = replace(base, kind="series")
        said = {name: getattr(self, name) for name in ("time", "entity", "subject", "min_subjects")}
        return replace(
            base,
            **{name: value for name, value in said.items() if value is not None},
            roles=base.roles | self.roles,
            rules=self.rules,
            saved_rules=base.saved_rules + base.rules,
            free_text=[name for name in base.free_text if name not in self.roles],
        )


def write_declaration(declaration: Declaration, path: FilePath, notes: Mapping[Hashable, str]) -> None:
    """Writes the file, with a comment from `notes` beside each column's role."""
    document = tomlkit.document()
    document.add(tomlkit.comment(_HEADING))
    for key, hint in _HINTS.items():
        value = getattr(declaration, key)
        if value is not None and value != []:
            item = tomlkit.item(value if key == "min_subjects" else _as_text(value))
            document.add(key, item.comment(hint))
        elif key == "subject":
            document.add(tomlkit.comment('subject = "COLUMN" says whose rows these are. Without it, each row counts.'))
    if declaration.rules or declaration.lists_all_rules:
        document.add("rules", tomlkit.item(declaration.rules).multiline(True))
    roles = tomlkit.table()
    roles.comment("number, time, category, identifier or drop")
    for name, role in declaration.roles.items():
        item = tomlkit.item(role)
        roles.add(str(name), item.comment(notes[name]) if notes.get(name) else item)
    document.add("roles", roles)
    write_toml(document, path)


def write_toml(document: tomlkit.TOMLDocument, path: FilePath) -> None:
    """Writes a schema of either kind, under a name by which `synthmark.load` knows it."""
    if Path(path).suffix.lower() != ".toml":
        raise ValueError(f"a schema is saved under a name that ends in .toml; got {path}")
    write_text(tomlkit.dumps(document), path)


def _as_text(names: Any) -> Any:
    """Columns are found again by the text of their names."""
    if isinstance(names, list):
        return [str(name) for name in names]
    return names if names is False else str(names)


def read_declaration(path: FilePath) -> Declaration:
    """Reads a schema file.

    Raises
    ------
    ValueError
        If it is not TOML, or has a key or a value that a schema cannot have.
    """
    try:
        document = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"{path} is not a schema in TOML: {error}") from None
    known = [entry.name for entry in fields(Declaration) if entry.name not in ("saved_rules", "lists_all_rules")]
    for key, value in document.items():
        if key not in known:
            raise ValueError(f"{path} has the key {key!r}; a schema has {', '.join(known)}")
        is_names = key not in _TYPES and (value is False or isinstance(value, str | list))
        if not (is_names or type(value) is _TYPES.get(key)):
            raise ValueError(f"{path} has {key} = {value!r}, which is not {_HINTS.get(key, 'of the right type')}")
    if not all(isinstance(text, str) for text in [*document.get("rules", []), *document.get("roles", {}).values()]):
        raise ValueError(f"{path} has a rule or a role that is not text in quotes; a name with a dot needs them too")
    return Declaration(**document, lists_all_rules="rules" in document)
