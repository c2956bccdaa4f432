"""Writes what a user would store, for later versions to open. Run once for a new format: python -m tests.stored.make"""

import json
from pathlib import Path

import synthmark as sm
from synthmark.io import model_file
from synthmark.streams import DSNClassifier, prepare_stream
from tests import samples
from tests.generators.test_contract import CASES, make

SMALL = {
    "lstm": {"hidden": 8},
    "trees": {"rounds": 5},
    "ctgan": {"latent": 4, "pac": 2},
    "gan": {"latent": 4},
    "tvae": {"latent": 4},
}


def behaviour(model):
    """What must stay about the same. Single draws may change with NumPy's or torch's random streams."""
    if isinstance(model, DSNClassifier):
        return {"rare": [model.predict_proba(prepare_stream(samples.log(), "load").features)[:, 1].mean(), 0.001]}
    rows = model.sample(6000, random_state=0).select_dtypes("number").astype(float).dropna(axis=1, how="all")
    return {name: [x.mean(), 0.25 * x.std()] for name, x in rows.items()}


def main():
    folder = Path(__file__).parent / f"format_{model_file.VERSION}"
    folder.mkdir()
    models = {
        f"{name}_{shape}": make(name, **SMALL.get(name, {})).fit(getattr(samples, shape)()) for name, shape in CASES
    }
    models = {name: model for name, model in models.items() if not model.holds_real_data}
    models["dsn"] = DSNClassifier(hidden=(8,), random_state=0).fit(*prepare_stream(samples.log(), "load").training)
    for name, model in models.items():
        model.save(folder / f"{name}.synth")
    (folder / "behaviour.txt").write_text(json.dumps({name: behaviour(model) for name, model in models.items()}))
    real, other = (samples.log(200, seed)[["when", "load"]] for seed in (0, 1))
    for name, result in (
        ("comparison", sm.compare(real, ["ses"], repeats=1)),
        ("evaluation", sm.evaluate(real, other)),
    ):
        result.to_json(folder / f"{name}.json")


if __name__ == "__main__":
    main()
