"""What PVS-GEN's PoR costs in stored numbers and in variety. Run: python -m bench.accuracy.pvsgen DATA_FOLDER"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import synthmark as sm
from synthmark.studies.pvsgen.data import sensors
from synthmark.studies.pvsgen.run import QUICK
from synthmark.studies.pvsgen.trials import draw_slices, score_slice

STOPS = (0.5, 0.7, 0.8, 0.88, 0.92, 0.95, 0.99)  # the centred PoR at which a fit stops splitting
SCORES = ["por_centred", "stored", "variety", "roughness"]


def mean_scores(slices, method, **options):
    make = partial(sm.generator, method, repair=False, **options)
    rows = [score_slice(make, piece.x, seed) for seed, piece in enumerate(slices)]
    return pd.DataFrame(rows)[SCORES].astype(float).mean()


def main(folder):
    slices = draw_slices(sensors(folder), QUICK.slices, np.random.default_rng(0))
    curve = {stop: mean_scores(slices, "pvsgen", preset="paper", series_por=stop) for stop in STOPS}
    print(pd.DataFrame(curve).T.rename_axis("series_por").round(3))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
