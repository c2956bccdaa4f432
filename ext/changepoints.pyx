"""The exact penalised partition under each cost, and the costs that binary segmentation scans."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memset

from interrupts cimport spend

import numpy as np

cdef extern from *:
    """
    #define SM_BODY "partition_search.h"
    #include "simd.h"
    #define advance_partition(...) SM_CALL(advance_partition, __VA_ARGS__)
    #define scan_from_ends(...) SM_CALL(costs_from_ends, __VA_ARGS__)
    #define extend_gram_sums(...) SM_CALL(extend_gram_sums, __VA_ARGS__)
    """
    enum: SM_L2, SM_LINEAR, SM_NORMAL, SM_POISSON, SM_ROW, SM_MAX_WIDTH, SM_MOST_NORMAL_COLUMNS
    ctypedef struct Cost "sm_cost":
        int kind, columns
        double floor
    ctypedef struct Partition "sm_partition":
        Cost cost
        const double* x
        Py_ssize_t n, min_size, time, effort
        double penalty
        int32_t* starts
    int sm_moment_count(Cost) nogil
    size_t sm_lay_out(Partition*, double* memory) nogil
    void advance_partition(Partition*, Py_ssize_t effort) nogil
    void scan_from_ends(Cost, const double* x, Py_ssize_t n, Py_ssize_t first, Py_ssize_t stop, double* work,
                        double* heads, double* tails) nogil
    void extend_gram_sums(const double* x, Py_ssize_t n, int columns, double gamma, Py_ssize_t first, Py_ssize_t t,
                          double* row, double* sums) nogil

KINDS = {"l2": SM_L2, "linear": SM_LINEAR, "normal": SM_NORMAL, "poisson": SM_POISSON}
MOST_NORMAL_COLUMNS = SM_MOST_NORMAL_COLUMNS

cdef Py_ssize_t EFFORT_AT_ONCE = 10_000_000  # between looks for an interrupt
cdef size_t MAX_WORK_SPACE = 2**30  # doubles; this also keeps a position within an int32
cdef Py_ssize_t EXP_EFFORT = 10  # in arithmetic steps


cdef list trace_back(const int32_t* starts, Py_ssize_t end):
    cdef list ends = []
    while end > 0:
        ends.append(end)
        end = starts[end - 1]
    ends.reverse()
    return ends


def partition(const double[:, ::1] x, int kind, double floor, double penalty, Py_ssize_t min_size):
    cdef Partition search
    cdef Py_ssize_t effort = 0
    memset(&search, 0, sizeof(search))
    search.cost = Cost(kind, x.shape[1], floor)
    search.x, search.n, search.min_size, search.penalty = &x[0, 0], x.shape[0], min_size, penalty
    cdef size_t size = sm_lay_out(&search, NULL)
    if size > MAX_WORK_SPACE:
        raise ValueError(f"x needs {size / 2**27:.1f} GiB of work space under this cost; the limit is 8 GiB")
    cdef double[::1] memory = np.empty(size + SM_MAX_WIDTH)
    cdef int32_t[::1] starts = np.empty(search.n + SM_ROW, np.int32)
    search.starts = &starts[0]
    with nogil:
        sm_lay_out(&search, <double*>((<size_t>&memory[0] + 63) & ~<size_t>63))
        while search.time < search.n:
            advance_partition(&search, EFFORT_AT_ONCE)
            spend(&effort, search.effort)
    return trace_back(search.starts, search.n)


def costs_from_ends(const double[:, ::1] x, int kind, double floor):
    cdef Cost cost = Cost(kind, x.shape[1], floor)
    cdef Py_ssize_t first = 0, stop, n = x.shape[0], effort = 0, each = SM_MAX_WIDTH * sm_moment_count(cost)
    cdef double[::1] work = np.zeros(2 * each), heads = np.empty(n), tails = np.empty(n)
    with nogil:
        while first < n:
            stop = min(n, first + EFFORT_AT_ONCE // each + 1)
            scan_from_ends(cost, &x[0, 0], n, first, stop, &work[0], &heads[0], &tails[0])
            spend(&effort, (stop - first) * each)
            first = stop
    return heads.base, tails.base


def kernel_partition(const double[:, ::1] columns, double gamma, double penalty, Py_ssize_t min_size):
    """PELT, over all starts from the oldest that is still live: the Gram sums need their points in any case."""
    cdef Py_ssize_t n = columns.shape[1], oldest = 0, effort = 0, s, t
    cdef double[::1] row = np.empty(n), sums = np.empty(n), entries = np.zeros(n + 1)
    cdef Py_ssize_t[::1] expiry = np.full(n + 1, n + 1, np.intp)
    cdef int32_t[::1] starts = np.zeros(n, np.int32)
    cdef double best
    with nogil:
        for t in range(1, n + 1):
            while expiry[oldest] <= t:
                oldest += 1
            spend(&effort, (t - oldest) * (columns.shape[0] + EXP_EFFORT))
            extend_gram_sums(&columns[0, 0], n, columns.shape[0], gamma, oldest, t - 1, &row[0], &sums[0])
            for s in range(oldest, t):
                row[s] = entries[s] + (t - s) - sums[s] / (t - s)
            best = INFINITY
            for s in range(oldest, t - min_size + 1):
                if row[s] < best:
                    best = row[s]
                    starts[t - 1] = s
            entries[t] = best + penalty
            for s in range(oldest, t):
                if row[s] > entries[t]:
                    expiry[s] = min(expiry[s], t + min_size)
    return trace_back(&starts[0], n)


def kernel_costs_from_ends(const double[:, ::1] columns, double gamma):
    cdef Py_ssize_t n = columns.shape[1], effort = 0, t
    cdef double[::1] row = np.empty(n), sums = np.empty(n), heads = np.empty(n), tails = np.empty(n)
    with nogil:
        for t in range(n):
            spend(&effort, t * (columns.shape[0] + EXP_EFFORT))
            extend_gram_sums(&columns[0, 0], n, columns.shape[0], gamma, 0, t, &row[0], &sums[0])
            heads[t] = t + 1 - sums[0] / (t + 1)
        for t in range(n):
            tails[t] = t + 1 - sums[n - 1 - t] / (t + 1)
    return heads.base, tails.base
