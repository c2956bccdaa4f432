"""Runs a chain of nested dichotomies along a series, one value at a time."""

from libc.math cimport fabs, rint

from boosted_trees cimport Dichotomies, Tree, count_at_most, draw_quantile

import numpy as np


cdef class ColumnStep:
    # Features are differences of two cells, each given as an offset from the current row. Cell 0 of a row is zero.
    cdef Py_ssize_t column, base, scale  # an offset is drawn in units of cell `scale`, unless that is cell 0
    cdef const Py_ssize_t[:, ::1] cells, branches
    cdef const Py_ssize_t[::1] edge_starts, tree_starts
    cdef const double[::1] weights, edges, biases, bin_edges, piece_ends, lows, highs, masses
    cdef const double[:, ::1] limits
    cdef const unsigned char[::1] trees
    cdef bint adds_line  # whether the offset counts from the linear prediction
    cdef double low, high, per_unit, reach
    # The column repeats its last value, in cell `last`, wherever is_gap[the value in cell `pattern`].
    cdef Py_ssize_t pattern, last
    cdef const unsigned char[::1] is_gap

    def __init__(self, column, base, cells, weights, edges, edge_starts, branches, biases, limits, trees, tree_starts,
                 bin_edges, piece_ends, lows, highs, low, high, per_unit, masses, reach, scale, adds_line):
        self.scale, self.adds_line = scale, adds_line
        self.column, self.base, self.cells, self.weights = column, base, cells, weights
        self.edges, self.edge_starts, self.branches, self.biases = edges, edge_starts, branches, biases
        self.trees, self.tree_starts, self.bin_edges = trees.view(np.uint8), tree_starts, bin_edges
        self.piece_ends, self.lows, self.highs, self.limits = piece_ends, lows, highs, limits
        self.low, self.high, self.per_unit, self.masses, self.reach = low, high, per_unit, masses, reach

    def hold_in_gaps(self, pattern, last, is_gap):
        self.pattern, self.last, self.is_gap = pattern, last, is_gap.view(np.uint8)

    cdef double draw(self, const double* row, double u, unsigned char* codes) noexcept nogil:
        cdef Py_ssize_t f, piece, count = self.cells.shape[0]
        cdef double x, linear = 0, start
        cdef Dichotomies model = Dichotomies(self.biases.shape[0], &self.branches[0, 0], &self.biases[0], &self.limits[0, 0],
                                             &self.tree_starts[0], <const Tree*>&self.trees[0], &self.bin_edges[0])
        if self.pattern and 0 <= row[self.pattern] < self.is_gap.shape[0] and self.is_gap[<Py_ssize_t>row[self.pattern]]:
            return row[self.last]
        for f in range(count + 1):  # the last feature is the linear prediction
            if f < count:
                x = row[self.cells[f, 0]] - row[self.cells[f, 1]]
                linear += self.weights[f] * x
            codes[f] = 1 + count_at_most(&self.edges[self.edge_starts[f]], self.edge_starts[f + 1] - self.edge_starts[f],
                                         x if f < count else linear)
        u = draw_quantile(&model, codes, u)
        piece = count_at_most(&self.piece_ends[0], self.piece_ends.shape[0] - 1, u)
        start = self.piece_ends[piece - 1] if piece else 0
        x = self.lows[piece] + (u - start) / (self.piece_ends[piece] - start) * (self.highs[piece] - self.lows[piece])
        x = row[self.base] + (x * row[self.scale] if self.scale else x) + (linear if self.adds_line else 0)
        if self.reach and self.masses.shape[0]:
            piece = count_at_most(&self.masses[0], self.masses.shape[0] - 1, x)
            piece -= piece > 0 and x - self.masses[piece - 1] < self.masses[piece] - x
            if fabs(x - self.masses[piece]) < self.reach:
                x = self.masses[piece]
        if self.per_unit:
            x = rint(x * self.per_unit) / self.per_unit
        return max(self.low, min(self.high, x))


def run_steps(list steps, double[:, ::1] table, const double[:, ::1] uniforms, Py_ssize_t first):
    cdef Py_ssize_t t, j, count = len(steps)
    cdef Py_ssize_t[::1] addresses = np.array([id(<ColumnStep?>step) for step in steps], np.intp)
    cdef unsigned char[::1] codes = np.empty(1 + max([len((<ColumnStep>step).cells) for step in steps]), np.uint8)
    with nogil:
        for t in range(uniforms.shape[0]):
            for j in range(count):
                table[first + t, (<ColumnStep><void*>addresses[j]).column] = (<ColumnStep><void*>addresses[j]).draw(
                    &table[first + t, 0], uniforms[t, j], &codes[0])
