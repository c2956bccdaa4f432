#!/usr/bin/env bash
# Builds the working tree and tests it with each dependency at exactly its lower bound in pyproject.toml.
# Usage: tests/oldest.sh VENV [pytest's arguments]
set -euo pipefail
cd "$(dirname "$0")/.."
unset PYTHONPATH PYTHONDONTWRITEBYTECODE  # modules are compiled as the tests first import them
venv=$1
shift
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"${PYTHON:-python3}" -m venv "$venv"
# PyTorch is left at the dev extra's version: its older releases come with gigabytes of CUDA libraries.
"$venv/bin/python" - > "$work/oldest.txt" <<'PYTHON'
import tomllib

with open("pyproject.toml", "rb") as file:
    settings = tomllib.load(file)
project = settings["project"]
bounds = settings["build-system"]["requires"] + project["dependencies"] + project["optional-dependencies"]["cluster"]
print("\n".join(bound.replace(">=", "==") for bound in bounds))
PYTHON
"$venv/bin/pip" install -q --no-compile -r "$work/oldest.txt"

# From a copy, so that nothing that a newer Cython left in build/ is reused.
mkdir "$work/source"
cp -R pyproject.toml setup.py MANIFEST.in README.md ext src "$work/source"
find "$work/source" -name "*.so" -delete
"$venv/bin/pip" install -q --no-compile --no-build-isolation -r "$work/oldest.txt" "$work/source[dev]"
"$venv/bin/python" -m pytest -q "$@"
