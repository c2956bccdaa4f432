from synthmark.kernels.checks import Floats

# x is (n, d). A negative pen or epsilon switches that rule off. None if a value is not finite.
def binseg(x: Floats, n_bkps: int, pen: float, epsilon: float, min_size: int, jump: int) -> list[int] | None: ...
