"""Slow, obvious twins of the kernels."""

from fractions import Fraction
from itertools import pairwise

import numpy as np
from scipy import linalg, signal, spatial, special, stats
from scipy.spatial.distance import cdist, pdist


def resample(x, n):
    return np.interp(np.linspace(0, len(x) - 1, n), np.arange(len(x)), x)


def por(real, synthetic, center=False):
    n = max(len(real), len(synthetic))
    a, b = (resample(np.asarray(x, float), n) for x in (real, synthetic))
    if center:
        a, b = a - a.mean(), b - b.mean()
    a, b = np.abs(np.fft.fft(a)), np.abs(np.fft.fft(b))
    return np.sum(a**2) / (np.sum(a**2) + np.sum((a - b) ** 2))


def binseg(x, n_bkps=None, pen=None, epsilon=None, min_size=2, jump=1):
    """In exact arithmetic. Ties go to the earliest segment, and to the latest point in it."""
    columns = [[Fraction(float(v)) for v in column] for column in np.reshape(x, (len(x), -1)).T]

    def cost(start, end):
        return sum(sum(v * v for v in c[start:end]) - sum(c[start:end]) ** 2 / (end - start) for c in columns)

    ends = [len(x)]
    while True:
        segments = list(pairwise([0, *ends]))
        splits = [
            (cost(start, end) - cost(start, at) - cost(at, end), -start, at)
            for start, end in segments
            for at in range(start, end, jump)
            if min(at - start, end - at) >= min_size
        ]
        if (
            not splits
            or len(ends) - 1 == n_bkps
            or (pen is not None and max(splits)[0] <= pen)
            or (epsilon is not None and sum(cost(*segment) for segment in segments) <= epsilon)
        ):
            return ends
        ends = sorted([*ends, max(splits)[2]])


def arma_covariances(ar, ma, lags, terms=20_000):
    """For unit innovations, from the impulse response."""
    response = signal.lfilter(np.r_[1, ma], np.r_[1, -np.asarray(ar, float)], np.r_[1, np.zeros(terms)])
    return np.array([response[: len(response) - h] @ response[h:] for h in range(lags)])


def arma_loglik(w, ar, ma):
    """The density of one big normal vector, at the best innovation variance."""
    shape = linalg.toeplitz(arma_covariances(ar, ma, len(w)))
    variance = w @ linalg.solve(shape, w) / len(w)
    return stats.multivariate_normal(cov=variance * shape).logpdf(w)


def arma_forecast(w, ar, ma, h):
    shape = linalg.toeplitz(arma_covariances(ar, ma, len(w) + h))
    return shape[len(w) :, : len(w)] @ linalg.solve(shape[: len(w), : len(w)], w)


def arima_filter(noise, ar=(), ma=(), d=0):
    """From a zero state."""
    y = np.zeros(len(noise))
    for t in range(len(noise)):
        y[t] = noise[t]
        y[t] += sum(a * y[t - 1 - i] for i, a in enumerate(ar) if t > i)
        y[t] += sum(b * noise[t - 1 - i] for i, b in enumerate(ma) if t > i)
    for _ in range(d):
        y = np.cumsum(y)
    return y


def best_aicc(x, fit_arima, d, max_p, max_q):
    """What an exhaustive order search should find."""
    return min(
        fit_arima(x, (p, d, q), include_mean=constant, include_drift=constant and d == 1).aicc
        for p in range(max_p + 1)
        for q in range(max_q + 1)
        for constant in (False, True)
    )


def knn(queries, points, k):
    indices = np.argsort(cdist(queries, points, "sqeuclidean"), axis=1, kind="stable")[:, :k]
    return np.take_along_axis(cdist(queries, points), indices, axis=1), indices


def prdc(real, synthetic, k):
    real_radii, synthetic_radii = (np.sort(cdist(x, x), axis=1)[:, k] for x in (real, synthetic))
    distances = cdist(real, synthetic)
    in_real_ball = distances < real_radii[:, None]
    return {
        "precision": in_real_ball.any(axis=0).mean(),
        "recall": (distances < synthetic_radii).any(axis=1).mean(),
        "density": in_real_ball.sum() / (k * len(synthetic)),
        "coverage": in_real_ball.any(axis=1).mean(),
    }


def mmd(real, synthetic, gamma=None):
    if gamma is None:
        distances = pdist(np.vstack([real, synthetic]))
        gamma = 0.5 / np.median(distances[distances > 0]) ** 2

    def mean_kernel(a, b):
        return np.exp(-gamma * cdist(a, b, "sqeuclidean")).mean()

    return mean_kernel(real, real) + mean_kernel(synthetic, synthetic) - 2 * mean_kernel(real, synthetic)


