"""Small seeded data sets with every kind of column."""

import numpy as np
import pandas as pd

from synthmark.kernels import simulate_arima


def _awkward_columns(n):
    return {
        "constant": 7,
        "empty": np.nan,
        "email": [f"user{i}@example.org" for i in range(n)],
        "record_id": np.arange(n, dtype=np.int32) + 500,
    }


def table(n=600, seed=0):
    rng = np.random.default_rng(seed)
    age = rng.integers(18, 80, n)
    return pd.DataFrame(
        {
            "age": age,
            "income": np.where(rng.random(n) < 0.1, np.nan, np.round(age * 50 + rng.gamma(2, 200, n), 2)),
            "plan": pd.Categorical(np.where(age + rng.normal(0, 8, n) > 60, "senior", rng.choice(["a", "b"], n))),
            "city": rng.choice(np.array(["Oslo", "Lima", "NA", None], object), n, p=[0.5, 0.3, 0.1, 0.1]),
            "active": rng.random(n) < 0.3,
            "visits": pd.array(np.where(rng.random(n) < 0.2, None, rng.poisson(2, n)), "Int64"),
            "joined": pd.Timestamp("2020-01-01", tz="Europe/Oslo") + pd.to_timedelta(rng.integers(0, 9000, n), "h"),
            **_awkward_columns(n),
        }
    )


def log(n=600, seed=0):
    slow, fast = simulate_arima(n, ar=[0.9], paths=2, random_state=seed)
    temperature = np.round(20 + 3 * np.sin(np.arange(n) / 23) + 0.4 * slow, 2)
    return pd.DataFrame(
        {
            "when": pd.date_range("2024-03-29", periods=n, freq="10min", tz="Europe/Oslo"),
            "temperature": np.where(np.arange(n) % 50 > 44, np.nan, temperature),
            "load": np.round(100 + 10 * fast + 8 * temperature).astype(np.int16),
            "mode": np.where(slow > 1, "heat", "idle"),
            **_awkward_columns(n),
        }
    )


def cycles(count=12, seed=0):
    rng = np.random.default_rng(seed)
    curves = []
    for cycle in range(count):
        n = int(rng.integers(50, 70))
        volts = 4.2 - np.linspace(0, 1, n) ** 2 + rng.normal(0, 0.02, n)
        columns = {"cycle": cycle, "second": 5 * np.arange(n), "cell": "ab"[cycle % 2], "volts": volts.round(2)}
        curves.append(pd.DataFrame(columns | {"amps": rng.normal(2, 0.05, n).round(2)}))
    return pd.concat(curves, ignore_index=True)


def calls(n=6000, seed=0):
    """Three years of emergency calls: more in summer, by day and on weekdays.

    Grass burns in summer, alarms ring at night.
    """
    rng = np.random.default_rng(seed)
    hours = pd.date_range("2021", "2024", freq="h", inclusive="left")
    summer = np.isin(hours.month, [6, 7, 8])
    odds = (1 + summer) * (1 + (hours.day_of_week < 5)) * (1 + 2 * (hours.hour >= 8))
    picked = rng.choice(len(hours), n, p=odds / odds.sum())
    start, area = (
        hours[picked] + pd.to_timedelta(rng.integers(3600, size=n), "s"),
        rng.choice(4, n, p=[0.4, 0.3, 0.2, 0.1]),
    )
    kind = np.where(summer[picked] & (rng.random(n) < 0.6), "grass", "house")
    columns = {"start": start, "end": start + pd.to_timedelta(rng.integers(600, 7200, n), "s"), "year": start.year}
    place = {"x": rng.normal(10 * area).round(2), "y": rng.normal(size=n).round(2), "area": 441 + area}
    return pd.DataFrame(columns | place | {"type": np.where(start.hour < 8, "alarm", kind).astype(object)})
