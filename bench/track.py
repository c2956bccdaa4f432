"""Drives asv: `compare` two commits and fail on a regression, or measure the `history`. See docs/benchmarks.md."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CONFIRMATIONS = 2  # a busy machine can slow one measurement, but seldom three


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


def regressions(table):
    """The benchmarks in `asv compare`'s table that got worse or that fail now."""
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines() if line.startswith("|")]
    return [row[-1] for row in rows if row[0] in ("+", "!") or row[2] == "failed"]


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
        print(
            re.sub(r"(?m)^\|[ |]+n/a[ |]+n/a[ |]+n/a.*\n", "", table.stdout), flush=True
        )  # less what was filtered out
        if table.returncode or "|" not in table.stdout:
            sys.exit("Nothing was compared: a commit did not build, or the filter matches no benchmark.")
        if not (worse := regressions(table.stdout)):
            print("No regression.")
            return
        patterns = [f"^{re.escape(name)}$" for name in worse]
    sys.exit("Worse in every measurement:\n  " + "\n  ".join(worse))


def history(arguments, _):
    is_first = not any((ROOT / ".asv" / "results" / arguments.machine).glob("*-virtualenv-*.json"))
    commits = arguments.range or ("main^!" if is_first else "NEW")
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