def silhouette(points, labels):
    scores = []
    for distances, label in zip(cdist(points, points), labels, strict=True):
        own = distances[labels == label]
        other = min(distances[labels == name].mean() for name in set(labels) - {label})
        a = own.sum() / max(len(own) - 1, 1)
        scores.append((other - a) / max(a, other) if len(own) > 1 and max(a, other) > 0 else 0)
    return np.mean(scores)


def dunn(points, labels):
    distances, same = cdist(points, points), labels[:, None] == labels
    return distances[~same].min() / distances[same].max()


def dispatch(starts, durations, places, needs, stations, fleet):
    """Each station keeps a list of when its vehicles of each type come back."""
    back = [[[-np.inf] * count for count in station] for station in fleet]
    in_use, sent = [0] * len(starts), [[0] * len(fleet[0]) for _ in starts]
    for call in sorted(range(len(starts)), key=lambda call: starts[call]):
        now, (x, y) = starts[call], places[call]
        in_use[call] = sum(time > now for station in back for times in station for time in times)
        nearest = sorted(range(len(stations)), key=lambda s: (stations[s][0] - x) ** 2 + (stations[s][1] - y) ** 2)
        for kind, needed in enumerate(needs[call]):
            for station in nearest:
                if sent[call][kind] == needed:
                    break
                for vehicle, time in enumerate(back[station][kind]):
                    if time <= now and sent[call][kind] < needed:
                        back[station][kind][vehicle] = now + durations[call]
                        sent[call][kind] += 1
    return in_use, sent


def transition_matrix(states, n_states, entities=None):
    counts = np.zeros((n_states, n_states))
    for t in range(1, len(states)):
        if entities is None or entities[t] == entities[t - 1]:
            counts[states[t - 1], states[t]] += 1
    return np.array([row / row.sum() if row.any() else np.eye(n_states)[i] for i, row in enumerate(counts)])


def augment(x, edges, transitions, values, n, horizon, rng):
    """Vectorised over rows, a column at a time."""
    parents, steps, out = np.arange(n) % len(x), np.arange(n) // len(x) % horizon, np.empty((n, x.shape[1]))
    for j, (column, cuts, chain) in enumerate(zip(x.T, edges, transitions, strict=True)):
        ends = np.array([np.linalg.matrix_power(chain, h + 1) for h in range(horizon)]).cumsum(axis=2)
        states = np.searchsorted(cuts, column, "right")[parents]
        reached = (ends[steps, states, :-1] <= rng.random((n, 1))).sum(axis=1)
        out[:, j] = np.where(
            reached == states, column[parents], values[j, reached, rng.integers(values.shape[2], size=n)]
        )
    return out


def segment_cost(x, name):
    """The cost of x[start:end], from its definition. Rows with NaN are left out, and keep their time."""
    rows = np.reshape(x, (len(x), -1)).astype(float)
    is_known = ~np.isnan(rows).any(axis=1)
    if name == "rbf":
        distances = spatial.distance.pdist(rows[is_known])
        width = np.median(distances[distances > 0]) if distances.any() else 1
        gram = np.exp(-spatial.distance.cdist(rows, rows, "sqeuclidean") / width**2)

    def cost(start, end):
        times = start + np.flatnonzero(is_known[start:end])
        part, n = rows[times], len(times)
        mean = part.mean(axis=0)
        if name == "l2":
            return np.sum((part - mean) ** 2)
        if name == "poisson":
            return 2 * n * np.sum(mean - special.xlogy(mean, mean))
        if name == "rbf":
            return n - gram[np.ix_(times, times)].sum() / n
        if name == "linear":
            design = np.column_stack([np.ones(n), times - times[0]])
            return np.sum((part - design @ np.linalg.lstsq(design, part)[0]) ** 2)
        covariance = (part - mean).T @ (part - mean) / (n - (part.shape[1] > 1))
        return n * np.linalg.slogdet(covariance + 1e-6 * np.eye(len(covariance)))[1]

    return cost


def least_penalised_cost(n, costs_to, pen, min_size):
    """Optimal partitioning, without pruning. `costs_to(t, starts)` gives the costs of the segments that end at t."""
    best = np.r_[0, np.full(n, np.inf)]
    for t in range(min_size, n + 1):
        starts = np.r_[0, min_size : t - min_size + 1]
        best[t] = np.min(best[starts] + costs_to(t, starts)) + pen
    return best[n]
