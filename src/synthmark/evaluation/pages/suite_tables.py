"""A suite's record as tables of text."""

from synthmark.evaluation.catalogue import CATALOGUE
from synthmark.execution.folder import REPORT
from synthmark.report.page import Record, Table, figure_text

HEADINGS = {"table": "Tables", "series": "Series"}
PAGES = "data-sets"  # the folder, beside the front page, with a folder for each data set


def ranks(standing: Record, kind: str) -> Table:
    rows, scores = standing["methods"], list(standing["methods"][0]["scores"])
    cells = [
        [
            row["name"],
            figure_text(row["mean_rank"], 2),
            *(str(row[count]) for count in ("best", "copies", "failed")),
            *(figure_text(row["scores"][name], CATALOGUE[name].digits) for name in scores),
            figure_text(row["seconds"], 2),
        ]
        for row in rows
    ]
    labels = [CATALOGUE[name].label for name in scores]
    styles = {i: "best" for i, row in enumerate(rows) if row["name"] == standing["best"]}
    return Table([HEADINGS[kind], "Mean rank", "Best", "Fails privacy", "No result", *labels, "Time s"], cells, styles)


def data_sets(record: Record, kind: str) -> Table:
    names = [row["name"] for row in record["standings"][kind]["methods"]]
    entries = [entry for entry in record["data_sets"] if entry.get("kind") == kind]
    cells = [
        [entry["name"], _rows(entry), entry["best"] or "none", *(_cell(entry["methods"].get(name)) for name in names)]
        for entry in entries
    ]
    links = {i: f"{PAGES}/{entry['name']}/{REPORT}" for i, entry in enumerate(entries)}
    return Table(["Data set", "Rows", "Best", *names], cells, text_columns=(0, 2), links=links)


def _rows(entry: Record) -> str:
    return f"{entry['rows']:,}" + (f" of {entry['all_rows']:,}" if entry["rows"] < entry["all_rows"] else "")


def _cell(result: Record | None) -> str:
    if result is None or result["status"] == "failed":
        return "failed"
    return figure_text(result["scores"]["rank_error"]) + ("" if result["status"] == "ok" else f" ({result['status']})")


def left_out(record: Record) -> Table:
    rows = [[entry["name"], entry["reason"]] for entry in record["data_sets"] if entry["reason"]]
    return Table(["File", "Why it was left out"], rows, text_columns=(0, 1))
