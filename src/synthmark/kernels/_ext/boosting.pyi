import numpy as np

from synthmark.kernels.checks import Floats

TREE: np.dtype

# codes is (rows, features) of uint8, and feature f has starts[f + 1] - starts[f] bins. Boosting starts
# from the log-odds in offsets. Returns TREE records.
def fit_dichotomy(
    codes: np.ndarray,
    yes: np.ndarray,
    starts: np.ndarray,
    unordered: np.ndarray,
    offsets: Floats,
    rate: float,
    evidence: float,
    min_rows: float,
    rounds: int,
) -> np.ndarray: ...

# One tree with eight steps over a feature that bins `means`. Both outcomes must occur in `yes`.
def fit_staircase(
    codes: np.ndarray, feature: int, yes: np.ndarray, scores: Floats, means: Floats, variance: float, bias: float
) -> np.ndarray: ...
def logits(trees: np.ndarray, codes: np.ndarray, rows: np.ndarray) -> Floats: ...

# A quantile for each row of codes, by one uniform number. The first five are the arrays of NestedDichotomies.
def draw_quantiles(
    branches: np.ndarray,
    biases: Floats,
    tree_starts: np.ndarray,
    trees: np.ndarray,
    bin_edges: Floats,
    codes: np.ndarray,
    uniforms: Floats,
) -> Floats: ...

# 0 for NaN, and else one more than the number of edges at or below the value.
def bin_values(x: Floats, edges: Floats, out: np.ndarray) -> None: ...
