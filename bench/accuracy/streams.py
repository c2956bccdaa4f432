"""DSN against class-weighted boosted trees, on streams that its defaults were not tuned on.

Run: python -m bench.accuracy.streams DATA_FOLDER
"""

import sys
from pathlib import Path

from sklearn.metrics import average_precision_score

import synthmark as sm
from synthmark.streams import DSNClassifier, prepare_stream
from synthmark.studies.dsn.trials import boosted_trees

TARGETS = {"grid_demand": "mw", "bank_calls": "calls", "chicago_riders": "ridership"}


def main(folder):
    for name, target in TARGETS.items():
        stream = prepare_stream(sm.read(folder / "field" / f"{name}.parquet"), target, rule="changes")
        x, y = stream.test
        model = DSNClassifier(random_state=0).fit(*stream.training)
        ours = average_precision_score(y, model.predict_proba(x)[:, 1])
        theirs = average_precision_score(y, boosted_trees(stream, 0).probabilities)
        print(f"{name}: PR-AUC {ours:.3f}, against {theirs:.3f} ({ours / theirs:.0%}); {model.schedule_}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
