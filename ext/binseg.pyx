"""Binary segmentation under the L2 cost, on running sums, with a heap of the segments' best splits.

On a signal that repeats, such as on and off, each split peels a little from one end, and scanning the rest again would
be quadratic. So once the scans have passed over the series many times, they go by branch and bound: a binary tree over
the positions keeps how far each range's running sums stray from their chord, which bounds the gain of any split in it.
"""

from libc.math cimport INFINITY, fabs, frexp, isnan, ldexp
from libc.stdlib cimport free, realloc
from libc.string cimport memset

from interrupts cimport spend

import numpy as np

cdef extern from *:
    """
    #define SM_BODY "split_scan.h"
    #include "simd.h"
    #define best_split(...) SM_CALL(best_split, __VA_ARGS__)
    #define largest_magnitude(...) SM_CALL(largest_magnitude, __VA_ARGS__)
    #define chord_distance(...) SM_CALL(chord_distance, __VA_ARGS__)
    """
    Py_ssize_t best_split(const double* sums, Py_ssize_t stride, Py_ssize_t columns, const double* base,
                          const double* mean, Py_ssize_t n, Py_ssize_t first, Py_ssize_t last, Py_ssize_t jump,
                          double* gain) nogil
    double largest_magnitude(const double* x, Py_ssize_t n) nogil
    double chord_distance(const double* sums, Py_ssize_t n) nogil

cdef enum:
    LEAF = 64               # positions in the tree's smallest range
    SHORT_SEGMENT = 1024    # up to this length, a plain scan is as quick
    PLAIN_PASSES = 24       # over the series, before the tree is used; balanced splits take about log2 of their number
    LOPSIDED = 16           # a part this many times shorter than its parent

cdef double TIE = 1e-13     # gains this close are equal but for rounding
cdef double DROWNED = 1e-14 # a gain this small beside the squared running sums has lost its digits

ctypedef struct Segment:
    Py_ssize_t start, end
    Py_ssize_t split   # 0 where the segment is too short
    double gain
    double cost        # only under the epsilon rule
    double summed_cost # the cost when it was last summed, of this segment or the one it was cut from
    double magnitude   # the largest running sum, which sets their rounding error
    Py_ssize_t slot    # the row of `bases` that holds the running sums just before `start`


cdef inline bint goes_first(const Segment* a, const Segment* b) noexcept nogil:
    return a.gain > b.gain * (1 + TIE) or (a.gain >= b.gain * (1 - TIE) and a.start < b.start)


cdef void* resized(void* memory, size_t size) except NULL nogil:
    memory = realloc(memory, size)
    if not memory:
        with gil:
            raise MemoryError()
    return memory


