from typing import Any

from synthmark.kernels.checks import Floats

# Scores are NaN for input that is not finite.
class PairScorer:
    def __init__(self, plan: Any) -> None: ...
    def one(self, real: Any, synthetic: Any, center: bool) -> float: ...
    def many(
        self, real: Floats, synthetic: Floats, center: bool, out: Floats, first: int, stop: int
    ) -> None: ...

class LongPair:
    def __init__(self, height: int, width: int) -> None: ...
    def transform_columns(
        self, short: PairScorer, real: Floats, synthetic: Floats, first: int, stop: int
    ) -> None: ...
    def transform_rows(self, plan: Any, first: int, stop: int) -> tuple[float, float, float, float]: ...
    def finish(
        self,
        power: float,
        miss: float,
        level_a: float,
        level_b: float,
        first_a: float,
        first_b: float,
        center: bool,
    ) -> float: ...

# The common length of two plain, contiguous, 1-D float64 arrays; else 0.
def ready_length(real: object, synthetic: object) -> int: ...
def resample(x: Floats, out: Floats) -> None: ...
