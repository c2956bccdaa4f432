"""Writes what a user would store, for later versions to open. Run once for a new format: python -m tests.stored.make

An argument names another folder to write in, for a trial.
"""

import sys
from pathlib import Path

import numpy as np

import synthmark as sm
from synthmark.io import model_file
from synthmark.streams import DSNClassifier, prepare_stream
from tests import samples
from tests.generators.test_contract import CASES, make
from tests.related.test_databases import school
from tests.stored.behaviour import HERE, write_record

# The files stay in the repository for good, so the models are small.
SMALL = {
    "lstm": {"hidden": 8},
    "trees": {"rounds": 5},
    "ctgan": {"hidden": (8,), "latent": 4, "pac": 2},
    "gan": {"hidden": (8,), "latent": 4},
    "tvae": {"hidden": (8,), "latent": 4},
    "tinydiff": {"hidden": (8,)},
    "tabddpm": {"hidden": (8,)},
}


def fitted_models():
    for name, shape in CASES:
        model = make(name, **SMALL.get(name, {}))
        if not model.holds_real_data:
            yield f"{name}_{shape}", model.fit(getattr(samples, shape)())
    tables, keys = school(np.random.default_rng(0))
    yield "trees_database", make("trees", **SMALL["trees"]).fit(tables, subject="pupils", **keys)
    yield "dsn", DSNClassifier(hidden=(8,), random_state=0).fit(*prepare_stream(samples.log(), "load").training)


def main(parent):
    folder = parent / f"format_{model_file.VERSION}"
    folder.mkdir(parents=True)  # it fails if the folder exists: released files are never rewritten
    for name, model in fitted_models():
        model.save(folder / f"{name}.synth")
    write_record(folder)
    real, other = (samples.log(200, seed)[["when", "load"]] for seed in (0, 1))
    sm.compare(real, ["ses"], repeats=1).to_json(folder / "comparison.json")
    sm.evaluate(real, other).to_json(folder / "evaluation.json")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else HERE)
