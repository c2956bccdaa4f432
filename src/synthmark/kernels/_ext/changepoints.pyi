from synthmark.kernels.checks import Floats

KINDS: dict[str, int]
MOST_NORMAL_COLUMNS: int

# x is (n, d), with time as the last column for "linear". `floor` is added to each variance of "normal".
def partition(x: Floats, kind: int, floor: float, penalty: float, min_size: int) -> list[int]: ...

# The costs of the first 1 to n rows, and of the last 1 to n.
def costs_from_ends(x: Floats, kind: int, floor: float) -> tuple[Floats, Floats]: ...

# The same under the Gaussian kernel's cost. `columns` is (d, n).
def kernel_partition(columns: Floats, gamma: float, penalty: float, min_size: int) -> list[int]: ...
def kernel_costs_from_ends(columns: Floats, gamma: float) -> tuple[Floats, Floats]: ...
