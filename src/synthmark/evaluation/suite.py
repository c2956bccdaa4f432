"""A suite: `compare` on every data set in a folder, and the methods' mean ranks over them."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from synthmark.evaluation import mean_ranks
from synthmark.evaluation.comparison import Comparison, Leaderboard, run_comparisons
from synthmark.evaluation.pages.suite_tables import HEADINGS, PAGES
from synthmark.evaluation.records import Result, new_record
from synthmark.execution.cluster import ExecutorError
from synthmark.execution.folder import REPORT
from synthmark.execution.worker import describe_error
from synthmark.generators.registry import find_method
from synthmark.io.files import FilePath, read
from synthmark.runtime.progress import Progress
from synthmark.runtime.seeds import rng_from
from synthmark.schema.inference import prepare
from synthmark.schema.schema import Dataset, Schema
from synthmark.schema.splits import MANY_ENTITIES, piece_of_row

# Other files, such as a README, are not opened: nearly any text can be read as a table of one column.
_DATA_ENDINGS = {".csv", ".tsv", ".txt", ".dat", ".data", ".parquet", ".pq", ".xlsx", ".xlsm", ".xls", ".ods"}
_COMPRESSED_ENDINGS = {".gz", ".bz2", ".zst"}

Record = dict[str, Any]


class Suite(Result):
    """What a suite found. `boards` holds each data set's leaderboard, by name, unless this was read from a file."""

    def __init__(self, record: Record, boards: dict[str, Leaderboard] | None = None) -> None:
        super().__init__(record)
        self.boards = boards or {}

    @property
    def table(self) -> pd.DataFrame:
        """By kind of data and method, best first: the mean rank, the counts of outcomes, mean scores and seconds."""
        rows = {
            (kind, row["name"]): {key: row[key] for key in ("mean_rank", "best", "copies", "failed", "seconds")}
            | row["scores"]
            for kind, standing in self.record["standings"].items()
            for row in standing["methods"]
        }
        return pd.DataFrame.from_dict(rows, orient="index")

    def save(self, folder: FilePath) -> Path:
        """As any result's `save`, with a folder for each data set under data-sets."""
        with Progress("Drawing pages", len(self.boards)) as progress:
            for name, board in self.boards.items():
                board.save(Path(folder, PAGES, name))
                progress.advance()
        return super().save(folder)

    def _html(self) -> str:
        from synthmark.evaluation.pages.suite_sections import sections
        from synthmark.report.html import render

        return render(self.record, sections(self.record), {})


def find_files(folder: Path) -> dict[str, Path]:
    """The files in and under a folder, by their paths from it. Hidden ones, schemas and our reports are passed over."""
    if not folder.is_dir():
        raise ValueError(f"there is no folder {folder}")
    paths = []
    for parent, subfolders, names in os.walk(folder):
        if REPORT in names and PAGES in subfolders:
            subfolders.remove(PAGES)
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        paths += [Path(parent, name) for name in names if not name.startswith(".")]
    files = {path.relative_to(folder).as_posix(): path for path in sorted(paths) if _is_data(path)}
    if not files:
        raise ValueError(f"{folder} holds no file whose name ends in {', '.join(sorted(_DATA_ENDINGS))}")
    return files


def _is_data(path: Path) -> bool:
    name = Path(path.stem) if path.suffix.lower() in _COMPRESSED_ENDINGS else path
    return name.suffix.lower() in _DATA_ENDINGS


def run_suite(
    folder: FilePath,
    methods: Sequence[str] | None = None,
    seed: int = 0,
    executor: Executor | None = None,
    *,
    max_rows: int | None = None,
    reader: Callable[[Path], pd.DataFrame] = read,
    tell: Callable[[str], None] = lambda line: None,
    **settings: Any,
) -> Suite:
    """Compares methods on every data set in a folder. A file that cannot be used costs only its own row.

    Parameters
    ----------
    folder : path
        Its subfolders count too. NAME.toml beside NAME.csv is that data set's schema.
    methods : list of str, optional
        Each runs on the data sets that it suits. By default, all.
    seed : int
    executor : concurrent.futures.Executor, optional
        Gets the tasks of all the data sets at once. Without one, only one data set is in memory at a time.
    max_rows : int, optional
        A larger data set is cut down to whole subjects or entities at random, or to the start of its series.
    reader : function
        From a path to a DataFrame.
    tell : function
        Gets a line of text as each data set is taken up.
    **settings
        The keywords of `compare`, such as `repeats` and `time_limit`.

    Returns
    -------
    Suite

    Raises
    ------
    ValueError
        If the folder holds no data file, or a method is unknown, or all are controls.
    RuntimeError
        If the executor itself fails.
    """
    files = find_files(Path(folder))
    if methods is not None and not [name for name in methods if not find_method(name).control]:
        raise ValueError("name a method that is no control; controls hold real data, so they get no rank")
    entries: dict[str, Record] = {name: {"name": name, "reason": None} for name in files}

    def planned() -> Iterator[tuple[str, Comparison]]:
        for position, (name, path) in enumerate(files.items(), 1):
            try:
                frame = reader(path)
                comparison = _plan(frame, path, methods, seed, max_rows, settings | {"name": name})
            except Exception as error:  # whatever is wrong with one file, the others go on
                entries[name]["reason"] = describe_error(error)
                tell(f"{position} of {len(files)}, {name}: left out.")
            else:
                entries[name]["all_rows"] = len(frame)
                tell(f"{position} of {len(files)}, {name}: {comparison.schema.layout}.")
                yield name, comparison

    boards: dict[str, Leaderboard] = {}
    for batch in (dict([pair]) for pair in planned()) if executor is None else [dict(planned())]:
        for name, outcome in _run(batch, executor).items():
            if isinstance(outcome, str):
                entries[name]["reason"] = outcome
            else:
                boards[name] = outcome
    facts = {"data": {"name": Path(folder).resolve().name}, "seed": seed}
    shown = {name: settings[name] for name in ("repeats", "time_limit") if name in settings}
    return _summarise(entries, boards, facts | {"settings": shown | {"max_rows": max_rows}})


