"""One self-contained HTML page."""

from collections.abc import Iterable, Mapping

from jinja2 import Environment, PackageLoader

from synthmark.report.drawing import data_uri, house_style
from synthmark.report.page import Record, Section, verdict_lines


def render(record: Record, sections: Iterable[Section], verdicts: Mapping[str, str]) -> str:
    """The sections are drawn here, in the house style, so they should come from a generator."""
    loader = PackageLoader(__package__, ".")
    environment = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    with house_style():
        template = environment.get_template("page.html")
        return template.render(
            record=record, lines=verdict_lines(record), verdicts=verdicts, sections=list(sections), data_uri=data_uri
        )
