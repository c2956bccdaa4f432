"""Each network's fit and sample on a GPU and on the same machine's CPU. Run: python -m bench.accuracy.devices"""

from functools import partial

import synthmark as sm
from bench.asv.common import log, table
from synthmark.evaluation.trials import run_trial

TABLES = {"epochs": 10}
OPTIONS = {
    "lstm": {"epochs": 20},
    "timegan": {"preset": "driving", "iterations": 50},
    "rtsgan": {"preset": "driving", "iterations": 100, "epochs": 5},
}


def main():
    for method in (method for method in sm.methods() if method.needs_torch):
        real, kind = (table(30_000), "table") if "table" in method.kinds else (log(3000), "series")
        makers = [
            partial(sm.generator, method.name, device=d, **OPTIONS.get(method.name, TABLES)) for d in ("cuda", "cpu")
        ]
        _, gpu, cpu = (run_trial(make, real, {"kind": kind}, 0, [{"n": 30_000}]) for make in (makers[0], *makers))
        fits, samples = (
            f"{a:.2f} s against {b:.2f} s"
            for a, b in [(gpu.fit_seconds, cpu.fit_seconds), (*gpu.sample_seconds, *cpu.sample_seconds)]
        )
        print(f"{method.name}: fit {fits}; sample {samples}", flush=True)


if __name__ == "__main__":
    main()
