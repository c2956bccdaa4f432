"""What a task costs on Dask, beside its own work. Run: python -m bench.accuracy.cluster"""

import time
from functools import partial

from distributed import Client

import synthmark as sm
from bench.asv.common import table
from synthmark.evaluation.comparison import Comparison
from synthmark.evaluation.trials import run_trial
from synthmark.execution.tasks import Task, run


def seconds(call):
    started = time.perf_counter()
    return call(), time.perf_counter() - started


def main():
    sm.kernels.set_threads(1)
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        executor, real = client.get_executor(), table(30_000)
        run([Task("", abs, (1,))] * 4, executor)
        print(f"An empty task: {seconds(lambda: run([Task('', abs, (1,))] * 400, executor))[1] / 400 * 1e3:.1f} ms")
        for name, options in (("trees", {}), ("tvae", {"epochs": 5})):
            tasks = [
                Task("", run_trial, (partial(sm.generator, name, **options), real, {}, seed), name) for seed in range(8)
            ]
            outcomes, wall = seconds(partial(run, tasks, executor))
            work = sum(o.value.fit_seconds + o.value.sample_seconds[0] for o in outcomes) / 8
            print(f"{name} on 30,000 rows: {work:.2f} s of work and {2 * wall / 8 - work:.2f} s more, a task")
        comparison = Comparison(real, ["trees"], 0)
        fits = run(comparison.tasks, executor)
        scored, scoring = seconds(partial(run, comparison.scoring_tasks(fits), executor))
        print(f"Scoring, in the workers: {scoring / len(fits):.2f} s a fit")
        print(f"The leaderboard, on the client: {seconds(partial(comparison.leaderboard, fits, scored))[1]:.2f} s")
        series = sm.kernels.simulate_arima(250, ar=[0.6], ma=[0.3], d=1, paths=20_000, random_state=0)
        for label, spread in (("one thread", None), ("two workers", executor)):
            wall, cpu = time.perf_counter(), time.process_time()
            sm.kernels.auto_arima(series, executor=spread)
            print(
                f"20,000 series, {label}: {time.perf_counter() - wall:.1f} s, {time.process_time() - cpu:.1f} s "
                "of it the client's"
            )


if __name__ == "__main__":
    main()
