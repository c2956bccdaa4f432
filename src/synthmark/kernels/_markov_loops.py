"""The Markov kernels' loops. Importing this imports Numba."""

from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils
from numba.extending import intrinsic

from synthmark.kernels._jit import compiled
from synthmark.kernels.checks import Floats

_BLOCK, _FEW_EDGES = 512, 200
_LANES = 8
_TILE_ROWS = 8 if binding.get_host_cpu_features().get("avx512f") else 4  # eight registers of sums


@compiled
def bin_values(x: Floats, edges: Floats, states: np.ndarray) -> None:
    """Few edges are all compared, with a block of values at a time, which vectorises."""
    block, counts = np.empty(_BLOCK), np.empty(_BLOCK, np.int64)
    for start in range(0, len(x), _BLOCK):
        n = min(_BLOCK, len(x) - start)
        for j in range(x.shape[1]):
            for t in range(n):
                block[t], counts[t] = x[start + t, j], 0
            if edges.shape[1] > _FEW_EDGES:
                counts[:n] = np.searchsorted(edges[j], block[:n], "right")
            else:
                for edge in edges[j]:
                    for t in range(n):
                        counts[t] += edge <= block[t]
            for t in range(n):
                states[start + t, j] = counts[t]


@compiled
def count_transitions(states: np.ndarray, entities: np.ndarray, counts: np.ndarray) -> bool:
    """Adds to counts[column, from, to], and says whether every state was in range. `entities` may be empty."""
    size = np.uint64(counts.shape[1])
    for j in range(states.shape[1]):
        own, before = counts[j].ravel(), np.uint64(states[0, j])
        if before >= size:
            return False
        for t in range(1, states.shape[0]):
            now = np.uint64(states[t, j])  # a negative state wraps far past the size
            if now >= size:
                return False
            if len(entities) == 0 or entities[t] == entities[t - 1]:
                own[before * size + now] += 1
            before = now
    return True


@intrinsic
def _multiply_tile(context: Any, a: Any, b: Any, product: Any, row: Any, column: Any, depth: Any) -> Any:
    """One tile of a @ b, held in vector registers, which Numba's loop vectoriser cannot do. All are equally wide."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        a, b, product = (context.make_array(signature.args[i])(context, builder, arguments[i]) for i in range(3))
        row, column, depth = arguments[3:]
        width, vector = builder.extract_value(a.shape, 1), ir.VectorType(ir.DoubleType(), _LANES)
        first_lane = ir.Constant(ir.VectorType(ir.IntType(32), _LANES), None)

        def at(array: Any, i: Any, j: Any, kind: Any) -> Any:
            return builder.bitcast(builder.gep(array.data, [builder.add(builder.mul(i, width), j)]), kind.as_pointer())

        rows = [builder.add(row, row.type(i)) for i in range(_TILE_ROWS)]
        sums = [cgutils.alloca_once_value(builder, ir.Constant(vector, None)) for _ in rows]
        with cgutils.for_range(builder, depth) as loop:
            right = builder.load(at(b, loop.index, column, vector), align=8)
            for i, total in zip(rows, sums, strict=True):
                left = builder.load(at(a, i, loop.index, vector.element))
                left = builder.insert_element(ir.Constant(vector, None), left, ir.IntType(32)(0))
                term = builder.fmul(builder.shuffle_vector(left, left, first_lane), right, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        for i, total in zip(rows, sums, strict=True):
            builder.store(builder.load(total), at(product, i, column, vector), align=8)

    return numba.void(a, b, product, numba.intp, numba.intp, numba.intp), build


@numba.njit(inline="always")
def _multiply(a: Floats, b: Floats, product: Floats, size: int) -> None:
    for row in range(0, size, _TILE_ROWS):
        for column in range(0, size, _LANES):
            _multiply_tile(a, b, product, row, column, size)  # type: ignore[call-arg]


@numba.njit(inline="always")
def _copy(source: Floats, target: Floats, size: int) -> int:
    """Returns how many values are not finite."""
    violations = 0
    for j in range(size):
        target[j] = source[j]
        violations += not abs(source[j]) < np.inf
    return violations


@compiled
def raise_matrices(matrices: Floats, power: int, out: Floats) -> bool:
    """By repeated squaring, for a power from 1. Says whether every entry was finite."""
    size = matrices.shape[1]
    padded = -(-size // _LANES) * _LANES
    space = np.zeros(3 * padded * padded + _LANES)
    start = -(np.intp(space.ctypes.data) // 8) % _LANES  # a vector that straddles cache lines takes two loads
    work = space[start : start + 3 * padded * padded].reshape(3, padded, padded)
    base, current, spare = work[0], work[1], work[2]
    top, violations = 0, 0
    while power >> (top + 1):
        top += 1
    for m in range(len(matrices)):
        for i in range(size):
            violations += _copy(matrices[m, i], base[i], size)
        latest = base
        for bit in range(top - 1, -1, -1):
            _multiply(latest, latest, spare, size)
            if (power >> bit) & 1:
                _multiply(spare, base, current, size)
            else:
                current, spare = spare, current
            latest = current
        for i in range(size):
            _copy(latest[i], out[m, i], size)
    return violations == 0


@compiled
def draw_ahead(
    x: Floats, states: np.ndarray, ends: Floats, values: Floats, first: int, seed: np.uint64, out: Floats
) -> None:
    """Rows from `first` on. `ends` is (steps, columns, from, to): the cumulative probabilities of each move."""
    for i in range(len(out)):
        parent, step = (first + i) % len(x), (first + i) // len(x) % len(ends)
        for j in range(x.shape[1]):
            # SplitMix64 of the cell's number, so that a cell's draw does not depend on which thread makes it.
            z = seed + np.uint64((first + i) * x.shape[1] + j + 1) * np.uint64(0x9E3779B97F4A7C15)
            z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            z ^= z >> np.uint64(31)
            uniform, pick = np.int64(z >> np.uint64(32)) / 2.0**32, np.int64(z & np.uint64(0xFFFFFFFF))
            state, reached = states[parent, j], 0
            for k in range(ends.shape[3] - 1):
                reached += ends[step, j, state, k] <= uniform
            moved = values[j, reached, (pick * values.shape[2]) >> 32]
            out[i, j] = x[parent, j] if reached == state else moved
