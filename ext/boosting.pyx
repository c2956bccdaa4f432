"""Boosted four-leaf trees for binary outcomes: hundreds of tiny models, where a library's set-up would dominate."""

from libc.math cimport exp, fabs, log, sqrt
from libc.string cimport memset

from boosted_trees cimport Dichotomies, Tree, cell_of, count_at_most, draw_quantile, in_set, logit

import numpy as np

TREE = np.dtype([("features", "<i4", 3), ("sets", "u1", (3, 32)), ("values", "<f4", 8)])

cdef double RIDGE = 1.0
# By chance alone, the best grouping of k categories gains about 0.6 k, give or take the root of k. A grouping must
# gain so many of those roots more: one that is chance tells of the few rows in each category.
cdef double GROUPING_MARGIN = 1.0
cdef double HALF_A_GROUP = 0.1  # a category with this hessian counts half towards k; one undecided row has 0.25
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
        cdef double gradient, hessian, rows, gain, best, key, whole, other, groups, chance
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
                        key = bins[b].gradient / (bins[b].hessian + RIDGE)
                        groups += bins[b].hessian / (bins[b].hessian + HALF_A_GROUP)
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
            if self.unordered[f]:
                chance = 0.6 * max(groups - 1, 0) + GROUPING_MARGIN * sqrt(max(groups - 2, 0))
            else:  # the best of many cuts gains about their log
                chance = log(max(used - 1, 1))
            best -= whole + self.evidence + chance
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


def fit_dichotomy(codes, const unsigned char[::1] yes, starts, unordered, offsets, double rate, double evidence,
                  double min_rows, Py_ssize_t rounds):
    cdef Booster booster = Booster()
    cdef Py_ssize_t i, count = 0, n = yes.shape[0]
    out = np.zeros(rounds, TREE)
    cdef unsigned char[::1] memory = out.view(np.uint8)
    cdef float[:, ::1] sums = np.empty((n + 4 * starts[len(starts) - 1], 4), np.float32)
    cdef double[::1] odds = np.exp(offsets)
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


cdef double SLOPE_PRECISION = 4.0  # a staircase's slope is expected within about half of what normal errors would give
cdef double SHIFT_PRECISION = 0.25
cdef double CERTAIN = 8.0  # log-odds; further trees can still undo this much


cdef void fit_logistic_line(Tree* tree, const double* x, const double* sizes, const double* yeses,
                            double bias) noexcept nogil:
    """What a line in x adds to the log-odds at each of eight steps, by Newton's method. Its slope is drawn towards 1."""
    cdef double shift = 0, slope = 0.5, p, weight, g0, g1, h00, h01, h11, d0, d1, scale
    cdef int k
    for _ in range(6):
        g0, g1 = -SHIFT_PRECISION * shift, -SLOPE_PRECISION * (slope - 1)
        h00, h01, h11 = SHIFT_PRECISION, 0, SLOPE_PRECISION
        for k in range(8):
            p = 1 / (1 + exp(-bias - shift - slope * x[k]))
            weight = sizes[k] * p * (1 - p)
            g0, g1 = g0 + yeses[k] - sizes[k] * p, g1 + (yeses[k] - sizes[k] * p) * x[k]
            h00, h01, h11 = h00 + weight, h01 + weight * x[k], h11 + weight * x[k] * x[k]
        d0, d1 = h11 * g0 - h01 * g1, h00 * g1 - h01 * g0
        scale = max(h00 * h11 - h01 * h01, fabs(d0), fabs(d1))  # the determinant, or what keeps the step within 1
        shift, slope = shift + d0 / scale, slope + d1 / scale
    for k in range(8):
        tree.values[k] = max(-CERTAIN, min(CERTAIN, shift + slope * x[k]))


def fit_staircase(const unsigned char[:, ::1] codes, int feature, const unsigned char[::1] yes, const double[::1] scores,
                  const double[::1] means, double variance, double bias):
    out = np.zeros(1, TREE)
    cdef unsigned char[::1] memory = out.view(np.uint8)
    cdef Tree* tree = <Tree*>&memory[0]
    cdef Py_ssize_t i, code, step, n = yes.shape[0], below = n
    cdef Py_ssize_t counts[256]
    cdef double x[8]
    cdef double sizes[8]
    cdef double yeses[8]
    cdef double rows[2]
    cdef double score_sums[2]
    cdef double rate, centre = 0
    with nogil:
        memset(counts, 0, sizeof(counts))
        for i in range(8):
            x[i] = sizes[i] = yeses[i] = rows[i % 2] = score_sums[i % 2] = 0
        for i in range(n):
            counts[codes[i, feature]] += 1
            rows[yes[i]] += 1
            score_sums[yes[i]] += scores[i]
            centre += means[i] / n
        # The steps hold equal numbers of rows, and the three tests read the three bits of a code's step.
        # A code that no row has takes the step of the next one up, or else of the highest.
        code = 255
        while not counts[code]:
            code -= 1
        step = (2 * n - counts[code]) * 4 // n
        for code in range(255, -1, -1):
            if counts[code]:
                step = (2 * below - counts[code]) * 4 // n
                below -= counts[code]
            for i in range(3):
                tree.features[i] = feature
                tree.sets[i][code >> 3] |= (step >> i & 1) << (code & 7)
        for i in range(n):
            step = cell_of(tree, &codes[i, 0])
            sizes[step] += 1
            yeses[step] += yes[i]
            x[step] += means[i] - centre
        # With normal errors, the log-odds rise with the mean at this rate, as in linear discriminant analysis.
        rate = (score_sums[1] / rows[1] - score_sums[0] / rows[0]) / variance
        for i in range(8):
            x[i] *= rate / max(sizes[i], 1)
        fit_logistic_line(tree, x, sizes, yeses, bias)
    return out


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
