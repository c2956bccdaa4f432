"""Gaussian ARIMA paths. Each block of each path has its own random stream, so threads change nothing."""

from libc.math cimport exp, log, sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memmove, memset

from polynomial cimport step_up, to_partials

import numpy as np

cdef enum:
    BLOCK_SIZE = 1 << 17
    TILE = 1024
    LAYERS = 1024

BLOCK = BLOCK_SIZE

ctypedef struct Stream:  # xoshiro256++, by Blackman and Vigna
    uint64_t a, b, c, d


cdef inline uint64_t mix(uint64_t z) noexcept nogil:
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL
    return z ^ (z >> 31)


cdef inline Stream open_stream(uint64_t seed, uint64_t path, uint64_t block) noexcept nogil:
    cdef uint64_t golden = 0x9E3779B97F4A7C15ULL
    cdef uint64_t key = mix(mix(mix(seed + golden) + path) + block)
    return Stream(mix(key + golden), mix(key + 2 * golden), mix(key + 3 * golden), mix(key + 4 * golden))


cdef inline uint64_t next_bits(Stream* s) noexcept nogil:
    cdef uint64_t total = s.a + s.d, shifted = s.b << 17
    cdef uint64_t bits = ((total << 23) | (total >> 41)) + s.a
    s.c ^= s.a
    s.d ^= s.b
    s.b ^= s.c
    s.a ^= s.d
    s.c ^= shifted
    s.d = (s.d << 45) | (s.d >> 19)
    return bits


cdef inline double uniform(Stream* s) noexcept nogil:
    return (<int64_t>(next_bits(s) >> 11) + 1) * 2.0 ** -53


# Marsaglia and Tsang's ziggurat. Layer i spans 0..edges[i] and heights[i]..heights[i + 1].
cdef double edges[LAYERS + 1]
cdef double heights[LAYERS + 1]
cdef double TAIL = 4.038849846109504  # the start of the tail that makes the top layer close at zero


cdef void build_ziggurat() noexcept:
    from math import erfc, pi

    cdef int i
    edges[1], heights[1] = TAIL, exp(-0.5 * TAIL * TAIL)
    cdef double area = TAIL * heights[1] + sqrt(pi / 2) * erfc(TAIL / sqrt(2))
    edges[0], heights[0] = area / heights[1], 0
    for i in range(1, LAYERS - 1):
        heights[i + 1] = heights[i] + area / edges[i]
        edges[i + 1] = sqrt(-2 * log(heights[i + 1]))
    edges[<int>LAYERS], heights[<int>LAYERS] = 0, 1


build_ziggurat()


