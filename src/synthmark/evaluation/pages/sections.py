"""What the pages of `evaluate` and `compare` hold."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from synthmark.evaluation.catalogue import CATALOGUE, Group, names_in
from synthmark.evaluation.pages import tables
from synthmark.report import figures, standings
from synthmark.report.drawing import palette
from synthmark.report.page import Record, Section


class _Picture(NamedTuple):
    key: str  # in a record's `pictures`
    title: str
    draw: Callable[[Any, figures.Colours], Any]
    how: str


_PICTURES = [
    _Picture(
        "courses",
        "The whole course",
        figures.courses,
        "Means over stretches of time, in a band of one standard deviation. The thin grey line is the real one. "
        "Look for the same trend and seasons, not the same events.",
    ),
    _Picture(
        "traces",
        "Close up",
        figures.traces,
        "A stretch of the series, or some whole entities. Look for the same texture and range, not the same path.",
    ),
    _Picture(
        "entities",
        "Whole entities",
        figures.histograms,
        "Each entity counts once: by its length, and by figures of its columns. Lines should follow the shaded real "
        "data.",
    ),
    _Picture(
        "columns",
        "Columns",
        figures.histograms,
        "Each column's distribution. Lines and coloured bars should follow the grey real data.",
    ),
    _Picture(
        "associations",
        "Associations",
        figures.associations,
        "Red numbers rise together, and blue ones oppose (Pearson's r). For a category, red is only the link's "
        "strength (Cramér's V, or the correlation ratio). A paler panel than the real one has lost links.",
    ),
    _Picture(  # which older results hold in place of the associations
        "correlations",
        "Correlations",
        figures.associations,
        "Red pairs rise together, and blue ones oppose. A paler panel than the real one has lost links.",
    ),
    _Picture(
        "spectra",
        "Spectra",
        figures.spectra,
        "Power from fast changes (left) to slow ones (right). A line above the real one on the left is too "
        "noisy; below it, too smooth.",
    ),
    _Picture(
        "map",
        "Map",
        figures.maps,
        "Rows, or windows, on the real data's two principal axes. The clouds should cover each other; a copy "
        "would too.",
    ),
    _Picture(
        "tsne",
        "t-SNE map",
        figures.maps,
        "One joint map. Islands of one colour are what the other side lacks; distances between islands mean little.",
    ),
]


def verdicts(record: Record) -> dict[str, str]:
    """What stands in boxes at the top of the page."""
    if record["type"] != "evaluation":
        return {}
    return {"Quality": tables.quality_of(record), "Privacy": tables.privacy_of(record)["status"]}


def sections(record: Record) -> Iterator[Section]:
    """The parts of the page below the verdict."""
    return _evaluation(record) if record["type"] == "evaluation" else _comparison(record)


def _evaluation(record: Record) -> Iterator[Section]:
    if tables.privacy_of(record)["checks"]:
        how = "Privacy is passed only if every check is. These checks can find a leak, but cannot prove there is none."
        yield Section("Privacy", how, tables.privacy_checks(record))
    basis = "the holdout" if "holdout_rows" in record["data"] else "one part of the real data, against another,"
    how = f"Read each score beside what {basis} gets in the synthetic data's place."
    yield Section("Scores", how, tables.scores(record, explained=True))
    yield from _pictures(record["pictures"], palette(["synthetic"]))


def _comparison(record: Record) -> Iterator[Section]:
    # In a suite, `method_order` keeps the colours the same from page to page.
    colours = palette([*record.get("method_order", []), *(row["name"] for row in record["methods"])])
    how = (
        "Each method was fitted on half the data and scored against the other half, "
        f"{record['settings']['repeats']} time(s); "
        "± is the spread between those splits. Controls hold real data: they show what the scores can see, and "
        "are never best."
    )
    yield from _board(record, "Leaderboard", how, "strict", "cost")
    yield Section("Faults", "What was found in at least half the splits.", tables.faults(record))
    if tables.with_values(record, ["rank_error"]):
        how = "Lower is better, and left is quicker. Hollow points are controls, or methods that fail privacy."
        figure = standings.quality_against_cost(_points(record), colours, "rank error")
        yield Section("Quality against time", how, figure=figure)
        yield from _pictures(record["pictures"], colours)
    how = "What an attacker learns from each method's output. A method that fails privacy is never best."
    yield from _board(record, "Attacks", how, "privacy")
    how = (
        "From one more fit, on all the data. The real row holds one half of the data against the other. These do "
        "not set the order."
    )
    yield from _board(record, "Whole series", how, "series")
    how = "The papers' scores of whole distributions. A copy wins them all, so they do not set the order."
    yield from _board(record, "Published scores", how, "published")


def _board(record: Record, title: str, how: str, *groups: Group) -> Iterator[Section]:
    """A table of the groups' scores, if any method has one of them."""
    names = names_in(*groups)
    if shown := tables.with_values(record, names):
        notes = record["methods"][0]["notes"]
        meanings = [
            f"{CATALOGUE[name].label}: {CATALOGUE[name].meaning} {notes.get(name, '')}"
            for name in names
            if name in shown or name in notes
        ]
        table = tables.leaderboard(record, names, ("rank_error", "detector_auc"))
        yield Section(title, how, table, notes=tuple(meanings))


def _points(record: Record) -> list[standings.Point]:
    return [
        standings.Point(
            row["name"],
            row["scores"]["fit_seconds"] + row["scores"]["sample_seconds"],
            row["scores"]["rank_error"],
            row["spread"]["rank_error"],
            "" if row["status"] == "ok" else row["status"],
        )
        for row in record["methods"]
        if row["scores"].get("rank_error") is not None
    ]


def _pictures(pictures: Record, colours: figures.Colours) -> Iterator[Section]:
    for key, title, draw, how in _PICTURES:
        if pictures.get(key):
            yield Section(title, f"{how} {_choice_of_columns(pictures, key)}", figure=draw(pictures[key], colours))


def _choice_of_columns(pictures: Record, key: str) -> str:
    """Says which columns a picture shows, and in what order. Older results hold the first ones."""
    total, judged = pictures.get("column_count", 0), pictures.get("worst_of")
    whose = "" if judged == "synthetic" else f" for {judged}"
    if key == "columns" and len(pictures[key]) < total:
        return f"These are the {'worst' if judged else 'first'} {len(pictures[key])} of {total}{whose * bool(judged)}."
    if key in ("columns", "courses", "traces") and judged and total > 1:
        return f"The columns that are worst{whose} come first."
    if key == "associations" and len(pictures[key]["names"]) < total:
        return f"These are the {len(pictures[key]['names'])} of {total} columns whose links changed most{whose}."
    return ""
