"""Boosted four-leaf trees for binary outcomes: hundreds of tiny models, where a library's set-up would dominate."""

from libc.math cimport exp, log
from libc.string cimport memset

from boosted_trees cimport Dichotomies, Tree, cell_of, count_at_most, draw_quantile, in_set, logit

import numpy as np

TREE = np.dtype([("features", "<i4", 3), ("sets", "u1", (3, 32)), ("values", "<f4", 8)])

cdef double RIDGE = 1.0
cdef double CATEGORY_SMOOTHING = 3.0
cdef double LONGEST_STEP = 3.0

ctypedef struct Sums:
    float gradient, hessian, rows, unused  # four, so that adding them is one vector instruction

ctypedef struct Leaf:
    Py_ssize_t first, stop  # within `order`
    Sums* histogram
    double gradient, hessian
    double merit  # of its best split: the gain, less what chance would give
    int feature
    unsigned char right[32]


cdef class Booster:
    cdef unsigned char[:, ::1] codes
    cdef const int[::1] starts  # of each feature's bins within a histogram
    cdef const unsigned char[::1] unordered
    cdef Sums* rows
    cdef int* order
    cdef double evidence, min_rows

    cdef void build_histogram(self, Leaf* leaf) noexcept nogil:
        cdef Py_ssize_t i, f, width = self.codes.shape[1]
        cdef const unsigned char* codes
        cdef const int* starts = &self.starts[0]
        cdef Sums* histogram = leaf.histogram
        cdef Sums* cell
        cdef Sums row
        memset(histogram, 0, starts[width] * sizeof(Sums))
        for i in range(leaf.first, leaf.stop):
            row, codes = self.rows[self.order[i]], &self.codes[self.order[i], 0]
            for f in range(width):
                cell = histogram + starts[f] + codes[f]
                cell.gradient += row.gradient
                cell.hessian += row.hessian
                cell.rows += row.rows
                cell.unused += row.unused

    cdef void find_split(self, Leaf* leaf, bint wanted) noexcept nogil:
        cdef int ranked[256]
        cdef double keys[256]
        cdef Py_ssize_t f, b, i, used, cut, size = leaf.stop - leaf.first
        cdef double gradient, hessian, rows, gain, best, key, whole, other, groups
        cdef const Sums* bins
        leaf.gradient = leaf.hessian = leaf.merit = 0
        for b in range(self.starts[1]):
            leaf.gradient += leaf.histogram[b].gradient
            leaf.hessian += leaf.histogram[b].hessian
        leaf.hessian = max(leaf.hessian, 0)
        whole = leaf.gradient * leaf.gradient / (leaf.hessian + RIDGE)
        for f in range(self.codes.shape[1] if wanted and size >= 2 * self.min_rows else 0):
            bins, used, groups = leaf.histogram + self.starts[f], 0, 0
            for b in range(self.starts[f + 1] - self.starts[f]):
                if bins[b].rows > 0:
                    i = used
                    if self.unordered[f]:  # categories are ranked by their effect
                        key = bins[b].gradient / (bins[b].hessian + CATEGORY_SMOOTHING)
                        groups += bins[b].hessian / (bins[b].hessian + CATEGORY_SMOOTHING)
                        while i and keys[i - 1] > key:
                            keys[i], ranked[i] = keys[i - 1], ranked[i - 1]
                            i -= 1
                        keys[i] = key
                    ranked[i] = b
                    used += 1
            gradient = hessian = rows = best = cut = 0
            for i in range(used - 1):
                gradient += bins[ranked[i]].gradient
                hessian += bins[ranked[i]].hessian
                rows += bins[ranked[i]].rows
                if self.min_rows <= rows <= size - self.min_rows:
                    other = leaf.gradient - gradient
                    gain = gradient * gradient / (hessian + RIDGE) + other * other / (max(leaf.hessian - hessian, 0) + RIDGE)
                    if gain > best:
                        best, cut = gain, i + 1
            # By chance alone, the best of many cuts gains about their log, and the best grouping of k categories 0.6 k.
            best -= whole + self.evidence + (0.6 * max(groups - 1, 0) if self.unordered[f] else log(max(used - 1, 1)))
            if cut and best > leaf.merit:
                leaf.merit, leaf.feature = best, f
                memset(leaf.right, 0, 32)
                if self.unordered[f]:
                    for i in range(cut, used):
                        leaf.right[ranked[i] >> 3] |= 1 << (ranked[i] & 7)
                else:
                    for b in range((ranked[cut - 1] + ranked[cut]) // 2 + 1, 256):
                        leaf.right[b >> 3] |= 1 << (b & 7)

    cdef void divide(self, Leaf* left, Leaf* right, bint wanted) noexcept nogil:
        """Moves the rows of `left` that are in its best split's set to `right`."""
        cdef Py_ssize_t i, middle = left.first
        cdef int row
        for i in range(left.first, left.stop):
            row = self.order[i]
            self.order[i] = self.order[middle]
            self.order[middle] = row
            middle += 1 - in_set(left.right, self.codes[row, left.feature])
        right.first, right.stop, left.stop = middle, left.stop, middle
        cdef Leaf* small = right
        cdef Leaf* large = left
        if left.stop - left.first < right.stop - right.first:
            small, large = left, right
            left.histogram, right.histogram = right.histogram, left.histogram
        self.build_histogram(small)
        for i in range(self.starts[self.codes.shape[1]]):
            large.histogram[i].gradient -= small.histogram[i].gradient
            large.histogram[i].hessian -= small.histogram[i].hessian
            large.histogram[i].rows -= small.histogram[i].rows
        self.find_split(left, wanted)
        self.find_split(right, wanted)

    cdef bint grow(self, Tree* tree, Sums* histograms, double rate) noexcept nogil:
        """False when no split gains more than chance would."""
        cdef Leaf leaves[4]
        cdef int reached[8]
        cdef int split, i, best
        for i in range(4):
            leaves[i].histogram = histograms + i * self.starts[self.codes.shape[1]]
        for i in range(self.codes.shape[0]):
            self.order[i] = i
        memset(reached, 0, sizeof(reached))
        leaves[0].first, leaves[0].stop = 0, self.codes.shape[0]
        self.build_histogram(&leaves[0])
        self.find_split(&leaves[0], True)
        if leaves[0].merit <= 0:
            return False
        for split in range(3):
            best = 0
            for i in range(1, split + 1):
                if leaves[i].merit > leaves[best].merit:
                    best = i
            if leaves[best].merit <= 0:
                break
            tree.features[split] = leaves[best].feature
            for i in range(32):
                tree.sets[split][i] = leaves[best].right[i]
            for i in range(8):
                if reached[i] == best and i >> split & 1:
                    reached[i] = split + 1
            self.divide(&leaves[best], &leaves[split + 1], split < 2)
        for i in range(8):
            tree.values[i] = rate * max(-LONGEST_STEP, min(LONGEST_STEP, leaves[reached[i]].gradient / (leaves[reached[i]].hessian + RIDGE)))
        return True


cdef void refit(Tree* tree, unsigned char[:, ::1] codes, const unsigned char[::1] yes, double[::1] odds) noexcept nogil:
    """Moves each of a tree's eight values most of the way to its optimum, given all the other trees.

    Boosting stops while every real effect is still short by about the least that a split must gain. This closes that gap.
    """
    cdef double gradients[8]
    cdef double hessians[8]
    cdef double no, step
    cdef Py_ssize_t i, cell
    memset(gradients, 0, sizeof(gradients))
    memset(hessians, 0, sizeof(hessians))
    for i in range(yes.shape[0]):
        no, cell = 1 / (1 + odds[i]), cell_of(tree, &codes[i, 0])
        gradients[cell] += yes[i] - 1 + no
        hessians[cell] += no * (1 - no)
    for cell in range(8):
        step = max(-1, min(1, 0.7 * gradients[cell] / (hessians[cell] + RIDGE)))
        tree.values[cell] += step
        gradients[cell] = exp(step)
    for i in range(yes.shape[0]):
        odds[i] *= gradients[cell_of(tree, &codes[i, 0])]


def fit_dichotomy(codes, const unsigned char[::1] yes, starts, unordered, double bias, double rate, double evidence,
                  double min_rows, Py_ssize_t rounds):
    cdef Booster booster = Booster()
    cdef Py_ssize_t i, count = 0, n = yes.shape[0]
    out = np.zeros(rounds, TREE)
    cdef unsigned char[::1] memory = out.view(np.uint8)
    cdef float[:, ::1] sums = np.empty((n + 4 * starts[len(starts) - 1], 4), np.float32)
    cdef double[::1] odds = np.full(n, exp(bias))
    cdef int[::1] order = np.empty(n, np.intc)
    cdef Tree* trees = <Tree*>&memory[0]
    cdef double factors[8]
    cdef double no
    booster.codes, booster.starts, booster.unordered = codes, starts, unordered
    booster.rows, booster.order, booster.evidence, booster.min_rows = <Sums*>&sums[0, 0], &order[0], evidence, min_rows
    with nogil:
        while count < rounds:
            for i in range(n):
                no = 1 / (1 + odds[i])
                booster.rows[i] = Sums(yes[i] - 1 + no, no * (1 - no), 1, 0)
            if not booster.grow(&trees[count], booster.rows + n, rate):
                break
            for i in range(8):
                factors[i] = exp(trees[count].values[i])
            for i in range(n):
                odds[i] *= factors[cell_of(&trees[count], &booster.codes[i, 0])]
            count += 1
        for i in range(count):
            refit(&trees[i], booster.codes, yes, odds)
    return out[:count].copy()


def logits(trees, const unsigned char[:, ::1] codes, const Py_ssize_t[::1] rows):
    cdef const unsigned char[::1] memory = trees.view(np.uint8)
    cdef double[::1] out = np.zeros(rows.shape[0])
    cdef Py_ssize_t i, count = len(trees)
    with nogil:
        for i in range(rows.shape[0] if count else 0):
            out[i] = logit(<const Tree*>&memory[0], count, &codes[rows[i], 0])
    return out.base


def draw_quantiles(const Py_ssize_t[:, ::1] branches, const double[::1] biases, const Py_ssize_t[::1] tree_starts, trees,
                   const double[::1] bin_edges, const unsigned char[:, ::1] codes, const double[::1] uniforms):
    cdef const unsigned char[::1] memory = trees.view(np.uint8)
    cdef Dichotomies model = Dichotomies(biases.shape[0], &branches[0, 0], &biases[0], NULL, &tree_starts[0],
                                         <const Tree*>&memory[0], &bin_edges[0])
    cdef double[::1] out = np.empty(uniforms.shape[0])
    cdef Py_ssize_t i
    with nogil:
        for i in range(uniforms.shape[0]):
            out[i] = draw_quantile(&model, &codes[i, 0], uniforms[i])
    return out.base


def bin_values(const double[:] x, const double[::1] edges, unsigned char[:] out):
    cdef Py_ssize_t i
    with nogil:
        for i in range(x.shape[0]):
            out[i] = 1 + count_at_most(&edges[0], edges.shape[0], x[i]) if x[i] == x[i] else 0