cdef void fill_normals(Stream s, double* out, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t t = 0, layer
    cdef uint64_t bits
    cdef double z, beyond
    while t < n:
        bits = next_bits(&s)
        layer = bits & (LAYERS - 1)
        z = (<int64_t>bits >> 11) * 2.0 ** -52 * edges[layer]
        if abs(z) >= edges[layer + 1]:
            if layer == 0:
                beyond = -log(uniform(&s)) / TAIL
                while -2 * log(uniform(&s)) < beyond * beyond:
                    beyond = -log(uniform(&s)) / TAIL
                z = TAIL + beyond if z > 0 else -TAIL - beyond
            elif heights[layer] + uniform(&s) * (heights[layer + 1] - heights[layer]) >= exp(-0.5 * z * z):
                continue
        out[t] = z
        t += 1


cdef class Process:
    # A path is theta(B) applied to a pure AR series u. The first values of u are drawn from their exact
    # stationary distribution, so there is no burn-in. Lags 1 and 2 live in registers; of the later lags,
    # only those with a coefficient are visited, which keeps seasonal models cheap.
    cdef double[::1] phi, theta, partials, spreads
    cdef Py_ssize_t[::1] far_lags
    cdef Py_ssize_t order, memory, far_count, d
    cdef double sigma
    cdef uint64_t seed

    def __init__(self, const double[::1] ar, const double[::1] ma, Py_ssize_t d, double sigma, uint64_t seed):
        cdef Py_ssize_t i, p = ar.shape[0], memory = max(p, ma.shape[0], 2)
        cdef double[:, ::1] rows = np.zeros((4, memory + 1))
        self.phi, self.theta, self.partials, self.spreads = rows[0], rows[1], rows[2], rows[3]
        self.far_lags = np.empty(memory, np.intp)
        self.order, self.memory, self.d, self.sigma, self.seed = p, memory, d, sigma, seed
        for i in range(p):
            self.phi[i + 1] = self.partials[i] = ar[i]
        for i in range(ma.shape[0]):
            self.theta[i + 1] = ma[i]
        if not to_partials(&self.partials[0], p):
            raise ValueError("ar is not stationary: a root lies on or inside the unit circle (use d for unit roots)")
        self.spreads[memory] = sigma
        for i in range(memory - 1, -1, -1):
            self.spreads[i] = self.spreads[i + 1] / sqrt(1 - self.partials[i] * self.partials[i])
        for i in range(3, memory + 1):
            if self.phi[i] != 0 or self.theta[i] != 0:
                self.far_lags[self.far_count] = i
                self.far_count += 1

    cdef void begin(self, Py_ssize_t path, double* state) noexcept nogil:
        # The state is d running sums, then u's history with room for a tile, then scratch.
        cdef double* u = state + self.d
        cdef double* a = u + self.memory + TILE
        cdef Py_ssize_t t, i
        memset(state, 0, self.d * sizeof(double))
        fill_normals(open_stream(self.seed, path, 0), u, self.memory)
        for t in range(self.memory):
            u[t] *= self.spreads[t]
            for i in range(min(t, self.order)):
                u[t] += a[i] * u[t - 1 - i]
            if t < self.order:
                step_up(a, t, self.partials[t])

    cdef void advance(self, double* state, double* x, Py_ssize_t n) noexcept nogil:
        cdef double* u = state + self.d + self.memory
        cdef double phi1 = self.phi[1], phi2 = self.phi[2], theta1 = self.theta[1], theta2 = self.theta[2]
        cdef double sigma = self.sigma, u1, u2, value, moving, level
        cdef const double* phi = &self.phi[0]
        cdef const double* theta = &self.theta[0]
        cdef const Py_ssize_t* far_lags = &self.far_lags[0]
        cdef Py_ssize_t t, i, count, far_count = self.far_count
        cdef bint integrated = self.d > 0
        while n > 0:
            count = min(n, TILE)
            u1, u2, level = (u - 1)[0], (u - 2)[0], state[0]
            for t in range(count):
                value = sigma * x[t]
                moving = theta1 * u1 + theta2 * u2
                for i in range(far_count):
                    value += phi[far_lags[i]] * u[t - far_lags[i]]
                    moving += theta[far_lags[i]] * u[t - far_lags[i]]
                value = value + phi2 * u2 + phi1 * u1
                u[t], u1, u2 = value, value, u1
                level = level + (value + moving) if integrated else value + moving
                x[t] = level
            if integrated:
                state[0] = level
            for i in range(1, self.d):
                level = state[i]
                for t in range(count):
                    level += x[t]
                    x[t] = level
                state[i] = level
            memmove(u - self.memory, u + count - self.memory, self.memory * sizeof(double))
            x += count
            n -= count

    def start(self, Py_ssize_t path):
        cdef double[::1] state = np.empty(self.d + 2 * self.memory + TILE)
        self.begin(path, &state[0])
        return state.base

    def at_rest(self):
        return np.zeros(self.d + 2 * self.memory + TILE)

    def draw_noise(self, double[::1] out, Py_ssize_t path, Py_ssize_t block):
        with nogil:
            fill_normals(open_stream(self.seed, path, block + 1), &out[0], out.shape[0])

    def filter_noise(self, double[::1] out, double[::1] state):
        with nogil:
            self.advance(&state[0], &out[0], out.shape[0])

    def fill_paths(self, double[:, ::1] out, Py_ssize_t first_path):
        cdef double[::1] state = np.empty(self.d + 2 * self.memory + TILE)
        cdef Py_ssize_t row, block, count, n = out.shape[1]
        with nogil:
            for row in range(out.shape[0]):
                self.begin(first_path + row, &state[0])
                for block in range((n + BLOCK_SIZE - 1) // BLOCK_SIZE):
                    count = min(BLOCK_SIZE, n - block * BLOCK_SIZE)
                    fill_normals(open_stream(self.seed, first_path + row, block + 1), &out[row, block * BLOCK_SIZE], count)
                    self.advance(&state[0], &out[row, block * BLOCK_SIZE], count)


def recurse(double[::1] x, const double[::1] weights, Py_ssize_t first):
    cdef Py_ssize_t[::1] lags = np.flatnonzero(weights)
    cdef Py_ssize_t t, i
    with nogil:
        for t in range(first, x.shape[0]):
            for i in range(lags.shape[0]):
                if lags[i] < t:
                    x[t] += weights[lags[i]] * x[t - 1 - lags[i]]
