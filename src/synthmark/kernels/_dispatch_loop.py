"""The dispatch loop. Importing this imports Numba."""

import numpy as np

from synthmark.kernels._jit import compiled
from synthmark.kernels.checks import Floats


@compiled
def serve(
    order: np.ndarray,
    starts: Floats,
    durations: Floats,
    places: Floats,
    needs: np.ndarray,
    xs: Floats,
    ys: Floats,
    firsts: np.ndarray,
    free_at: Floats,
    in_use: np.ndarray,
    sent: np.ndarray,
) -> None:
    """Vehicles stand at (xs, ys), sorted by type; type k is those from firsts[k] to firsts[k + 1]."""
    distances = np.empty(len(xs))
    # Floats that are not negative sort as their bits do, and a minimum of integers vectorises.
    keys, busy = distances.view(np.int64), np.array([np.inf]).view(np.int64)[0]
    for call in order:
        now, x, y, count = starts[call], places[call, 0], places[call, 1], 0
        for v in range(len(xs)):
            is_out = free_at[v] > now
            distances[v] = np.inf if is_out else (xs[v] - x) ** 2 + (ys[v] - y) ** 2
            count += is_out
        in_use[call] = count
        for kind in range(needs.shape[1]):
            own = keys[firsts[kind] : firsts[kind + 1]]
            for _ in range(needs[call, kind]):
                nearest = busy
                for v in range(len(own)):
                    nearest = min(nearest, own[v])
                if nearest == busy:
                    break
                v = 0
                while own[v] != nearest:
                    v += 1
                own[v], free_at[firsts[kind] + v] = busy, now + durations[call]
                sent[call, kind] += 1
