# What the engine does with each row of squared distances. Included by pairwise.pyx.

cdef double SLACK = 1 + 1e-12  # covers the last bits of a narrow tile

ctypedef struct Row:
    # Squared distances to points first, ..., first + n - 1. For neighbours they are lower bounds, and the
    # truth is at most doubt + doubts[j] above them.
    const double* values
    Py_ssize_t first, n
    double doubt
    const double* doubts


cdef class Reducer:
    cdef const double[:, ::1] queries, points
    cdef readonly bint symmetric   # queries and points are one set, and only j > i is needed
    cdef readonly bint neighbours  # only small distances matter, so BLAS may screen in float32
    cdef readonly bint averages    # only means over many distances matter, in which float32's errors cancel

    def bind(self, queries, points):
        self.queries, self.points = queries, points

    cdef inline double exact(self, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
        return sm_squared_distance(&self.queries[i, 0], &self.points[j, 0], self.points.shape[1])

    cdef void take(self, Py_ssize_t i, Row row) noexcept nogil:
        pass


cdef inline void replace_top(double* values, Py_ssize_t* indices, Py_ssize_t k, double value, Py_ssize_t index) noexcept nogil:
    """Replaces the largest entry of a heap. Of equal values, the later index counts as larger."""
    cdef Py_ssize_t at = 0, child = 1
    while child < k:
        if child + 1 < k:
            child += (values[child + 1] > values[child]) | ((values[child + 1] == values[child]) & (indices[child + 1] > indices[child]))
        if values[child] < value or (values[child] == value and indices[child] <= index):
            break
        values[at], indices[at] = values[child], indices[child]
        at, child = child, 2 * child + 1
    values[at], indices[at] = value, index


cdef double reach_of(Row row, Py_ssize_t k) noexcept nogil:
    """A bound that k of the row's distances are below. It spares most of the early, hopeless heap entries."""
    cdef double minima[GROUPS]
    cdef double bound = INFINITY
    cdef Py_ssize_t g, h, within
    if k <= GROUPS:
        group_minima(row.values, row.doubts, row.n, minima)
        for g in range(GROUPS):
            within = 0
            for h in range(GROUPS):
                within += minima[h] <= minima[g]
            bound = min(bound, minima[g] if within >= k else INFINITY)
    return (bound + row.doubt) * SLACK * SLACK + 1e-300


cdef class Nearest(Reducer):
    cdef double[:, ::1] values
    cdef Py_ssize_t[:, ::1] indices

    def __init__(self, Py_ssize_t queries, Py_ssize_t k):
        self.neighbours = True
        self.values, self.indices = np.full((queries, k), INFINITY), np.zeros((queries, k), np.intp)

    cdef void take(self, Py_ssize_t i, Row row) noexcept nogil:
        cdef double* values = &self.values[i, 0]
        cdef Py_ssize_t* indices = &self.indices[i, 0]
        cdef Py_ssize_t k = self.values.shape[1], j = -1, index
        cdef double value, reach = reach_of(row, k) if row.first == 0 else INFINITY
        while values[0] > 0:
            j = next_below(row.values, j + 1, row.n, min(values[0] * SLACK, reach), NULL)
            if j == row.n:
                break
            value = self.exact(i, row.first + j)
            if value < values[0]:
                replace_top(values, indices, k, value, row.first + j)
        if row.first + row.n == self.points.shape[0]:  # heap sort
            for j in range(k - 1, 0, -1):
                value, index = values[j], indices[j]
                values[j], indices[j] = values[0], indices[0]
                replace_top(values, indices, j, value, index)

    def result(self):
        return self.values.base, self.indices.base


cdef class Balls(Reducer):
    cdef double[::1] query_radii, point_radii, point_limits
    cdef Py_ssize_t[::1] inside
    cdef unsigned char[::1] query_covered, point_covered

    def __init__(self, query_radii, point_radii):
        self.neighbours, self.query_radii, self.point_radii = True, query_radii, point_radii
        self.point_limits = np.where(point_radii > 0, point_radii**2 * SLACK, -INFINITY)
        self.inside = np.zeros(len(query_radii), np.intp)
        self.query_covered, self.point_covered = np.zeros(len(query_radii), np.uint8), np.zeros(len(point_radii), np.uint8)

    cdef void take(self, Py_ssize_t i, Row row) noexcept nogil:
        cdef double least, distance, other, radius = self.query_radii[i]
        cdef double limit = radius * radius * SLACK if radius > 0 else -INFINITY
        cdef Py_ssize_t j = -1
        while True:
            j = next_below(row.values, j + 1, row.n, limit, NULL if self.query_covered[i] else &self.point_limits[row.first])
            if j == row.n:
                return
            other = 0 if self.query_covered[i] else self.point_radii[row.first + j]
            least, distance = sqrt(max(row.values[j], 0)) / SLACK, sqrt(row.values[j] + row.doubt + row.doubts[j]) * SLACK
            if least < radius <= distance or least < other <= distance:
                distance = sqrt(self.exact(i, row.first + j))
            if distance < radius:
                self.inside[i] += 1
                self.point_covered[row.first + j] = True  # threads may race here, but all write the same value
            if distance < other:
                self.query_covered[i] = True

    def result(self):
        return self.inside.base, self.query_covered.base, self.point_covered.base


cdef class KernelSums(Reducer):
    cdef double[::1] sums
    cdef double gamma

    def __init__(self, Py_ssize_t queries, double gamma, bint symmetric):
        self.sums, self.gamma, self.symmetric = np.zeros(queries), gamma, symmetric
        self.averages = True

    cdef void take(self, Py_ssize_t i, Row row) noexcept nogil:
        cdef Py_ssize_t skip = max(i + 1 - row.first, 0) if self.symmetric else 0
        if skip < row.n:
            self.sums[i] += sum_of_kernels(row.values + skip, row.n - skip, self.gamma)

    def result(self):
        return self.sums.base


cdef class UpperTriangle(Reducer):
    cdef double[::1] values

    def __init__(self, Py_ssize_t points):
        self.symmetric, self.values = True, np.empty(points * (points - 1) // 2)

    cdef void take(self, Py_ssize_t i, Row row) noexcept nogil:
        cdef Py_ssize_t j, start = i * self.points.shape[0] - i * (i + 1) // 2 - i - 1 + row.first
        cdef double* values = &self.values[0]
        for j in range(max(i + 1 - row.first, 0), row.n):
            values[start + j] = row.values[j]

    def result(self):
        return self.values.base


cdef class Clustered(Reducer):
    # Points are sorted by cluster, and ends[j] is where point j's cluster ends.
    cdef const Py_ssize_t[::1] ends
    cdef double[::1] own, other

    def __init__(self, const Py_ssize_t[::1] ends):
        self.ends, self.own, self.other = ends, np.zeros(len(ends)), np.full(len(ends), INFINITY)

    def result(self):
        return self.own.base, self.other.base


cdef class MeanDistances(Clustered):
    cdef double[::1] running
    cdef Py_ssize_t[::1] began

    def __init__(self, ends):
        super().__init__(ends)
        self.running, self.began = np.zeros(len(ends)), np.zeros(len(ends), np.intp)
        self.averages = True

    cdef void take(self, Py_ssize_t i, Row row) noexcept nogil:
        cdef Py_ssize_t j = row.first, stop, size
        while j < row.first + row.n:
            stop = min(self.ends[j], row.first + row.n)
            self.running[i] += sum_of_roots(row.values + j - row.first, stop - j)
            if stop == self.ends[j]:
                size = stop - self.began[i]
                if stop == self.ends[i]:
                    self.own[i] = self.running[i] / max(size - 1, 1)
                else:
                    self.other[i] = min(self.other[i], self.running[i] / size)
                self.running[i], self.began[i] = 0, stop
            j = stop


cdef class Extremes(Clustered):
    def __init__(self, ends):
        super().__init__(ends)
        self.symmetric = True

    cdef void take(self, Py_ssize_t i, Row row) noexcept nogil:
        cdef Py_ssize_t start = min(max(i + 1 - row.first, 0), row.n), end = min(max(self.ends[i] - row.first, 0), row.n)
        self.own[i] = largest(row.values + start, end - start, 1, self.own[i])
        self.other[i] = -largest(row.values + end, row.n - end, -1, -self.other[i])
