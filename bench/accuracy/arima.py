"""How `auto_arima` agrees with statsforecast. Run: python -m bench.accuracy.arima DATA_FOLDER"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from statsforecast.models import AutoARIMA

from synthmark import kernels as k
from synthmark.studies.pvsgen.data import sensors
from synthmark.studies.pvsgen.trials import draw_slice


def m3_cases(folder):
    cases = []
    for _, rows in pd.read_parquet(folder / "m3_sample.parquet").groupby("series"):
        train, test = (rows.loc[rows["split"] == part, "value"].to_numpy() for part in ("train", "test"))
        cases.append(("M3", train, test, {"MONTHLY": 12, "QUARTERLY": 4}.get(rows["period"].iloc[0], 1)))
    return cases


def sensor_cases(folder, count):
    rng, kinds = np.random.default_rng(1), sensors(folder)
    slices = [draw_slice(kinds[i % len(kinds)], 256, rng).x for i in range(count)]
    return [("sensors", x[:-6], x[-6:], 1) for x in slices]


def measure(cases):
    rows = []
    for source, train, test, m in cases:
        with warnings.catch_warnings(action="ignore"):
            peer = AutoARIMA(season_length=m).fit(train)
        (p, q, P, Q, _, d, D), terms, bar = peer.model_["arma"], peer.model_["coef"], peer.model_["aicc"] + 2
        ours = k.auto_arima(train, season_length=m)
        constant = {"include_mean": "intercept" in terms, "include_drift": "drift" in terms}
        refit = k.fit_arima(train, (p, d, q), seasonal_order=(P, D, Q), season_length=m, **constant)
        same, scale = (ours.order[1], ours.seasonal_order[1]) == (d, D), np.abs(train[m:] - train[:-m]).mean()
        rows.append(
            {
                "source": source,
                "same differencing": same,
                "AICc within 2": same and ours.aicc <= bar,
                "refit within 2": refit.aicc <= bar,
                "our MASE": np.abs(ours.forecast(len(test)) - test).mean() / scale,
                "their MASE": np.abs(peer.predict(len(test))["mean"] - test).mean() / scale,
            }
        )
    return pd.DataFrame(rows)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    print(measure(m3_cases(folder) + sensor_cases(folder, 300)).groupby("source").mean().round(3).to_string())
