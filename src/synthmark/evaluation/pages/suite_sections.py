"""What the front page of a suite holds."""

from collections.abc import Iterator

from synthmark.evaluation.pages import suite_tables
from synthmark.report import standings
from synthmark.report.drawing import palette
from synthmark.report.page import Record, Section


def sections(record: Record) -> Iterator[Section]:
    """For each kind of data its ranks, their diagram, their cost and each data set; then what was left out."""
    colours = palette(record["method_order"])
    for kind, standing in record["standings"].items():
        heading, rows = suite_tables.HEADINGS[kind], standing["methods"]
        how = (
            "On each data set, methods are ranked by their rank error. One that fails privacy comes after all that do "
            "not, and one with no result comes last. Scores are means over the data sets where a method has a result."
        )
        yield Section(f"{heading}: mean ranks", how, suite_tables.ranks(standing, kind))
        if (critical := standing["critical_difference"]) is not None:
            how = (
                "Left is better. A bar joins methods that these data sets cannot tell apart "
                f"(Nemenyi's test at 5%). Friedman's test of any difference gives p = {standing['friedman_p']:.2g}."
            )
            figure = standings.critical_difference({row["name"]: row["mean_rank"] for row in rows}, critical, colours)
            yield Section(f"{heading}: critical difference", how, figure=figure)
        timed = [row for row in rows if row["seconds"] is not None]
        if points := [standings.Point(row["name"], row["seconds"], row["mean_rank"]) for row in timed]:
            how = "Lower is better, and left is quicker. Times are medians over the data sets."
            figure = standings.quality_against_cost(points, colours, "mean rank")
            yield Section(f"{heading}: quality against time", how, figure=figure)
        how = "Each method's rank error, where lower is better. A name leads to that data set's own page."
        yield Section(f"{heading}: each data set", how, suite_tables.data_sets(record, kind))
    if (left_out := suite_tables.left_out(record)).rows:
        yield Section("Left out", "These files count towards no rank.", left_out)
