"""The two tests that choose how often to difference: KPSS, and the seasonal strength of an STL fit."""

from libc.math cimport ceil, fabs, sqrt

import numpy as np

cdef enum:
    SEASONAL_WINDOW = 11
    STL_PASSES = 5


cdef void standardise(const double[::1] x, double* out) noexcept nogil:
    """Mean zero and a largest step from the first value of one, so that squares stay in range."""
    cdef Py_ssize_t t, n = x.shape[0]
    cdef double largest = 0, total = 0
    for t in range(n):
        largest = max(largest, fabs(x[t] - x[0]))
    for t in range(n):
        out[t] = (x[t] - x[0]) / largest
        total += out[t]
    for t in range(n):
        out[t] -= total / n


cdef inline double dot(const double* a, const double* b, Py_ssize_t n) noexcept nogil:
    cdef double[4] sums = [0, 0, 0, 0]
    cdef Py_ssize_t t, u
    for t in range(n // 4):
        for u in range(4):
            sums[u] += a[4 * t + u] * b[4 * t + u]
    for t in range(n - n % 4, n):
        sums[0] += a[t] * b[t]
    return sums[0] + sums[1] + sums[2] + sums[3]


def kpss(const double[::1] x):
    cdef Py_ssize_t t, lag, n = x.shape[0], lags = <Py_ssize_t>(3 * sqrt(n) / 13)
    cdef double[::1] e = np.empty(n + lags)
    cdef double running = 0, wander = 0, window = 0, long_run = 0
    with nogil:
        standardise(x, &e[0])
        # The Bartlett-weighted sum of autocovariances equals the mean square of moving sums: O(n).
        for t in range(n + lags):
            if t < n:
                running += e[t]
                wander += running * running
                window += e[t]
            if t > lags:
                window -= e[t - lags - 1]
            long_run += window * window
    return wander * (lags + 1) / (n * long_run)


cdef Py_ssize_t loess_weights(Py_ssize_t n, Py_ssize_t window, bint linear, Py_ssize_t at, double* w) noexcept nogil:
    """Writes min(window, n) tricube weights that estimate position `at`. Returns the first index they cover."""
    cdef Py_ssize_t i, count = min(window, n), left = max(0, min(at - window // 2, n - count))
    cdef double reach = max(at - left, left + count - 1 - at) + max(window - n, 0) // 2
    cdef double u, total = 0, centre = 0, spread = 0
    for i in range(count):
        u = fabs(<double>(left + i - at)) / reach
        u = 1 - u * u * u if u <= 0.999 else 0
        w[i] = u * u * u
        total += w[i]
    for i in range(count):
        w[i] /= total
        centre += w[i] * i
    if linear:
        for i in range(count):
            spread += w[i] * (i - centre) * (i - centre)
        if spread > 1e-6:
            for i in range(count):
                w[i] *= 1 + (at - left - centre) * (i - centre) / spread
    return left


cdef void loess(const double* y, Py_ssize_t n, Py_ssize_t window, bint linear, Py_ssize_t beyond,
                double* out, Py_ssize_t stride, double* w) noexcept nogil:
    """Smooths y, and extrapolates `beyond` points at each end."""
    cdef Py_ssize_t at, left = 0, half = window // 2
    for at in range(-beyond, n + beyond):
        if half < at < n - half:
            left += 1  # away from the ends, the weights only slide
        else:
            left = loess_weights(n, window, linear, at, w)
        out[(at + beyond) * stride] = dot(w, y + left, min(window, n))


cdef void moving_average(const double* y, Py_ssize_t n, Py_ssize_t window, double* out) noexcept nogil:
    cdef Py_ssize_t t
    cdef double total = 0
    for t in range(n):
        total += y[t] - (y[t - window] if t >= window else 0)
        if t >= window - 1:
            out[t - window + 1] = total / window


cdef double variance(const double* y, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t t
    cdef double total = 0
    for t in range(n):
        total += y[t]
    return dot(y, y, n) / n - (total / n) * (total / n)


def seasonal_strength(const double[::1] x, Py_ssize_t m):
    # Cleveland et al. (1990), without robustness passes, with their default trend and low-pass windows.
    cdef Py_ssize_t n = x.shape[0], t, phase, count
    cdef Py_ssize_t trend_window = <Py_ssize_t>ceil(1.5 * m / (1 - 1.5 / <double>SEASONAL_WINDOW)) | 1
    cdef double[:, ::1] rows = np.zeros((7, n + 2 * m))
    cdef double *y = &rows[0, 0]
    cdef double *trend = &rows[1, 0]
    cdef double *season = &rows[2, 0]
    cdef double *cycles = &rows[3, 0]
    cdef double *a = &rows[4, 0]
    cdef double *b = &rows[5, 0]
    cdef double *weights = &rows[6, 0]
    with nogil:
        standardise(x, y)
        for _ in range(STL_PASSES):
            for phase in range(m):
                count = (n - phase + m - 1) // m
                for t in range(count):
                    a[t] = y[phase + t * m] - trend[phase + t * m]
                loess(a, count, SEASONAL_WINDOW, False, 1, cycles + phase, m, weights)
            moving_average(cycles, n + 2 * m, m, a)
            moving_average(a, n + m + 1, m, b)
            moving_average(b, n + 2, 3, a)
            loess(a, n, (m + 1) | 1, True, 0, b, 1, weights)
            for t in range(n):
                season[t] = cycles[m + t] - b[t]
                a[t] = y[t] - season[t]
            loess(a, n, trend_window, True, 0, trend, 1, weights)
        for t in range(n):
            a[t] = y[t] - trend[t]
            b[t] = a[t] - season[t]
    return max(0.0, 1 - variance(b, n) / variance(a, n)) if variance(a, n) > 1e-24 else 0.0
