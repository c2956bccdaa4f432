"""Result records as tables of text."""

from synthmark.evaluation.catalogue import CATALOGUE
from synthmark.report.page import Record, Table, figure_text

_CHECK_STYLES = {"passed": "", "failed": "failed", "not assessed": "muted"}


def tried(record: Record) -> list[Record]:
    """The methods that were not skipped. Those that were get one line of the verdict."""
    return [row for row in record["methods"] if row["status"] != "skipped"]


def with_values(record: Record, names: list[str]) -> list[str]:
    return [name for name in names if any(row["scores"].get(name) is not None for row in record["methods"])]


def leaderboard(record: Record, names: list[str], spread: tuple[str, ...] = ()) -> Table:
    names, styles = with_values(record, names), {}
    rows: list[list[str]] = []
    for row in tried(record):
        cells = [row["name"] + ("" if row["status"] == "ok" else f" ({row['status']})")]
        for name in names:
            cells.append(figure_text(row["scores"].get(name), CATALOGUE[name].digits))
            if name in spread and row["spread"].get(name) is not None:
                cells[-1] += f" ±{row['spread'][name]:.2f}"
        styles[len(rows)] = "best" if row["name"] == record["best"] else "" if row["status"] == "ok" else "muted"
        rows.append(cells)
    styles[len(rows)] = "reference"
    rows.append(["real data", *(figure_text(record["reference"].get(name), CATALOGUE[name].digits) for name in names)])
    return Table(["Method", *(CATALOGUE[name].label for name in names)], rows, styles)


def faults(record: Record) -> Table:
    rows = [
        [
            row["name"],
            privacy_of(row)["status"],
            row["reason"] or "\n".join(text for _, text in row["findings"]) or row.get("doubt") or "None found.",
        ]
        for row in tried(record)
    ]
    return Table(["Method", "Privacy", "Faults"], rows, text_columns=(0, 1, 2))


def privacy_of(record: Record) -> Record:
    """The privacy verdict of an evaluation or of a method. Earlier versions saved none."""
    return record.get("privacy", {"status": "not assessed", "checks": [], "copied_rows": []})


def quality_of(record: Record) -> str:
    """An evaluation's verdict on quality: "passed", "failed" or "not assessed". Older results saved none."""
    if "quality" in record:
        return record["quality"]
    if any(code not in ("copy", "memorised") for code, _ in record["findings"]):
        return "failed"
    return "not assessed" if record["scores"]["detector_auc"]["value"] is None else "passed"


def privacy_checks(record: Record) -> Table:
    checks = privacy_of(record)["checks"]
    rows = [[check["check"].capitalize(), check["status"], check["text"]] for check in checks]
    styles = {i: _CHECK_STYLES[check["status"]] for i, check in enumerate(checks)}
    return Table(["Check", "Verdict", "What was found"], rows, styles, text_columns=(0, 1, 2))


def scores(record: Record, *, explained: bool) -> Table:
    rows = []
    for name, score in record["scores"].items():
        entry = CATALOGUE[name]
        words = [entry.meaning] if explained else []
        if "interval" in score:
            low, high = (figure_text(end, entry.digits) for end in score["interval"])
            words.append(f"95% interval: {low} to {high}.")
        rows.append(
            [
                entry.label,
                figure_text(score["value"], entry.digits),
                figure_text(score["reference"], entry.digits),
                " ".join([*words, score["note"]]).strip(),
            ]
        )
    return Table(
        ["Score", "Synthetic", "Real data", "How to read it" if explained else "Note"], rows, text_columns=(0, 3)
    )