cdef class Segmenter:
    cdef const double* x
    cdef double* sums  # sums[c * (n + 1) + t]: column c's running sum up to and including point t - 1
    cdef double* bases
    cdef double* mean
    cdef Segment* heap
    cdef double* distances  # for each node of the tree and each column; negative until it is needed
    cdef Py_ssize_t leaves, scanned
    cdef Py_ssize_t n, columns, min_size, jump, count, capacity
    cdef double scale
    cdef bint with_costs

    def __dealloc__(self):
        free(self.heap)
        free(self.bases)
        free(self.distances)

    cdef void accumulate(self, Segment* s) noexcept nogil:
        """Restarts the running sums at this segment, measured from its first value."""
        cdef Py_ssize_t c, t, d = self.columns, stride = self.n + 1
        cdef double total, pivot, a, b, scale = self.scale
        cdef double* sums
        cdef const double* x
        s.magnitude = 0
        if self.distances:
            self.forget(s.start + 1, s.end)
        memset(self.bases + s.slot * d, 0, d * sizeof(double))
        cdef Py_ssize_t first = s.start, stop
        while first < s.end:  # in tiles, so that many columns still read each cache line once
            stop = min(first + 1024, s.end)
            for c in range(d):
                x, sums = self.x + c, self.sums + c * stride
                pivot = x[s.start * d] * scale
                total = sums[first] if first > s.start else 0
                t = first
                while t + 1 < stop:  # two points a step halve the chain of additions
                    a, b = x[t * d] * scale - pivot, x[(t + 1) * d] * scale - pivot
                    sums[t + 1] = total + a
                    total += a + b
                    sums[t + 2] = total
                    t += 2
                if t < stop:
                    sums[t + 1] = total + (x[t * d] * scale - pivot)
                s.magnitude = max(s.magnitude, largest_magnitude(sums + first + 1, stop - first))
            first = stop

    cdef void scan(self, Segment* s) noexcept nogil:
        cdef Py_ssize_t c, stride = self.n + 1, length = s.end - s.start
        cdef Py_ssize_t first = (self.min_size + self.jump - 1) // self.jump * self.jump
        cdef const double* base = self.bases + s.slot * self.columns
        s.split, s.gain = 0, -1
        if first > length - self.min_size:
            return
        for c in range(self.columns):
            self.mean[c] = (self.sums[c * stride + s.end] - base[c]) / length
        if self.distances and length > SHORT_SEGMENT:
            self.search(s, 1, 0, self.leaves * LEAF)
        else:
            self.scanned += length
            self.scan_range(s, s.start, s.end)

    cdef void scan_range(self, Segment* s, Py_ssize_t low, Py_ssize_t high) noexcept nogil:
        """Tries the splits from `low` up to but not including `high`. The latest of equals wins."""
        cdef Py_ssize_t length = s.end - s.start, last = min(high - 1 - s.start, length - self.min_size), split
        cdef Py_ssize_t first = (max(low - s.start, self.min_size) + self.jump - 1) // self.jump * self.jump
        cdef double gain
        if first > last:
            return
        split = s.start + best_split(self.sums + s.start, self.n + 1, self.columns, self.bases + s.slot * self.columns,
                                     self.mean, length, first, last, self.jump, &gain)
        if self.could_win(s, gain, split):
            s.split, s.gain = split, gain

    cdef inline bint could_win(self, const Segment* s, double gain, Py_ssize_t split) noexcept nogil:
        return gain > s.gain * (1 + TIE) or (gain >= s.gain * (1 - TIE) and split > s.split)

    cdef void search(self, Segment* s, Py_ssize_t node, Py_ssize_t low, Py_ssize_t high) noexcept nogil:
        """As `scan_range`, for a node of the tree. The half with the higher bound goes first."""
        if high - low == LEAF:
            self.scan_range(s, low, high)
            return
        cdef Py_ssize_t middle = (low + high) // 2
        cdef double left = self.bound(s, 2 * node, low, middle), right = self.bound(s, 2 * node + 1, middle, high)
        if left > right and self.could_win(s, left, middle - 1):
            self.search(s, 2 * node, low, middle)
        if right >= 0 and self.could_win(s, right, high - 1):
            self.search(s, 2 * node + 1, middle, high)
        if 0 <= left <= right and self.could_win(s, left, middle - 1):
            self.search(s, 2 * node, low, middle)

    cdef double bound(self, const Segment* s, Py_ssize_t node, Py_ssize_t low, Py_ssize_t high) noexcept nogil:
        """No split in the node gains more. Negative if it has none in this segment."""
        if high <= s.start + self.min_size or low > s.end - self.min_size:
            return -1
        if low <= s.start or high > s.end:
            return INFINITY
        cdef Py_ssize_t c
        cdef double first = low - s.start, last = high - 1 - s.start, length = s.end - s.start, total = 0, away, base
        cdef double* distances = self.distances + node * self.columns
        cdef const double* sums
        for c in range(self.columns):
            sums, base = self.sums + c * (self.n + 1), self.bases[s.slot * self.columns + c]
            if distances[c] < 0:
                distances[c] = chord_distance(sums + low, high - low)
            away = max(fabs(sums[low] - base - first * self.mean[c]), fabs(sums[high - 1] - base - last * self.mean[c]))
            total += (away + distances[c]) * (away + distances[c])
        return total * length / min(first * (length - first), last * (length - last))

    cdef int plant_tree(self) except -1 nogil:
        self.leaves = 1
        while self.leaves * LEAF <= self.n:
            self.leaves *= 2
        self.distances = <double*>resized(NULL, 2 * self.leaves * self.columns * sizeof(double))
        self.forget(0, self.leaves * LEAF - 1)
        return 0

    cdef void forget(self, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
        """Marks the distances of all nodes over these positions as unknown."""
        cdef Py_ssize_t i, low = self.leaves + first // LEAF, high = self.leaves + last // LEAF
        while low:
            for i in range(low * self.columns, (high + 1) * self.columns):
                self.distances[i] = -1
            low, high = low // 2, high // 2

    cdef double cost(self, const Segment* s) noexcept nogil:
        cdef Py_ssize_t c, t, d = self.columns
        cdef double total = 0, mean, away, pivot
        for c in range(d):
            mean, pivot = 0, self.x[s.start * d + c] * self.scale
            for t in range(s.start, s.end):
                mean += self.x[t * d + c] * self.scale - pivot
            mean /= s.end - s.start
            for t in range(s.start, s.end):
                away = self.x[t * d + c] * self.scale - pivot - mean
                total += away * away
        return total

    cdef int reserve(self, Py_ssize_t segments) except -1 nogil:
        if segments > self.capacity:
            self.capacity = 2 * segments + 64
            self.heap = <Segment*>resized(self.heap, self.capacity * sizeof(Segment))
            self.bases = <double*>resized(self.bases, self.capacity * self.columns * sizeof(double))
        return 0

    cdef void push(self, Segment s) noexcept nogil:
        cdef Py_ssize_t at = self.count
        self.count += 1
        while at and goes_first(&s, &self.heap[(at - 1) // 2]):
            self.heap[at] = self.heap[(at - 1) // 2]
            at = (at - 1) // 2
        self.heap[at] = s

    cdef Segment pop(self) noexcept nogil:
        cdef Segment top = self.heap[0], last = self.heap[self.count - 1]
        cdef Py_ssize_t at = 0, child = 1
        self.count -= 1
        while child < self.count:
            if child + 1 < self.count and goes_first(&self.heap[child + 1], &self.heap[child]):
                child += 1
            if not goes_first(&self.heap[child], &last):
                break
            self.heap[at] = self.heap[child]
            at, child = child, 2 * child + 1
        self.heap[at] = last
        return top

    cdef Segment measured(self, Segment s, bint more_splits) noexcept nogil:
        if more_splits:
            self.scan(&s)
            # Sums inherited from a far larger level would drown this segment's detail in rounding error.
            if s.split and s.gain < DROWNED * s.magnitude * s.magnitude and self.rebasing_helps(&s):
                self.rebase(&s)
        return s

    cdef bint rebasing_helps(self, const Segment* s) noexcept nogil:
        """Whether the segment's own sums, which `scan` has just left the means of, would end far smaller."""
        cdef Py_ssize_t c
        cdef double first_step
        for c in range(self.columns):
            first_step = self.sums[c * (self.n + 1) + s.start + 1] - self.bases[s.slot * self.columns + c]
            if fabs(self.mean[c] - first_step) * (s.end - s.start) * LOPSIDED > s.magnitude:
                return False
        return True

    cdef void share_cost(self, const Segment* parent, Segment* shorter, Segment* longer) noexcept nogil:
        """Gives both parts their costs. After a lopsided split the long part's follows from the gain, without a pass."""
        shorter.cost = shorter.summed_cost = self.cost(shorter)
        longer.cost = parent.cost - parent.gain - shorter.cost
        cdef Py_ssize_t length = parent.end - parent.start
        if length <= max(SHORT_SEGMENT, LOPSIDED * (shorter.end - shorter.start)) or longer.cost < parent.summed_cost / 2:
            longer.cost = longer.summed_cost = self.cost(longer)

    cdef void rebase(self, Segment* s) noexcept nogil:
        self.accumulate(s)
        self.scan(s)

    cdef int run(self, Py_ssize_t n_bkps, double pen, double epsilon) except -1 nogil:
        cdef Segment parent = Segment(0, self.n, 0, 0, 0, 0, 0, 0), left, right
        cdef Py_ssize_t i, effort = 0
        self.reserve(1)
        self.rebase(&parent)
        if self.with_costs:
            parent.cost = parent.summed_cost = self.cost(&parent)
        self.push(parent)
        cdef double error = parent.cost, last_sum = error
        while self.heap[0].split and self.count <= n_bkps and self.heap[0].gain > pen and error > epsilon:
            self.reserve(self.count + 1)
            left = right = parent = self.pop()
            if self.scanned > PLAIN_PASSES * self.n and not self.distances:
                self.plant_tree()
            spend(&effort, (parent.end - parent.start) * self.columns + 100)
            left.end = right.start = parent.split
            right.slot = self.count + 1
            for i in range(self.columns):
                self.bases[right.slot * self.columns + i] = self.sums[i * (self.n + 1) + right.start]
            right = self.measured(right, self.count + 1 < n_bkps)
            left = self.measured(left, self.count + 1 < n_bkps)
            if self.with_costs and left.end - left.start < right.end - right.start:
                self.share_cost(&parent, &left, &right)
            elif self.with_costs:
                self.share_cost(&parent, &right, &left)
            self.push(left)
            self.push(right)
            error += left.cost + right.cost - parent.cost
            if error < 1e-4 * last_sum:  # cancellation has eaten its digits
                error = 0
                for i in range(self.count):
                    error += self.heap[i].cost
                last_sum = error
        return 0


def binseg(const double[:, ::1] x, Py_ssize_t n_bkps, double pen, double epsilon, Py_ssize_t min_size,
           Py_ssize_t jump):
    cdef Segmenter segmenter = Segmenter()
    cdef Py_ssize_t i, n = x.shape[0], columns = x.shape[1]
    cdef double[::1] memory = np.empty((n + 2) * columns)
    cdef double largest, scale
    cdef int exponent
    segmenter.x, segmenter.mean, segmenter.sums = &x[0, 0], &memory[0], &memory[columns]
    segmenter.n, segmenter.columns, segmenter.min_size, segmenter.jump = n, columns, min_size, jump
    segmenter.with_costs = epsilon >= 0
    with nogil:
        largest = largest_magnitude(&x[0, 0], n * columns)
        if isnan(largest):
            with gil:
                return None
        frexp(largest, &exponent)
        scale = segmenter.scale = ldexp(1, min(-exponent, 1000))
        segmenter.run(n_bkps, pen * scale * scale if pen >= 0 else -1, epsilon * scale * scale if epsilon >= 0 else -1)
    return sorted([segmenter.heap[i].end for i in range(segmenter.count)])
