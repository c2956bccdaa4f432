import numpy as np

from synthmark.kernels.checks import Floats

class ColumnStep:
    def __init__(
        self,
        column: int,
        base: int,
        cells: np.ndarray,
        weights: Floats,
        edges: Floats,
        edge_starts: np.ndarray,
        branches: np.ndarray,
        biases: Floats,
        limits: Floats,
        trees: np.ndarray,
        tree_starts: np.ndarray,
        bin_edges: Floats,
        piece_ends: Floats,
        lows: Floats,
        highs: Floats,
        low: float,
        high: float,
        per_unit: float,
        masses: Floats,
        reach: float,
        scale: int,
        adds_line: bool,
    ) -> None: ...
    def hold_in_gaps(self, pattern: int, last: int, is_gap: np.ndarray) -> None: ...

# Fills the steps' columns in one row of `table` for each row of `uniforms`, from row `first` on.
def run_steps(steps: list[ColumnStep], table: Floats, uniforms: Floats, first: int) -> None: ...
