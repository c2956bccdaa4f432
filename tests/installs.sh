#!/usr/bin/env bash
# Installs the last commit from an sdist, a wheel and a git URL, outside the checkout, and runs the main job.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
git clone -q "$root" source
python3 -m venv tools && tools/bin/pip install -q build
tools/bin/python -m build --outdir dist source > /dev/null

for package in dist/*.tar.gz dist/*.whl "synthmark[neural] @ git+file://localhost$root"; do
    rm -rf env && python3 -m venv env
    methods=trees
    if [[ $package == *neural* ]]; then
        env/bin/pip install -q torch==2.13.0
        methods=trees,tabddpm
    fi
    env/bin/pip install -q --no-compile "$package"
    env/bin/python -c "from statsmodels.datasets import fair; fair.load_pandas().data.to_csv('real.csv', index=False)"
    env/bin/synthmark generate real.csv -o fake.xlsx --quota occupation
    env/bin/synthmark evaluate real.csv fake.xlsx > /dev/null
    env/bin/synthmark compare real.csv --methods $methods --repeats 1 --time-limit 2 > /dev/null
    env/bin/python -c "
import synthmark as sm
assert set(sm.load('synthmark-report/results.json').status) == {'ok', 'control'}
assert sm.kernels.transition_matrix([0, 1, 0], 2).tolist() == [[0, 1], [1, 0]]"
    echo "OK: $package"
done
