"""The distance engine. Two sources make tiles of squared distances, and reducers consume them row by row.

Narrow data is subtracted directly, in float64. Wide data goes through BLAS, whose |q|^2 + |p|^2 - 2 q.p cancels
badly. Either way a tile holds estimates, and those that could matter are worked out again, exactly.
A reducer keeps its state by query, and sees each query's points in order, so threads share no row.
"""

from libc.math cimport INFINITY, sqrt

import numpy as np

cdef extern from *:
    """
    #define SM_BODY "distance_rows.h"
    #include "simd.h"
    #define distance_tile(...) SM_CALL(distance_tile, __VA_ARGS__)
    #define panel_distances(...) SM_CALL(panel_distances, __VA_ARGS__)
    #define next_below(...) SM_CALL(next_below, __VA_ARGS__)
    #define sum_of_kernels(...) SM_CALL(sum_of_kernels, __VA_ARGS__)
    #define sum_of_roots(...) SM_CALL(sum_of_roots, __VA_ARGS__)
    #define largest(...) SM_CALL(largest, __VA_ARGS__)
    #define group_minima(...) SM_CALL(group_minima, __VA_ARGS__)
    #define from_products(...) SM_CALL(from_products, __VA_ARGS__)
    """
    enum:
        SM_PANEL
        SM_ROWS
    double sm_squared_distance(const double* a, const double* b, Py_ssize_t d) nogil
    void distance_tile(const double** queries, const double* packed, Py_ssize_t panels, Py_ssize_t d, double* out,
                       Py_ssize_t stride) nogil
    void panel_distances(const double* query, const double* panel, Py_ssize_t d, double* out) nogil
    Py_ssize_t next_below(const double* x, Py_ssize_t j, Py_ssize_t n, double limit, const double* limits) nogil
    double sum_of_kernels(const double* x, Py_ssize_t n, double gamma) nogil
    double sum_of_roots(const double* x, Py_ssize_t n) nogil
    double largest(const double* x, Py_ssize_t n, double sign, double top) nogil
    void group_minima(const double* x, const double* extra, Py_ssize_t n, double* minima) nogil
    void from_products(const float* singles, const double* doubles, Py_ssize_t n, double norm, const double* norms,
                       double* out) nogil

cdef enum:
    TILE_COLUMNS = 1024
    GROUPS = 16

cdef double NO_DOUBT[TILE_COLUMNS]

PANEL = SM_PANEL

include "reducers.pxi"
include "kd_tree.pxi"


def sweep_narrow(Reducer reducer, const double[:, :, ::1] packed, Py_ssize_t first, Py_ssize_t stop):
    cdef double tile[SM_ROWS * TILE_COLUMNS + 8]
    cdef double* out = <double*>((<size_t>tile + 63) & ~<size_t>63)
    cdef const double* rows[SM_ROWS]
    cdef Py_ssize_t n = reducer.points.shape[0], d = reducer.points.shape[1], i, r, count
    cdef Py_ssize_t j = first // SM_PANEL * SM_PANEL if reducer.symmetric else 0
    with nogil:
        while j < n:
            count = min(TILE_COLUMNS, n - j)
            i = first
            while i < stop:
                for r in range(SM_ROWS):
                    rows[r] = &reducer.queries[min(i + r, stop - 1), 0]
                distance_tile(rows, &packed[j // SM_PANEL, 0, 0], (count + SM_PANEL - 1) // SM_PANEL, d, out, TILE_COLUMNS)
                for r in range(min(SM_ROWS, stop - i)):
                    reducer.take(i + r, Row(out + r * TILE_COLUMNS, j, count, 0, &NO_DOUBT[0]))
                i += SM_ROWS
            j += count


def reduce_products(Reducer reducer, products, const double[::1] query_norms, const double[::1] point_norms,
                    double error, Py_ssize_t first, Py_ssize_t column):
    cdef bint is_single = products.dtype == np.float32
    cdef float[:, ::1] singles = products if is_single else None
    cdef double[:, ::1] doubles = None if is_single else products
    cdef Py_ssize_t rows = products.shape[0], n = products.shape[1], i, j
    # An estimate is within error * (|q|^2 + |p|^2) of the truth, so shrunken norms give lower bounds.
    # The floor stands for products too small for float32.
    cdef double shrink = 1 - error if reducer.neighbours else 1, floor = 1e-30 if is_single else 0, doubt
    cdef double[::1] norms = np.multiply(point_norms[column : column + n], shrink)
    cdef double[::1] doubts = np.multiply(point_norms[column : column + n], 2 * error)
    cdef double[::1] row = np.empty(n)
    with nogil:
        for i in range(first, first + rows):
            from_products(&singles[i - first, 0] if is_single else NULL,
                          NULL if is_single else &doubles[i - first, 0],
                          n, query_norms[i] * shrink - floor * reducer.neighbours, &norms[0], &row[0])
            doubt = 2 * (error * query_norms[i] + floor)
            j = n if reducer.neighbours else next_below(&row[0], 0, n, doubt, &doubts[0])
            while j < n:
                row[j] = reducer.exact(i, column + j)
                j = next_below(&row[0], j + 1, n, doubt, &doubts[0])
            reducer.take(i, Row(&row[0], column, n, doubt, &doubts[0]))
