"""Writes docs/reference.md from the docstrings. Run: python docs/make_reference.py"""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import synthmark as sm
from synthmark.evaluation.comparison import Leaderboard
from synthmark.evaluation.evaluate import Evaluation
from synthmark.generators.base import Generator

PAGE = Path(__file__).with_name("reference.md")
_SECTION = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)
_ENTRY = re.compile(r"^(\S.*)\n?((?:^(?: .*)?\n)*)", re.MULTILINE)  # a line, and the indented ones under it
_LISTS = ("Parameters", "Other Parameters", "Attributes", "Returns", "Yields", "Raises")
_FOR_USERS = ("fit", "sample", "sample_windows", "save")  # a generator's other methods serve subclasses


def signature(name: str, function: Any) -> str:
    """Without annotations, which the list of parameters gives in words."""
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    return f"{name}{inspect.Signature([p.replace(annotation=p.empty) for p in parameters])}"


def markdown(docstring: str) -> Iterator[str]:
    summary, *parts = _SECTION.split(docstring)
    yield summary.strip()
    for title, body in zip(parts[::2], parts[1::2], strict=True):
        yield f"**{title}**"
        if title in _LISTS:
            entries = [(head, " ".join(text.split())) for head, text in _ENTRY.findall(body + "\n")]
            yield "\n".join(f"- `{head}`" + f": {text}" * bool(text) for head, text in entries)
        else:
            yield f"```pycon\n{body.strip()}\n```" if title == "Examples" else body.strip()


def entry(name: str, value: Any, level: int) -> Iterator[str]:
    yield f"{'#' * level} `{name}`"
    if inspect.isfunction(value) or hasattr(value, "fit"):  # other classes are results, which no user builds
        yield f"```text\n{signature(name, value)}\n```"
    yield from markdown(inspect.getdoc(value) or "")


def members(owner: type, only: tuple[str, ...] = ()) -> Iterator[str]:
    """The documented methods and properties that we wrote, without those inherited from libraries."""
    for ancestor in (a for a in owner.__mro__ if a.__module__.startswith("synthmark")):
        for name, value in vars(ancestor).items():
            is_public = name in only if only else not name.startswith("_")
            is_ours = inspect.isfunction(value) and value.__module__.startswith("synthmark")
            if is_public and (is_ours or isinstance(value, property)) and value.__doc__:
                yield from entry(f"{owner.__name__}.{name}", value, 4)


def page() -> str:
    blocks = ["# Reference", "Made from the docstrings by `python docs/make_reference.py`. `sm` is `synthmark`."]
    for namespace in (sm, sm.kernels, sm.metrics, sm.streams):
        blocks.append(f"## {namespace.__name__}")
        for name in sorted(namespace.__all__, key=str.lower):
            value = getattr(namespace, name)
            if inspect.isroutine(value) or inspect.isclass(value):
                blocks += entry(name, value, 3)
                blocks += members(value) if inspect.isclass(value) else []
    blocks.append("## What they return")
    for owner, only in ((Generator, _FOR_USERS), (Evaluation, ()), (Leaderboard, ())):
        blocks += [f"### `{owner.__name__}`", *members(owner, only)]
    return "\n\n".join(filter(None, blocks)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
