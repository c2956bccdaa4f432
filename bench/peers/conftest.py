"""Times each kernel beside its peers, on one input and one thread count, and prints the ratios."""

import time

import pytest
from threadpoolctl import threadpool_limits

from synthmark.kernels import get_threads

OURS = "synthmark"
_seconds = {}


@pytest.fixture
def race(benchmark):
    """`race(work, who, calls, agree)` times `calls[who]`, and checks a peer's answer against ours.

    Slow work runs once.
    """

    def run(work, who, calls, agree, loops=1, slow=False):
        call = calls[who]
        time.sleep(0.3)  # the last library's threads may still be spinning
        with threadpool_limits(get_threads()):
            rounds = 1
            if not slow:
                call()  # imports, plans and caches
                started = time.perf_counter()
                call()
                rounds = int(min(max(1.5 / loops / (time.perf_counter() - started), 3), 101))
            benchmark.group = work
            answer = benchmark.pedantic(call, rounds=rounds, iterations=loops)
        _seconds.setdefault(work, {})[who] = benchmark.stats["median"]
        if who != OURS:
            assert agree(calls[OURS](), answer)

    return run


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section(f"median times on {get_threads()} thread(s)")
    for work, times in _seconds.items():
        for peer in (name for name in times if name != OURS and OURS in times):
            ours, theirs = times[OURS] * 1e3, times[peer] * 1e3
            terminalreporter.line(f"{work:<36}{ours:>10.4g} ms   {peer:<26}{theirs:>10.4g} ms{theirs / ours:>11,.1f}x")
