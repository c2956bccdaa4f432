"""No file of the user's is lost, and what is written is whole or absent."""

import errno
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from typer.testing import CliRunner

import synthmark as sm
from synthmark.cli import app
from tests import samples

STORED = Path(__file__).parents[1] / "stored" / "format_1"


@pytest.fixture(autouse=True)
def in_a_folder_with_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    samples.table(60).to_csv("in.csv", index=False)


@pytest.fixture
def result():
    return sm.load(STORED / "evaluation.json")


@pytest.fixture
def refusal(monkeypatch):
    """Runs a command that must stop before it reads its data and change nothing, and gives its message."""
    monkeypatch.setattr(sm, "read", lambda *_, **__: pytest.fail("the work began"))

    def refuse(line):
        before = everything()
        outcome = CliRunner().invoke(app, line.split(), catch_exceptions=False)
        assert outcome.exit_code == 1
        assert everything() == before
        return outcome.stderr

    return refuse


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize(
    "names",
    [
        "in.csv -o new/../in.csv",
        "in.csv -o here/in.csv",
        "in.csv -o new/../here/soft.csv",
        "in.csv -o hard.csv",
        "soft.csv -o in.csv",
        "in.csv -o out.csv --save-model soft.synth",
    ],
)
def test_the_input_is_never_replaced(names, refusal):
    Path("here").symlink_to(".")
    Path("soft.csv").symlink_to("in.csv")
    Path("soft.synth").symlink_to("in.csv")
    Path("hard.csv").hardlink_to("in.csv")
    assert "is the input" in refusal(f"generate {names}")


@pytest.mark.parametrize("name", ["report.html", "results.json"])
@pytest.mark.parametrize("command", ["compare in.csv", "evaluate in.csv in.csv", "reproduce battery"])
def test_a_report_replaces_no_file_of_the_users(command, name, refusal, result):
    Path(name).write_text('<title>synthmark: my notes</title> on "format": "synthmark results"')
    assert f"{name} was not written by synthmark" in refusal(f"{command} -o new/..")
    with pytest.raises(ValueError, match="not written by synthmark"):
        result.save(".")


def test_a_report_replaces_our_own(result):
    Path("results.json").write_bytes((STORED / "comparison.json").read_bytes())
    Path("report.html").write_text(  # as version 0.1 began it
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        '<link rel="icon" href="data:,">\n<title>synthmark: trees is best.</title>'
    )
    Path("report.html").chmod(0o600)
    for _ in range(2):
        assert result.save(".").read_text().endswith("</html>")
    assert Path("report.html").stat().st_mode & 0o777 == 0o600
    assert sm.load("results.json").record == result.record


def test_one_run_uses_a_folder_at_a_time(refusal, result):
    Path("link").symlink_to("out")
    with sm.resumable("out"), ThreadPoolExecutor(1) as other_run:
        result.save("link")
        for line in ("compare in.csv -o out", "evaluate in.csv in.csv -o link"):
            assert "another run is using" in other_run.submit(refusal, line).result()
    with ThreadPoolExecutor(1) as later_run:
        assert later_run.submit(result.save, "out").result().exists()


@pytest.mark.parametrize(
    "line",
    [
        "generate in.csv -o {}/a.csv",
        "generate in.csv -o a.csv --save-model {}/m.synth",
        "compare in.csv -o {}",
        "evaluate in.csv in.csv -o {}/new",
        "dispatch in.csv --stations in.csv --rules in.csv -o {}/a.csv",
    ],
)
def test_an_unwritable_output_is_noticed_before_the_work(line, refusal, monkeypatch):
    def read_only(**_):  # permissions would not stop root
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    assert "needs a folder" in refusal(line.format("in.csv"))
    Path("out").mkdir()
    monkeypatch.setattr("tempfile.TemporaryFile", read_only)
    assert "Read-only file system" in refusal(line.format("out"))


@pytest.mark.parametrize("failing", ["report.html", "results.json"])
def test_a_full_disk_leaves_the_earlier_pair(failing, result, monkeypatch):
    def fill_up(path, text, **keywords):
        write_text(path, text[:100] if failing in path.name else text, **keywords)
        if failing in path.name:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    result.save("out")
    before, write_text = everything(), Path.write_text
    result.record["headline"] = "A newer result."
    monkeypatch.setattr(Path, "write_text", fill_up)
    with pytest.raises(OSError, match=f"No space left.*{failing}"):
        result.save("out")
    assert everything() == before


def test_sigterm_leaves_no_partial_file():
    code = """
import os, signal, time
from synthmark.cli import app
from synthmark.io import files

def write(frame, path, raw):
    with files.replacing(path) as partial:
        partial.write_text("half")
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(60)

files.write = write
app()
"""
    before = everything()
    finished = subprocess.run([sys.executable, "-c", code, "generate", "in.csv", "-o", "out.csv"], check=False)
    assert finished.returncode == 128 + signal.SIGTERM
    assert everything() == before
