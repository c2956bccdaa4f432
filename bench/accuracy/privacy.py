"""What the privacy verdict catches, and how often it is wrong.

Run: python -m bench.accuracy.privacy DATA_FOLDER [membership] [alarms] [leaks] [replays]
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

import synthmark as sm
from synthmark.evaluation.features import Featurizer
from synthmark.evaluation.privacy import Audit
from synthmark.evaluation.scoring import Scorer
from synthmark.metrics import replay
from synthmark.schema.inference import prepare

TUNED_ON = ["ames", "attrition", "caravan", "hotel_rates"]
HELD_BACK = ["cells", "flights", "heart_transplants", "liver_visits", "loans", "pizza_orders"]
# A thousand flights, unlike all of them, are read as having aircraft for subjects. So fresh rows need fresh aircraft.
SUBJECTS = {"flights": "tailnum"}
TRIALS_PER_TABLE = 20
ROWS_IN_A_TRIAL = 3000
ROWS_FOR_TREES = 12_000
COPIED_ROWS = [3, 5, 10, 20, 50, 100, 200, 400]
NOISE = [4, 2, 1, 0.5, 0.25, 0.1, 0.05]  # in standard deviations, on every number of every row
SERIES = {"grid_demand": "mw", "sp500": "close", "chicago_riders": "ridership", "bank_calls": "calls"}
SERIES_TRIALS = 50
REAL_SHARES = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0]


def split(frame, subjects, parts, most_rows, seed):
    """Random parts with equally many whole subjects, and about `most_rows` rows in all."""
    order = np.random.default_rng(seed).permutation(subjects.max() + 1)[subjects]
    per_part = int((subjects.max() + 1) * min(most_rows / len(frame), 1)) // parts
    return [frame[order // per_part == part].reset_index(drop=True) for part in range(parts)]


def judge_of(real, holdout, featurizer=None):
    featurizer = featurizer or Featurizer(prepare(real, "table"))
    audit = Audit(Scorer(featurizer, None if holdout is None else featurizer.view(holdout), None, 0), real, holdout)
    return lambda fake: audit.judge(fake, featurizer.view(fake), {})


def membership(frame, subjects):
    real, holdout = split(frame, subjects, 2, ROWS_FOR_TREES, seed=0)
    judge = judge_of(real, holdout)
    verdict = judge(sm.generator("trees", random_state=0).fit(real, "table").sample())
    row = {"trees": verdict.status}
    for label, name in (("AUC", "membership_auc"), ("unusual", "membership_auc_unusual")):
        score = verdict.scores[name]
        row[label] = "{:.3f} ({:.3f} to {:.3f})".format(score.value, *score.interval)
    row["a copy's AUC"] = round(judge(real).scores["membership_auc"].value, 3)
    row["failed checks"] = ", ".join(check.name for check in verdict.checks if check.status == "failed")
    return row


def false_alarms(frame, subjects):
    """Fresh real rows in the synthetic data's place: the trials that fail, and the checks that fail them."""
    counts = Counter({"with a holdout": 0, "without": 0})
    for seed in range(TRIALS_PER_TABLE):
        real, holdout, fresh = split(frame, subjects, 3, ROWS_IN_A_TRIAL, seed)
        featurizer = Featurizer(prepare(real, "table"))
        for label, held in (("with a holdout", holdout), ("without", None)):
            verdict = judge_of(real, held, featurizer)(fresh)
            counts[label] += verdict.status == "failed"
            counts.update(check.name for check in verdict.checks if check.status == "failed")
    return counts


def weakest_leaks(frame, subjects):
    """The fewest verbatim rows, and the most noise on a whole copy, that fail. Identifiers do not count here."""
    real, holdout, fresh = split(frame, subjects, 3, 2 * ROWS_IN_A_TRIAL, seed=0)
    judge, rng = judge_of(real, holdout), np.random.default_rng(0)
    numbers = [column.name for column in prepare(real, "table").schema.modelled if column.role == "number"]

    def fails(fake):
        return any(check.status == "failed" and check.name != "identifiers" for check in judge(fake).checks)

    def with_copies(count):
        return pd.concat([real.iloc[rng.permutation(len(real))[:count]], fresh[count:]], ignore_index=True)

    def with_noise(size):
        return real.assign(**{n: real[n] + rng.normal(0, size * real[n].std(), len(real)) for n in numbers})

    return {
        "rows": len(fresh),
        "verbatim rows": next((count for count in COPIED_ROWS if fails(with_copies(count))), None),
        "noise": next((size for size in NOISE if fails(with_noise(size))), None),
    }


def replays(values):
    """Two stretches of a real series that do not overlap; and one whose changes are partly the other's."""
    rng, alarms = np.random.default_rng(0), 0

    def is_replay(real, fake):
        return bool(replay.find_replay([real], [fake]) or replay.StretchIndex([real]).replayed_share([fake]))

    for _ in range(SERIES_TRIALS):
        length = rng.integers(100, len(values) // 2)
        start = rng.integers(len(values) - 2 * length + 1)
        alarms += is_replay(*values[start : start + 2 * length].reshape(2, length))
    real, fresh = values[: len(values) // 2 * 2].reshape(2, -1)
    fresh = fresh * np.diff(real).std() / np.diff(fresh).std()
    caught = (share for share in REAL_SHARES if is_replay(real, share**0.5 * real + (1 - share) ** 0.5 * fresh))
    return {f"false alarms in {SERIES_TRIALS}": alarms, "least real share of the variance": next(caught, None)}


def show(title, measure, data_sets):
    print(f"\n{title}")
    for name, arguments in data_sets.items():
        print(f"{name:18}", "; ".join(f"{key}: {value}" for key, value in measure(*arguments).items()), flush=True)


def main(folder, parts):
    def read(name):
        return pd.read_parquet(folder / "field" / f"{name}.parquet")

    def with_subjects(name, subject=None):
        frame = read(name)
        return frame, prepare(frame, "table", subject=subject).subjects

    tables = {name: with_subjects(name) for name in TUNED_ON + HELD_BACK}
    in_trials = tables | {name: with_subjects(name, subject) for name, subject in SUBJECTS.items()}
    series = {name: [read(name)[column].to_numpy(float)] for name, column in SERIES.items()}
    sections = {
        "membership": ("Membership, with half the subjects held out", membership, tables),
        "alarms": (f"Failures of fresh real rows, in {TRIALS_PER_TABLE} trials a table", false_alarms, in_trials),
        "leaks": ("The weakest leak caught", weakest_leaks, in_trials),
        "replays": ("Replays", replays, series),
    }
    print(f"No threshold was tuned on {', '.join(HELD_BACK)}.")
    for part in parts or sections:
        show(*sections[part])


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
