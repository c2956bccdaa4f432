"""`tabddpm` on Adult, by default and after ten minutes. Run: python -m bench.accuracy.tabddpm DATA_FOLDER"""

import sys
import time
from pathlib import Path

import synthmark as sm

SCORES = ["shape_error", "trend_error", "detector_auc", "nearer_to_training", "copy_share"]


def main(folder):
    adult = sm.read(folder / "adult.parquet").sample(frac=1, random_state=0)
    real, holdout = adult[:-5000], adult[-5000:]
    for options in ({}, {"epochs": 100_000, "time_limit": 600}):
        started = time.perf_counter()
        model = sm.generator("tabddpm", random_state=0, **options).fit(real)
        fitted = time.perf_counter()
        fake = model.sample()
        print(options, f"fit {fitted - started:.0f} s, {len(fake) / (time.perf_counter() - fitted):,.0f} rows a second")
        print(sm.evaluate(real, fake, holdout).scores.loc[SCORES, ["value", "reference"]].round(3), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
