"""Peak memory for each cell, in a fresh process for each job. Run: python -m bench.accuracy.memory [CELLS [COLUMNS]]

The figure includes the frames that the job is given, and leaves out the interpreter and its libraries.
"""

import sys

import numpy as np
import pandas as pd
import psutil

import synthmark as sm
from synthmark.execution.tasks import Task, run
from synthmark.execution.worker import peak_megabytes

_WARM_UP_ROWS = 500
_LABEL_EVERY = 5  # columns


def invented(kind, rows, columns, seed):
    """Linked numbers, with some columns of labels. It is made a column at a time, so that it sets no peak itself."""
    rng = np.random.default_rng(seed)
    memory = [0.99] if kind == "series" else []
    frame, x = {}, np.zeros(rows)
    for j in range(columns):
        x = 0.5 * x + sm.kernels.simulate_arima(rows, ar=memory, random_state=rng)
        is_label = j % _LABEL_EVERY == _LABEL_EVERY - 1
        frame[f"c{j}"] = np.array(["low", "high"], object)[(x > 0).astype(int)] if is_label else x.round(2)
    return pd.DataFrame(frame, copy=False)


def work(job, kind, rows, columns):
    real = invented(kind, rows, columns, seed=0)
    if job == "generate":
        sm.generator("trees", random_state=0, rounds=3).fit(real, kind=kind).sample()
    else:
        sm.evaluate(real, invented(kind, rows, columns, seed=1), kind=kind)


def measure(job, kind, rows, columns):
    work(job, kind, _WARM_UP_ROWS, columns)
    before = psutil.Process().memory_info().rss
    work(job, kind, rows, columns)
    return f"{(1e6 * peak_megabytes() - before) / (rows * columns):5.1f} bytes a cell"


if __name__ == "__main__":
    from bench.accuracy.memory import measure  # by a name that the child process can import

    cells = int(float(sys.argv[1])) if len(sys.argv) > 1 else 20_000_000
    columns = int(sys.argv[2]) if len(sys.argv) > 2 else 20
    tasks = [
        Task(f"{job}, {kind}", measure, (job, kind, cells // columns, columns), f"{job} {kind}")
        for job in ("generate", "evaluate")
        for kind in ("table", "series")
    ]
    for task, outcome in zip(tasks, run(tasks), strict=True):
        print(f"{task.label:<20}", outcome.value or outcome.error)
