"""Seeded inputs. asv does not notice a change here, so raise VERSION with any that alters the work."""

import math

import numpy as np
import pandas as pd

VERSION = "2"


def error(value, floor):
    """For `track_`: asv takes larger as worse and compares by ratio, so errors need a floor, and NaN must raise."""
    if math.isnan(value):
        raise ValueError("the score is NaN")
    return max(float(value), floor)


def arma_series(n, seed=0):
    noise = np.random.default_rng(seed).normal(size=n + 2)
    x = noise[2:] + 0.4 * noise[1:-1]
    for t in range(2, n):
        x[t] += 0.6 * x[t - 1] - 0.3 * x[t - 2]
    return x.cumsum()


def demand(n, regressors, season=24):
    """A series that follows a season and up to three regressors, with ARMA errors; and those regressors."""
    rng, t = np.random.default_rng(0), np.arange(n)
    X = np.column_stack([np.sin(t / 58) + rng.normal(0, 0.3, n), rng.random(n) < 0.05, rng.normal(size=n)])
    X = np.ascontiguousarray(X[:, :regressors])
    return 50 + X @ [3, 5, 1][:regressors] + 2 * np.sin(2 * np.pi * t / season) + np.diff(arma_series(n + 1, 1)), X


def steps(n, columns=1):
    rng = np.random.default_rng(0)
    return np.repeat(rng.normal(0, 2, (20, columns)), n // 20, axis=0) + rng.normal(size=(n, columns))


def calls(n):
    """The arguments of `dispatch`: 84 stations, four vehicle types, and about twenty vehicles out."""
    rng = np.random.default_rng(0)
    fleet = np.column_stack([np.arange(84) % every == 0 for every in (1, 3, 3, 5)]).astype(int)
    needs = rng.poisson([3, 1, 0.5, 0.5], (n, 4))
    return rng.exponential(15, n).cumsum(), rng.gamma(2, 30, n), rng.random((n, 2)), needs, rng.random((84, 2)), fleet


def chain(n, stickiness=0.9):
    """Twenty states, each kept from the last step with the given chance."""
    rng = np.random.default_rng(0)
    return rng.integers(20, size=n + 1)[np.cumsum(rng.random(n) >= stickiness)]


def events(n, columns, seed=0):
    """A stream in which about 4% of the steps are rare."""
    rng = np.random.default_rng(seed)
    x = np.column_stack([np.convolve(rng.normal(size=n + 29), 0.9 ** np.arange(30), "valid") for _ in range(columns)])
    return x, x[:, 0] + np.abs(x[:, 1]) + rng.normal(size=n) > 7


def log(n, seed=0):
    t, rng = np.arange(n), np.random.default_rng(seed)
    drift = np.convolve(rng.normal(size=n + 59), 0.93 ** np.arange(60), "valid")
    heat = 20 + 3 * np.sin(2 * np.pi * t / 24) + 0.4 * drift
    columns = {"heat": heat.round(1), "load": (5 * heat + rng.normal(0, 4, n)).round()}
    return pd.DataFrame({"when": pd.date_range("2024", periods=n, freq="h"), **columns})


def table(n, seed=0):
    rng = np.random.default_rng(seed)
    age, job = rng.integers(18, 80, n), rng.choice(12, n, p=np.arange(1, 13) / 78)
    pay = np.exp(9 + job / 10 - ((age - 50) / 40) ** 2 + rng.normal(0, 0.3, n)).round(2)
    return pd.DataFrame(
        {
            "age": age,
            "job": np.char.add("job ", job.astype(str)).astype(object),
            "pay": pay,
            "bonus": np.where(rng.random(n) < job / 20, (pay * rng.random(n) / 10).round(), 0),
            "owner": rng.random(n) < pay / (pay + 12_000),
        }
    )
