"""Result records as tables of text."""

from synthmark.metrics.catalogue import CATALOGUE
from synthmark.report.page import Record, Table, figure_text

STRICT = ["rank_error", "detector_auc", "copy_share", "nearer_to_training", "shape_error", "trend_error"]
STRICT += ["autocorrelation_error", "cross_correlation_error", "validity", "utility"]
COSTS = ["fit_seconds", "sample_seconds", "peak_mb"]
WHOLE_SERIES = ["por", "por_centred", "variety", "roughness", "band_error", "entity_error"]
PUBLISHED = ["precision", "recall", "density", "coverage", "mmd", "wasserstein", "jensen_shannon"]


def with_values(record: Record, names: list[str]) -> list[str]:
    return [name for name in names if any(row["scores"].get(name) is not None for row in record["methods"])]


def leaderboard(record: Record, names: list[str], spread: tuple[str, ...] = ()) -> Table:
    names, styles = with_values(record, names), {}
    rows: list[list[str]] = []
    for row in record["methods"]:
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
        [row["name"], row["reason"] or " ".join(text for _, text in row["findings"]) or "None found."]
        for row in record["methods"]
    ]
    return Table(["Method", "Faults"], rows, text_columns=(0, 1))


def scores(record: Record, *, explained: bool) -> Table:
    rows = []
    for name, score in record["scores"].items():
        entry = CATALOGUE[name]
        words = f"{entry.meaning} {score['note']}" if explained else score["note"]
        rows.append(
            [
                entry.label,
                figure_text(score["value"], entry.digits),
                figure_text(score["reference"], entry.digits),
                words,
            ]
        )
    return Table(
        ["Score", "Synthetic", "Real data", "How to read it" if explained else "Note"], rows, text_columns=(0, 3)
    )
