"""What the pages of `evaluate` and `compare` hold."""

from collections.abc import Iterator

from synthmark.evaluation.catalogue import CATALOGUE
from synthmark.evaluation.pages import tables
from synthmark.report import figures
from synthmark.report.page import Record, Section

_PICTURES = [
    (
        "traces",
        "Real and synthetic, side by side",
        figures.traces,
        "The first steps of the series, or some whole entities. Look for the same texture and range, not the "
        "same path.",
    ),
    (
        "entities",
        "Whole entities",
        figures.histograms,
        "One figure for each entity: its length, extremes, last value and integral over time. Lines should "
        "follow the shaded real data.",
    ),
    (
        "columns",
        "Columns",
        figures.histograms,
        "Each column's distribution. Lines and coloured bars should follow the grey real data.",
    ),
    (
        "correlations",
        "Correlations",
        figures.correlations,
        "Red pairs rise together, and blue ones oppose. A paler panel than the real one has lost links between "
        "columns.",
    ),
    (
        "spectra",
        "Spectra",
        figures.spectra,
        "Power from fast changes (left) to slow ones (right). A line above the real one on the left is too "
        "noisy; below it, too smooth.",
    ),
    (
        "map",
        "Map",
        figures.maps,
        "Rows, or windows, on the real data's two principal axes. The clouds should cover each other; a copy "
        "would too.",
    ),
    (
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
    yield Section(
        "Scores",
        f"Read each score beside what {basis} gets in the synthetic data's place.",
        tables.scores(record, explained=True),
    )
    yield from _pictures(record["pictures"])


def _comparison(record: Record) -> Iterator[Section]:
    def board(title: str, how: str, names: list[str]) -> Iterator[Section]:
        if shown := tables.with_values(record, names):
            notes = record["methods"][0]["notes"]
            meanings = [
                f"{CATALOGUE[n].label}: {CATALOGUE[n].meaning} {notes.get(n, '')}"
                for n in names
                if n in shown or n in notes
            ]
            yield Section(
                title, how, tables.leaderboard(record, names, ("rank_error", "detector_auc")), notes=tuple(meanings)
            )

    how = (
        "Each method was fitted on half the data and scored against the other half, "
        f"{record['settings']['repeats']} time(s); "
        "± is the spread between those splits. Controls hold real data: they show what the scores can see, and "
        "are never best."
    )
    yield from board("Leaderboard", how, tables.STRICT + tables.COSTS)
    if tables.with_values(record, ["rank_error"]):
        how = "Lower is better, and left is quicker. Grey points are controls, or methods that fail privacy."
        yield Section("Quality against time", how, figure=figures.quality_against_time(record))
        yield from _pictures(record["pictures"])
    yield Section("Faults", "What was found in at least half the splits.", tables.faults(record))
    how = "What an attacker learns from each method's output. A method that fails privacy is never best."
    yield from board("Attacks", how, tables.PRIVACY)
    how = (
        "From one more fit, on all the data. The real row holds one half of the data against the other. These do "
        "not set the order."
    )
    yield from board("Whole series", how, tables.WHOLE_SERIES)
    yield from board(
        "Published scores",
        "The papers' scores of whole distributions. A copy wins them all, so they do not set the order.",
        tables.PUBLISHED,
    )


def _pictures(pictures: Record) -> Iterator[Section]:
    for key, title, draw, how in _PICTURES:
        if pictures.get(key):
            partial = key == "columns" and pictures["column_count"] > len(pictures[key])
            more = f" These are the first {len(pictures[key])} of {pictures['column_count']}." if partial else ""
            yield Section(title, how + more, figure=draw(pictures[key]))  # type: ignore[operator]
