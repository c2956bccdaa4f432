"""Deleting a study's folder removes that study, and breaks nothing else."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import synthmark
from synthmark import studies
from synthmark.evaluation.records import Result

PACKAGE = Path(synthmark.__file__).parent


@pytest.mark.parametrize("study", studies.NAMES)
def test_no_other_module_names_the_study(study):
    others = [path for path in PACKAGE.rglob("*.py") if PACKAGE / "studies" / study not in path.parents]
    names = (f"studies.{study}", f"studies import {study}")
    assert [path for path in others if any(name in path.read_text() for name in names)] == []


@pytest.mark.parametrize("study", studies.NAMES)
def test_the_command_goes_on_without_the_study(study, tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "synthmark", copy_function=os.symlink)
    shutil.rmtree(tmp_path / "synthmark" / "studies" / study)
    (tmp_path / "synthmark" / "studies" / study / "__pycache__").mkdir(parents=True)  # which git leaves behind

    def reproduce(argument):
        command = [sys.executable, "-B", "-m", "synthmark", "reproduce", argument]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    shown = reproduce("--help")
    assert shown.returncode == 0, shown.stderr
    assert [name for name in studies.NAMES if name not in shown.stdout] == [study]
    refused = reproduce(study)
    assert refused.returncode == 2
    assert f"'{study}' is not one of" in refused.stderr


def test_the_results_of_a_missing_study_get_a_message(tmp_path):
    with pytest.raises(ValueError, match="a study 'gone', which this synthmark does not have"):
        Result({"type": "gone"}).to_html(tmp_path / "report.html")