def _plan(
    frame: pd.DataFrame, path: Path, methods: Sequence[str] | None, seed: int, max_rows: int | None, settings: Record
) -> Comparison:
    declared = path.with_suffix(".toml")
    understanding: Record = {"schema": declared} if declared.is_file() else {}
    data = prepare(frame, min_subjects=settings.get("min_subjects"), **understanding)
    kind = data.schema.kind
    if max_rows is not None and len(frame) > max_rows:
        frame = frame.iloc[rows_within(data, max_rows, rng_from(seed))]
        # The part is read as the whole was. It finds its own rules, since it may lack a label that one names.
        whole = replace(data.schema.declaration(), rules=[], lists_all_rules=False)
        understanding = understanding or {"schema": Schema.from_declaration(whole)}
    if methods is not None:
        methods = [name for name in methods if kind in find_method(name).kinds]
        if all(find_method(name).control for name in methods):
            raise ValueError(f"none of the methods takes a {kind}")
    return Comparison(frame, methods, seed, **understanding, **settings)


def rows_within(data: Dataset, limit: int, rng: np.random.Generator) -> np.ndarray:
    """The positions of at most `limit` rows, in order: whole subjects or entities at random, while they fit.

    Where they are so long that few would fit, the first rows of more of them are taken.
    """
    groups = piece_of_row(data.lengths) if data.schema.is_series else pd.factorize(data.subjects)[0]
    sizes = np.bincount(groups)
    order = rng.permutation(len(sizes))
    fitting = np.searchsorted(np.cumsum(sizes[order]), limit, "right")
    # Entities are better kept whole, since their ends matter, but a split needs several on each side.
    fewest = min(MANY_ENTITIES, len(sizes), limit)
    longest = limit if fitting >= fewest else limit // fewest
    is_kept = np.isin(groups, order[: max(fitting, fewest)])
    is_kept &= pd.Series(groups).groupby(groups).cumcount().to_numpy() < longest
    return np.sort(data.rows[is_kept])


def _run(batch: dict[str, Comparison], executor: Executor | None) -> dict[str, Leaderboard | str]:
    """Each data set's leaderboard, or why it has none."""
    try:
        return dict(zip(batch, run_comparisons(list(batch.values()), executor), strict=True))
    except (ExecutorError, OSError):  # no data set is to blame, and the same command can resume
        raise
    except Exception as error:
        if len(batch) == 1:
            return dict.fromkeys(batch, describe_error(error))
    return {name: _run({name: comparison}, executor)[name] for name, comparison in batch.items()}


def _summarise(entries: dict[str, Record], boards: dict[str, Leaderboard], facts: Record) -> Suite:
    skipped: dict[str, str] = {}
    for name, board in boards.items():
        rows = board.record["methods"]
        skipped |= {row["name"]: row["reason"] for row in rows if row["status"] == "skipped"}
        entries[name] |= {
            "kind": board.record["data"]["kind"],
            "rows": board.record["data"]["rows"],
            "best": board.best,
            "methods": {
                row["name"]: {key: row[key] for key in ("status", "scores", "hit_time_limit")}
                for row in rows
                if row["status"] != "skipped" and not find_method(row["name"]).control
            },
        }
    by_kind = {kind: [e for e in entries.values() if e.get("kind") == kind and e["methods"]] for kind in HEADINGS}
    standings = {kind: mean_ranks.standing(own) for kind, own in by_kind.items() if own}
    order = list(dict.fromkeys(row["name"] for standing in standings.values() for row in standing["methods"]))
    for board in boards.values():
        board.record["method_order"] = order
    headline, verdict = _verdict(standings, list(entries.values()))
    record = new_record(
        "suite",
        **facts,
        headline=headline,
        verdict=verdict + [f"{name} was skipped: {reason}" for name, reason in skipped.items()],
        standings=standings,
        method_order=order,
        data_sets=list(entries.values()),
    )
    return Suite(record, boards)


def _verdict(standings: dict[str, Record], entries: list[Record]) -> tuple[str, list[str]]:
    sentences, lines = [], []
    for kind, standing in standings.items():
        best, count = standing["best"], standing["data_sets"]
        scope = f"{count} {HEADINGS[kind].lower() if count > 1 else kind}"
        sentences.append(f"{best} ranks best on {scope}." if best else f"No method is sound on {scope}.")
        if best and (tied := mean_ranks.tied_with_best(standing)):
            lines.append(f"On {scope}, {best} cannot be told apart from {', '.join(tied)}.")
    cut = {name for e in entries for name, result in e.get("methods", {}).items() if result["hit_time_limit"]}
    if cut:
        lines.append(f"The time limit cut some fits of {', '.join(sorted(cut))} short; more time may help them.")
    if capped := sum(entry["rows"] < entry["all_rows"] for entry in entries if "rows" in entry):
        lines.append(f"Only some rows of {capped} data set(s) were used.")
    if left_out := sum(entry["reason"] is not None for entry in entries):
        lines.append(f"{left_out} of {len(entries)} files were left out.")
    return " ".join(sentences) or "No data set gave a result.", lines
