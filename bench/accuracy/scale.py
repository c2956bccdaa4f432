"""Time and peak memory at large sizes, each in its own process. Run: python -m bench.accuracy.scale DATA_FOLDER"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import synthmark as sm
from synthmark.execution.tasks import Task, run
from synthmark.execution.worker import peak_megabytes


def measure(job, folder, rows):
    if job == "prdc and mmd":
        real, fake = np.random.default_rng(0).normal(size=(2, rows, 7))
        work = lambda: (sm.kernels.prdc(real, fake), sm.kernels.mmd(real, fake))  # noqa: E731
    else:
        adult = pd.read_parquet(folder / "adult.parquet")
        model = sm.generator("trees", random_state=0).fit(adult)
        sides = (
            [] if job == "trees, sample" else [adult if rows == len(adult) else model.sample(rows), model.sample(rows)]
        )
        work = {
            "trees, sample": lambda: model.sample(rows),
            "trees, fit": lambda: sm.generator("trees").fit(sides[0]),
            "evaluate": lambda: sm.evaluate(*sides),
        }[job]
    started = time.perf_counter()
    work()
    return f"{time.perf_counter() - started:6.2f} s {peak_megabytes():6.0f} MB"


if __name__ == "__main__":
    from bench.accuracy.scale import measure  # by a name that the child process can import

    jobs = [("prdc and mmd", 53_467), ("trees, sample", 10**6)]
    jobs += [(job, rows) for job in ("trees, fit", "evaluate") for rows in (32_561, 325_610)]
    tasks = [
        Task(f"{job}, {rows:,} rows", measure, (job, Path(sys.argv[1]), rows), f"{job} {rows}") for job, rows in jobs
    ]
    for task, outcome in zip(tasks, run(tasks), strict=True):
        print(f"{task.label:<30}", outcome.value or outcome.error)
