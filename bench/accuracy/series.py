"""How good `trees` is on whole real series, and what each part of it earns.

Run: python -m bench.accuracy.series DATA_FOLDER [PICTURE.png]
"""

import sys
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import lightgbm
import numpy as np
import pandas as pd

import synthmark as sm
from synthmark.generators.decomposition import seasonality, structure
from synthmark.generators.trees import guide, long_series, panel

# By data set: the column to forecast, the lags that the forecaster sees, and the last rows that it is tested on.
FORECASTS = {
    "grid_demand": ("mw", [48, 96, 336], 672),
    "bank_calls": ("calls", [169, 338, 845], 5070),
    "chicago_riders": ("ridership", [7, 14, 21, 28], 730),
}


def field(folder, name):
    return sm.read(folder / "field" / f"{name}.parquet")


def fitted(real, seed=0):
    return sm.generator("trees", random_state=seed).fit(real)


def forecast_ratio(folder, name):
    """The error on later real data of a forecaster trained on synthetic data, over that of one trained on real data."""
    column, lags, tested = FORECASTS[name]
    real = field(folder, name)
    real = real[[real.columns[0], column]]

    def inputs(frame):
        at = frame.iloc[:, 0].dt
        return np.column_stack([*(frame[column].shift(lag) for lag in lags), at.hour * 60 + at.minute, at.day_of_week])

    errors = []
    for past in (real[:-tested], fitted(real[:-tested]).sample()):
        model = lightgbm.LGBMRegressor(n_estimators=150, n_jobs=1, verbose=-1)
        model.fit(inputs(past)[lags[-1] :], past[column][lags[-1] :])
        errors.append(np.abs(model.predict(inputs(real)[-tested:]) - real[column][-tested:]).mean())
    return errors[1] / errors[0]


def volatility_memory(folder):
    model = fitted(field(folder, "sp500"))
    return np.median([np.log(model.sample()["close"]).diff().abs().autocorr(20) for _ in range(9)])


def daily_memory(folder):
    """The autocorrelation of indoor humidity a day apart, in a run three times as long as the real one."""
    real = sm.read(folder / "appliances_energy.parquet")[["date", "T1", "RH_1"]]
    return fitted(real).sample(3 * len(real))["RH_1"].autocorr(144)


def response(folder):
    """The correlation between two stations' riders, beyond their common week."""
    fake = fitted(field(folder, "chicago_riders")).sample()
    return fake["Austin"].diff(7).corr(fake["Quincy_Wells"].diff(7))


def lowest_capacity(folder):
    """The fifth percentile of aged discharges, in ampere-hours."""
    model = fitted(sm.read(folder / "battery_nasa_b0005.parquet"))
    curves = model.sample(entities=100, given={"discharge": (150, 168)}).groupby("discharge")
    return np.quantile([-np.trapezoid(c["Current_measured"], c["Time"]) / 3600 for _, c in curves], 0.05)


# Each part, how to take it out, and the measure that it is there for.
ABLATIONS = {
    "calendar": (
        lambda: mock.patch.object(seasonality, "_candidate_terms", return_value=[]),
        lambda folder: forecast_ratio(folder, "bank_calls"),
    ),
    "drivers": (lambda: mock.patch.object(structure, "choose_responses", return_value=[]), response),
    "guide": (lambda: mock.patch.object(guide, "MIN_ROWS", np.inf), daily_memory),
    "volatility": (lambda: mock.patch.object(long_series, "_clusters", return_value=False), volatility_memory),
    "envelope": (lambda: mock.patch.object(panel, "_ATTEMPTS", 1), lowest_capacity),
}


def plot_every_series(folder, path):
    """The first numeric column of each: real and synthetic at full length, and then a short stretch."""
    from matplotlib.figure import Figure

    pairs = []
    for file in sorted([*folder.glob("*.parquet"), *folder.glob("*.csv"), *folder.glob("field/*.parquet")]):
        real = sm.read(file)[:20_000]
        if len(real) > 300 and (schema := sm.inspect(real)).kind == "series":
            numbers = [c for c in real if schema.roles[c] == "number" and c != schema.time and real[c].nunique() > 20]
            if numbers:
                fake = fitted(real).sample()
                pairs.append((f"{file.stem}\n{numbers[0]}", real[numbers[0]], fake[numbers[0]]))
    figure = Figure(figsize=(20, 1.3 * len(pairs)), layout="constrained")
    for row, (title, *sides) in zip(figure.subplots(len(pairs), 4, sharey="row"), pairs, strict=True):
        for i, side in enumerate(sides):
            x = side.to_numpy(float)
            row[i].plot(x, linewidth=0.4, color=("black", "tab:blue")[i])
            row[2 + i].plot(x[len(x) // 2 :][:336], linewidth=0.7, color=("black", "tab:blue")[i])
        row[0].set_ylabel(title, size=7, parse_math=False)
    figure.savefig(path, dpi=70)


def main(folder, picture=None):
    if picture:
        plot_every_series(folder, picture)
        return
    print(pd.Series({name: forecast_ratio(folder, name) for name in FORECASTS}, name="forecast ratio").round(2))
    for part, (without, measure) in ABLATIONS.items():
        figures = []
        for setting in (nullcontext(), without()):
            with setting:
                figures.append(measure(folder))
        print(f"{part}: {figures[0]:.2f} with it, {figures[1]:.2f} without", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
