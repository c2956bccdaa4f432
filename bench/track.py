"""Drives asv: `compare` two commits and fail on a regression, or measure the `history`. See docs/benchmarks.md."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
CONFIRMATIONS = 2  # a busy machine can slow one measurement, but seldom three
UNMEASURED_ROW = r"(?m)^\|[ |]+n/a[ |]+n/a[ |]+n/a.*\n"  # asv also lists the benchmarks that were filtered out


def git(*arguments, **environment):
    return subprocess.check_output(["git", *arguments], cwd=ROOT, env=os.environ | environment, text=True).strip()


def asv(*arguments, **options):
    return subprocess.run([sys.executable, "-m", "asv", *arguments], cwd=ROOT, text=True, **options)


def working_tree(scratch):
    """HEAD; or, with uncommitted edits or new files, a commit of them that is on no branch."""
    if not git("status", "--porcelain"):
        return git("rev-parse", "HEAD")
    index = {"GIT_INDEX_FILE": str(scratch / "index")}
    git("read-tree", "HEAD", **index)
    git("add", "--all", **index)
    author = ["-c", "user.name=bench", "-c", "user.email=bench@invalid"]
    return git(*author, "commit-tree", git("write-tree", **index), "-p", "HEAD", "-m", "Uncommitted edits")


class Row(NamedTuple):
    """Of `asv compare`'s table. A figure is "n/a" where the benchmark was skipped or its commit was not measured."""

    mark: str  # "+" for worse, "!" for newly failing, "x" for a benchmark whose version has changed
    before: str
    after: str
    ratio: str
    benchmark: str


def rows_of(table):
    lines = [line for line in table.splitlines() if line.startswith("|")]
    rows = [Row(*(cell.strip() for cell in line.strip("|").split("|", 4))) for line in lines]
    return [row for row in rows if row.mark != "Change" and not row.before.startswith("--")]


def regressions(table):
    """The benchmarks that got worse or that fail now."""
    return [row.benchmark for row in rows_of(table) if row.mark in ("+", "!") or row.after == "failed"]


def compares_anything(table):
    """Whether some benchmark has a figure for both commits."""
    return any(row.mark != "x" and not {row.before, row.after} & {"n/a", "failed"} for row in rows_of(table))


def compare(arguments, scratch):
    head = git("rev-parse", arguments.head) if arguments.head else working_tree(scratch)
    is_edited = not arguments.head and head != git("rev-parse", "HEAD")
    base = git("rev-parse", arguments.base or f"{head}~1")
    print(f"Comparing {base[:8]} with {'your uncommitted edits' if is_edited else head[:8]}", flush=True)
    settings, patterns = json.loads((ROOT / "asv.conf.json").read_text()), [arguments.only]
    settings |= {key: str(ROOT / settings[key]) for key in ("repo", "benchmark_dir", "env_dir")}
    for attempt in range(CONFIRMATIONS + 1):
        # Its own results folder keeps these runs out of the history.
        (scratch / "asv.json").write_text(json.dumps(settings | {"results_dir": str(scratch / str(attempt))}))
        config = ["--config", str(scratch / "asv.json"), "--machine", arguments.machine]
        for commit in (head, base):
            asv("run", f"{commit}^!", "--show-stderr", *config, *(f"--bench={pattern}" for pattern in patterns))
        table = asv("compare", base, head, "--factor", arguments.factor, *config, stdout=subprocess.PIPE)
        print(re.sub(UNMEASURED_ROW, "", table.stdout), flush=True)
        worse = regressions(table.stdout)
        if table.returncode or not (worse or compares_anything(table.stdout)):
            sys.exit("Nothing was compared: a commit did not build, or the filter matches no benchmark.")
        if not worse:
            print("No regression.")
            return
        patterns = [f"^{re.escape(name)}$" for name in worse]
    sys.exit("Worse in every measurement:\n  " + "\n  ".join(worse))


def has_results(machine):
    """A result's name is its commit's hash and its environment's name, or a hash of that if it is long."""
    folder = ROOT / ".asv" / "results" / machine
    return any(path.name != "machine.json" for path in folder.glob("*.json"))


def history(arguments, _):
    # With no result to stop at, NEW would measure every commit that there is.
    commits = arguments.range or ("NEW" if has_results(arguments.machine) else "main^!")
    ran = asv(
        "run", commits, "--skip-existing", "--show-stderr", "--machine", arguments.machine, f"--bench={arguments.only}"
    )
    asv("publish", check=True)
    print("The site is in .asv/html; `.venv/bin/asv preview` serves it.")
    sys.exit(ran.returncode)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["compare", "history"])
    for option in ("only", "base", "head", "range"):
        parser.add_argument(f"--{option}", default="")
    parser.add_argument("--factor", default="1.1")
    parser.add_argument("--machine", default="local")
    arguments = parser.parse_args()
    asv("machine", "--yes", "--machine", arguments.machine, stdout=subprocess.DEVNULL, check=True)
    with tempfile.TemporaryDirectory() as scratch:
        {"compare": compare, "history": history}[arguments.action](arguments, Path(scratch))


if __name__ == "__main__":
    main()
