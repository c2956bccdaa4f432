"""What the pages of `evaluate` and `compare` hold for a database."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from synthmark.evaluation.databases.scores import SCORES
from synthmark.evaluation.pages import tables
from synthmark.report.page import Record, Section, Table, figure_text

_BOX_INCHES = (1.9, 0.95)  # the room for each table in the drawing
_BOXES_IN_A_ROW = 6
_SECONDS = {"fit_seconds": "Fit (s)", "sample_seconds": "Sample (s)"}


def sections(record: Record) -> Iterator[Section]:
    """The parts of the page below the verdict."""
    structure, notes = record["database"], tuple(f"{title}: {meaning}" for title, meaning in SCORES.values())
    if record["type"] == "comparison":
        how = "Each method was fitted on half of the subjects, and scored against the other half."
        yield Section("Leaderboard", how, summary(record), notes=notes)
    else:
        how = "Beside each score is what one half of the real subjects gets against the other half."
        yield Section("Scores", how, summary(record), notes=notes)
    how = "Arrows go from a child to its parent. The subjects' table is blue, and reference data is grey."
    yield Section("Tables and keys", how, figure=diagram(structure))
    if record["type"] == "evaluation":
        yield Section("Tables", "The detector sees each row with its children's aggregates.", _tables(structure))
        yield Section("Foreign keys", "The mean number of children of a parent.", _keys(structure))
        yield Section("Privacy", "Each table is checked, and so are whole families.", tables.privacy_checks(record))


def summary(record: Record) -> Table:
    """An evaluation's scores, or a comparison's leaderboard."""
    if record["type"] == "evaluation":
        rows = [
            [SCORES[name][0], figure_text(score["value"]), figure_text(score["reference"])]
            for name, score in record["scores"].items()
        ]
        return Table(["Score", "Synthetic", "Real"], rows)
    titles = {"rank_error": "Mean error", **{name: title for name, (title, _) in SCORES.items()}, **_SECONDS}
    rows, styles = [], {}
    for i, method in enumerate(record["methods"]):
        figures = [_mean_and_deviation(method, name) for name in titles]
        rows.append([method["name"], tables.privacy_of(method)["status"], *figures])
        styles[i] = "best" if method["name"] == record["best"] else "" if method["status"] == "ok" else "failed"
    styles[len(rows)] = "reference"
    rows.append(["real data", "", *(figure_text(record["reference"].get(name)) for name in titles)])
    return Table(["Method", "Privacy", *titles.values()], rows, styles, (0, 1))


def _mean_and_deviation(method: Record, score: str) -> str:
    digits, deviation = 1 if score in _SECONDS else 3, method["spread"].get(score)
    mean = figure_text(method["scores"].get(score), digits)
    return mean + ("" if deviation is None else f" ± {deviation:.{digits}f}")


def _tables(structure: Record) -> Table:
    rows = [
        [
            table["name"],
            ", ".join(table["primary_key"]),
            *(figure_text(table[name], 0) for name in ("rows", "synthetic_rows")),
            *(figure_text(table[name]) for name in ("shapes", "detector_auc")),
        ]
        for table in structure["tables"]
    ]
    return Table(
        ["Table", "Primary key", "Real rows", "Synthetic", "Column shapes", "Detector AUC"], rows, None, (0, 1)
    )


def _keys(structure: Record) -> Table:
    rows = [
        [
            key["text"],
            figure_text(key["children"], 2),
            figure_text(key["synthetic_children"], 2),
            figure_text(key["cardinality"]),
        ]
        for key in structure["keys"]
    ]
    return Table(["Key", "Real", "Synthetic", "Similarity"], rows)


def diagram(structure: Record) -> Any:
    """A box for each table, below its parents, and an arrow for each key."""
    from matplotlib.figure import Figure

    from synthmark.report.drawing import COLOURS, MUTED, REAL, short

    centres = _centres(structure)
    width = max(2 * abs(x) + 1 for x, _ in centres.values())
    height = max(y for _, y in centres.values()) + 1
    figure = Figure(figsize=(max(width, 2) * _BOX_INCHES[0], height * _BOX_INCHES[1]))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-width / 2, width / 2), ylim=(height - 0.5, -0.5))
    axes.set_axis_off()
    loops, boxes = {key["child"] for key in structure["keys"] if key["child"] == key["parent"]}, {}
    for table in structure["tables"]:
        name = table["name"]
        colour = COLOURS[0] if name == structure["subject"] else MUTED if table["reference"] else REAL
        lines = [short(name, 22), short(", ".join(table["primary_key"]), 24), f"{table['rows']:,} rows"]
        text = "\n".join(filter(None, lines)) + ", refers to itself" * (name in loops)
        style = {"boxstyle": "round,pad=0.4", "facecolor": "white", "edgecolor": colour, "linewidth": 1.5}
        boxes[name] = axes.text(*centres[name], text, ha="center", va="center", bbox=style, fontsize=8)
    for key in (key for key in structure["keys"] if key["child"] != key["parent"]):
        ends = {"patchA": boxes[key["child"]].get_bbox_patch(), "patchB": boxes[key["parent"]].get_bbox_patch()}
        arrow = {"arrowstyle": "-|>", "color": MUTED, "connectionstyle": "arc3,rad=0.08", **ends}
        axes.annotate("", centres[key["parent"]], centres[key["child"]], arrowprops=arrow)
    return figure


def _centres(structure: Record) -> dict[str, tuple[float, float]]:
    """Each table goes in the first row below all its parents that has room. Rows are centred."""
    rows: dict[str, int] = {}
    for table in structure["tables"]:
        parents = [key["parent"] for key in structure["keys"] if key["child"] == table["name"] != key["parent"]]
        row = max((rows[parent] + 1 for parent in parents), default=0)
        while Counter(rows.values())[row] == _BOXES_IN_A_ROW:
            row += 1
        rows[table["name"]] = row
    centres: dict[str, tuple[float, float]] = {}
    for row in set(rows.values()):
        names = [name for name in rows if rows[name] == row]
        centres |= {name: (i - (len(names) - 1) / 2, float(row)) for i, name in enumerate(names)}
    return centres
