"""The options that several commands share. A group is a dataclass, with a field for each option."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import synthmark as sm

REPORT_FOLDER = Path("synthmark-report")

Time = Annotated[str | None, typer.Option(metavar="COL", help="The time column of a series.")]
Entity = Annotated[
    list[str] | None, typer.Option(metavar="COL", help="A column that tells several series apart. Repeatable.")
]
Target = Annotated[str | None, typer.Option(metavar="COL", help="A column to predict, for the utility score.")]
Seed = Annotated[int | None, typer.Option(min=0, help="The same seed gives the same result.")]
Folder = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Where report.html and results.json go.")]
TimeLimit = Annotated[float | None, typer.Option(min=0, metavar="SECONDS", help="For each fit.")]
Device = Annotated[str, typer.Option(help="Where networks run: auto, cpu or cuda.")]


class Kind(StrEnum):
    auto = "auto"
    table = "table"
    series = "series"


@dataclasses.dataclass(frozen=True)
class OptionGroup:
    """A command that has a parameter of such a type gets all of its options."""

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        fields = dataclasses.fields(self)
        return {
            field.name: value for field in fields if (value := getattr(self, field.name)) not in (field.default, [])
        }


@dataclasses.dataclass(frozen=True)
class ReadingOptions(OptionGroup):
    """How a file becomes a table. Each field is the keyword of `sm.read` with that name."""

    missing: Annotated[
        list[str] | None, typer.Option(metavar="VALUE", help="A value that means no value, such as -200. Repeatable.")
    ] = None
    dayfirst: Annotated[
        bool | None, typer.Option("--day-first/--month-first", help="For dates that could be either.")
    ] = None
    decimal: Annotated[
        str | None, typer.Option(metavar="MARK", help="The decimal mark, for numbers that could have either.")
    ] = None
    separator: Annotated[
        str | None, typer.Option(metavar="CHAR", help=r"Between the cells of a text file, such as ';' or '\t'.")
    ] = None
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="Of a workbook.")] = None
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="Of a text file, such as cp1250.")] = None

    def keywords(self) -> dict[str, Any]:
        """For `sm.read`."""
        keywords = self.given()
        if self.separator == r"\t":  # a real tab is hard to type in a shell
            keywords["separator"] = "\t"
        return keywords

    def read(self, path: Path) -> Any:
        return sm.read(path, **self.keywords())


@dataclasses.dataclass(frozen=True)
class LayoutOptions(OptionGroup):
    """What the rows and columns of the real data mean."""

    kind: Annotated[Kind, typer.Option(help="Independent rows, or rows in time order.")] = Kind.auto
    time: Time = None
    entity: Entity = None
    role: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COL=ROLE",
            help="Take a column as number, time, category or identifier, or drop it.",
        ),
    ] = None
    subject: Annotated[
        str | None,
        typer.Option(metavar="COL", help="The column, or a database's table, that says whose rows these are."),
    ] = None
    min_subjects: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="N", help="Keep a label or number only if so many subjects share it.  [default: 3]"
        ),
    ] = None
    rule: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help="A rule that rows keep, such as 'start <= end'. Repeatable."),
    ] = None
    schema: Annotated[
        Path | None, typer.Option(metavar="FILE", help="What `inspect -o` wrote. The options above overrule it.")
    ] = None

    def keywords(self) -> dict[str, Any]:
        """For `fit`, `evaluate` and `compare`."""
        keywords = {name: value for name, value in self.given().items() if name not in ("role", "rule")}
        return keywords | {"kind": self.kind.value, "roles": pairs(self.role, "--role"), "rules": self.rule}


def expand_groups(function: Callable[..., None]) -> Callable[..., None]:
    """The function with each `OptionGroup` parameter replaced by the group's fields, since Typer has no groups."""
    groups: dict[str, type[OptionGroup]] = {}
    parameters: list[inspect.Parameter] = []
    for parameter in inspect.signature(function).parameters.values():
        if isinstance(parameter.annotation, type) and issubclass(parameter.annotation, OptionGroup):
            groups[parameter.name] = parameter.annotation
            parameters.extend(inspect.signature(parameter.annotation).parameters.values())
        else:
            parameters.append(parameter)

    @functools.wraps(function)
    def expanded(**arguments: Any) -> None:
        for name, group in groups.items():
            values = {field.name: arguments.pop(field.name) for field in dataclasses.fields(group)}
            arguments[name] = group(**values)
        function(**arguments)

    # Typer reads both the signature and the annotations.
    keyword_only = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in parameters]
    expanded.__signature__ = inspect.Signature(keyword_only)  # type: ignore[attr-defined]
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return expanded


def flag(name: str) -> str:
    """An option as the user types it."""
    return "--" + name.replace("_", "-")


def pairs(texts: list[str] | None, option: str) -> dict[Any, Any]:
    """The values of a repeatable NAME=VALUE option."""
    pairs = [text.partition("=") for text in texts or []]
    if not all(sign for _, sign, _ in pairs) or len({name for name, _, _ in pairs}) < len(pairs):
        raise ValueError(f"{option} takes COL=VALUE, once for each column; got {texts}")
    return {name: value for name, _, value in pairs}
