# The log-odds of a dichotomy are a sum of four-leaf trees over binned features. Each tree is three set tests and a
# table of eight values, so that evaluating it takes no branch.

from libc.math cimport exp

ctypedef packed struct Tree:
    int features[3]
    unsigned char sets[3][32]  # a bit for each of 256 bins
    float values[8]


cdef inline int in_set(const unsigned char* bins, unsigned char code) noexcept nogil:
    return (bins[code >> 3] >> (code & 7)) & 1


cdef inline int cell_of(const Tree* tree, const unsigned char* codes) noexcept nogil:
    """Which of the eight values applies."""
    return (
        in_set(tree.sets[0], codes[tree.features[0]])
        | in_set(tree.sets[1], codes[tree.features[1]]) << 1
        | in_set(tree.sets[2], codes[tree.features[2]]) << 2
    )


cdef inline double logit(const Tree* trees, Py_ssize_t count, const unsigned char* codes) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t t
    for t in range(count):
        total += trees[t].values[cell_of(&trees[t], codes)]
    return total


ctypedef struct Dichotomies:  # the arrays of NestedDichotomies
    Py_ssize_t count
    const Py_ssize_t* branches
    const double* biases
    const double* limits  # NULL, where no outcome is ruled out
    const Py_ssize_t* tree_starts
    const Tree* trees
    const double* bin_edges


cdef inline double draw_quantile(const Dichotomies* model, const unsigned char* codes, double u) noexcept nogil:
    """One uniform number serves every dichotomy, since each answer rescales it."""
    cdef Py_ssize_t first, node = 0 if model.count else -1
    cdef double score, no
    while node >= 0:
        first = model.tree_starts[node]
        score = model.biases[node] + logit(model.trees + first, model.tree_starts[node + 1] - first, codes)
        if model.limits and score < model.limits[2 * node]:
            no = 1
        elif model.limits and score > model.limits[2 * node + 1]:
            no = 0
        else:
            no = 1 / (1 + exp(score))
        if u < no or no == 1:
            u, node = u / no, model.branches[2 * node]
        else:
            u, node = (u - no) / (1 - no), model.branches[2 * node + 1]
    return model.bin_edges[-1 - node] + min(u, 1 - 1e-9) * (model.bin_edges[-node] - model.bin_edges[-1 - node])


cdef inline Py_ssize_t count_at_most(const double* edges, Py_ssize_t n, double x) noexcept nogil:
    """How many of the sorted edges are <= x."""
    cdef Py_ssize_t first = 0, half
    while n > 1:
        half = n >> 1
        first += half if edges[first + half - 1] <= x else 0
        n -= half
    return first + (n == 1 and edges[first] <= x)
