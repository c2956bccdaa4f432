"""How good `trees` is on real data. Run: python -m bench.accuracy.trees DATA_FOLDER"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import synthmark as sm
from synthmark.evaluation.folds import split_in_half
from synthmark.schema.inference import prepare

TABLE_SCORES = ["detector_auc", "nearer_to_training", "shape_error", "trend_error"]
# Shape and trend errors are against held-out rows, so much of each is sampling noise, which the training rows have
# too. Their targets are therefore ratios to the training rows' errors.
MOST_SHAPE_RATIO = 1.1
TABLES = {  # the most that the detector's AUC, the share nearer to training and the trend error's ratio may be
    "adult.parquet": (0.53, 0.52, 1.15),
    "online_shoppers.parquet": (0.57, 0.525, 1.3),
    "fire_toronto.parquet": (0.60, 0.535, 1.5),
    "abalone.csv": (0.58, 0.54, 1.0),
}
OTHER_TABLES = ["dispatch_montgomery.parquet", "ozone_eighthr.parquet", "as_saved/breast_cancer.data"]
SERIES = ["stock_google.csv", "driving_events.csv", "appliances_energy.parquet"]


def split_scores(real, kind, splits, names):
    """Fit on a random half of the rows, or of blocks of 48, and score against the other half."""
    data, rows = prepare(real, kind), []
    for split in range(splits):
        fold = split_in_half(real, data, None, 0, split, block=48)
        started = time.perf_counter()
        model = sm.generator("trees", random_state=split).fit(fold.frame, **fold.layout)
        seconds, scorer = time.perf_counter() - started, fold.scorer
        wanted = [measure for measure in scorer.measures.strict() if set(measure.names) & set(names)]
        scores = scorer.score(scorer.featurizer.view(model.sample()), wanted)
        rows.append(
            {name: scores[name].value for name in names}
            | {f"real {n}": scores[n].reference for n in names if n != "nearer_to_training"}
            | {"fit s": seconds}
        )
    return pd.DataFrame(rows).mean()


def table_scores(real, splits=5):
    return split_scores(real, "table", splits, [*TABLE_SCORES, "exact_copy_share"])


def response_times(folder):
    """The synthetic median and 90th percentile, over the real ones."""
    real = sm.read(folder / "fire_toronto.parquet")
    sides = (sm.generator("trees", random_state=0).fit(real).sample(), real)
    fake, true = ((side["TFS_Arrival_Time"] - side["TFS_Alarm_Time"]).quantile([0.5, 0.9]) for side in sides)
    return (fake / true).tolist()


def aged_capacities(folder):
    """In ampere-hours, for the real discharges 150 to 168 and for 500 synthetic ones."""
    real = sm.read(folder / "battery_nasa_b0005.parquet")
    fake = sm.generator("trees", random_state=0).fit(real).sample(entities=500, given={"discharge": (150, 168)})
    return [
        side.groupby("discharge")[["Current_measured", "Time"]].apply(
            lambda curve: -np.trapezoid(*curve.to_numpy().T) / 3600
        )
        for side in (real[real["discharge"] >= 150], fake)
    ]


def long_run_errors(real, rows_per_day):
    """Each column's worst error in a run ten times the input's length. The daily cycle's is in standard deviations."""
    sides = [real, sm.generator("trees", random_state=0).fit(real).sample(10 * len(real))]
    hours = [side["Hour"] if "Hour" in side else side["date"].dt.hour for side in sides]
    a, b = numbers = [side.select_dtypes("number").drop(columns="Hour", errors="ignore") for side in sides]
    lags = sorted({1, 2, 6, 12, 24, rows_per_day // 2, rows_per_day})
    acf = [pd.DataFrame([x.corrwith(x.shift(lag)) for lag in lags]) for x in numbers]
    cycles = [x.groupby(hour).mean() - x.mean() for x, hour in zip(numbers, hours, strict=True)]
    return pd.DataFrame(
        {
            "spread": (b.std() / a.std() - 1).abs(),
            "autocorrelation": (acf[0] - acf[1]).abs().max(),
            "cross-correlation": (a.corr() - b.corr()).abs().max(),
            "daily cycle": (cycles[0] - cycles[1]).abs().max() / a.std(),
        }
    )


def main(folder):
    tables = {name: table_scores(sm.read(folder / name)) for name in [*TABLES, *OTHER_TABLES]}
    series = {name: split_scores(sm.read(folder / name), "series", 20, TABLE_SCORES[:2]) for name in SERIES}
    for table in (tables, series):
        print(pd.DataFrame(table).T.round(3).to_string())
    for name, rows_per_day in (("appliances_energy.parquet", 144), ("seoul_bike.parquet", 24)):
        errors = long_run_errors(sm.read(folder / name), rows_per_day)
        print(name, errors.agg(["median", "max"]).round(3), errors["autocorrelation"].nlargest(4).round(3), sep="\n")
    print("Toronto's response times, over the real ones:", np.round(response_times(folder), 3))
    for side in aged_capacities(folder):
        print(f"Capacity of {len(side)} aged curves:", side.quantile([0.05, 0.5, 0.95]).round(3).tolist())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
