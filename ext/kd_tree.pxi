# Nearest neighbours in few columns. Included by pairwise.pyx. It gives exactly what a sweep gives, ties too.

cdef enum:
    LEAF = SM_PANEL
    MAX_TREE_COLUMNS = 16

ctypedef struct Keyed:
    double key
    Py_ssize_t index

ctypedef struct Node:
    double cut
    Py_ssize_t column, least_index

ctypedef struct Query:
    const double* point
    double* values  # sorted, worst first
    Py_ssize_t* indices
    Py_ssize_t k


cdef inline bint precedes(Keyed a, Keyed b) noexcept nogil:
    return (a.key < b.key) | ((a.key == b.key) & (a.index < b.index))


cdef void select(Keyed* items, Py_ssize_t n, Py_ssize_t rank) noexcept nogil:
    """Quickselect. No two items are equal, so its partition needs no branch."""
    cdef Py_ssize_t low = 0, high = n, at, below
    cdef size_t state = n
    cdef Keyed pivot, item
    while high - low > 1:
        state = state * 6364136223846793005ULL + 1442695040888963407ULL
        at = low + <Py_ssize_t>((state >> 20) % <size_t>(high - low))
        pivot, items[at] = items[at], items[high - 1]
        below = low
        for at in range(low, high - 1):
            item = items[at]
            items[at] = items[below]
            items[below] = item
            below += precedes(item, pivot)
        items[high - 1] = items[below]
        items[below] = pivot
        if below == rank:
            return
        if below < rank:
            low = below + 1
        else:
            high = below


cdef class KdTree:
    """Node i has the children 2i and 2i + 1, and nodes from `leaves` on are leaves, of at most a panel's points."""

    cdef const double[:, ::1] points
    cdef readonly Py_ssize_t leaves
    cdef Py_ssize_t d
    cdef Keyed[::1] items
    cdef Node[::1] nodes
    cdef double[:, ::1] boxes    # by node: the lows, then the highs
    cdef double[:, :, ::1] tiles  # by leaf and column

    def __init__(self, const double[:, ::1] points):
        cdef Py_ssize_t n = points.shape[0]
        assert points.shape[1] <= MAX_TREE_COLUMNS
        self.points, self.d, self.leaves = points, points.shape[1], 1
        while self.leaves * LEAF < n:
            self.leaves *= 2
        items = np.empty(n, [("key", float), ("index", np.intp)])
        items["index"] = np.arange(n)
        self.items = items
        self.nodes = np.empty(2 * self.leaves, [("cut", float), ("column", np.intp), ("least_index", np.intp)])
        self.boxes, self.tiles = np.empty((2 * self.leaves, 2 * self.d)), np.empty((self.leaves, self.d, LEAF))

    cdef inline Py_ssize_t start_of(self, Py_ssize_t leaf) noexcept nogil:
        return leaf * self.points.shape[0] // self.leaves

    def build(self, Py_ssize_t node, int levels):
        """Splits the node, and its descendants for so many levels. Its parent must have been split."""
        cdef Py_ssize_t width = 1
        while node * width < self.leaves:
            width *= 2
        with nogil:
            self.split(node, width, levels)

    cdef void split(self, Py_ssize_t node, Py_ssize_t width, int levels) noexcept nogil:
        cdef Py_ssize_t leaf = node * width - self.leaves, start = self.start_of(leaf), c, i, column = 0
        cdef Py_ssize_t n = self.start_of(leaf + width) - start, least = self.points.shape[0], d = self.d
        cdef Keyed* items = &self.items[start]
        cdef const double* points = &self.points[0, 0]
        cdef double* box = &self.boxes[node, 0]
        cdef double low, high
        for c in range(d):
            low, high = INFINITY, -INFINITY
            for i in range(n):
                low, high = min(low, points[items[i].index * d + c]), max(high, points[items[i].index * d + c])
            box[c], box[d + c] = low, high
            if high - low > box[d + column] - box[column]:
                column = c
        for i in range(n):
            items[i].key, least = points[items[i].index * d + column], min(least, items[i].index)
        self.nodes[node].column, self.nodes[node].least_index = column, least
        if width == 1:
            for c in range(d):
                for i in range(LEAF):
                    self.tiles[leaf, c, i] = points[items[i].index * d + c] if i < n else INFINITY
            return
        i = self.start_of(leaf + width // 2) - start
        select(items, n, i)
        self.nodes[node].cut = items[i].key
        if levels > 1:
            self.split(2 * node, width // 2, levels - 1)
            self.split(2 * node + 1, width // 2, levels - 1)

    def find_leaves(self, const double[:, ::1] queries, Py_ssize_t[::1] leaves):
        cdef Py_ssize_t i, node
        with nogil:
            for i in range(queries.shape[0]):
                node = 1
                while node < self.leaves:
                    node = 2 * node + (queries[i, self.nodes[node].column] > self.nodes[node].cut)
                leaves[i] = node

    def search(self, const double[:, ::1] queries, const Py_ssize_t[::1] rows, Nearest found):
        cdef Query query
        cdef Py_ssize_t i, j, other
        query.k = found.values.shape[1]
        with nogil:
            for i in range(rows.shape[0]):
                query.point = &queries[rows[i], 0]
                query.values, query.indices = &found.values[rows[i], 0], &found.indices[rows[i], 0]
                self.visit(1, &query)
                for j in range(query.k // 2):
                    other = query.k - 1 - j
                    query.values[j], query.values[other] = query.values[other], query.values[j]
                    query.indices[j], query.indices[other] = query.indices[other], query.indices[j]

    cdef void visit(self, Py_ssize_t top, Query* query) noexcept nogil:
        """Goes down to the query's own leaf, and on the way back up looks into each other side that may hold better."""
        cdef Py_ssize_t node = top, c
        cdef double gap
        cdef double nearest[MAX_TREE_COLUMNS]
        cdef const double* box
        while node < self.leaves:
            node = 2 * node + (query.point[self.nodes[node].column] > self.nodes[node].cut)
        self.scan(node - self.leaves, query)
        while node > top:
            gap = query.point[self.nodes[node // 2].column] - self.nodes[node // 2].cut
            if gap * gap <= query.values[0]:
                box = &self.boxes[node ^ 1, 0]
                for c in range(self.d):
                    nearest[c] = min(max(query.point[c], box[c]), box[self.d + c])
                if improves(query, sm_squared_distance(query.point, nearest, self.d), self.nodes[node ^ 1].least_index):
                    self.visit(node ^ 1, query)
            node //= 2

    cdef inline void scan(self, Py_ssize_t leaf, Query* query) noexcept nogil:
        cdef double squares[LEAF]
        cdef const Keyed* items = &self.items[self.start_of(leaf)]
        cdef double reach = INFINITY, value
        cdef Py_ssize_t j = -1
        panel_distances(query.point, &self.tiles[leaf, 0, 0], self.d, squares)
        if query.values[0] == INFINITY:
            reach = reach_of(Row(&squares[0], 0, LEAF, 0, &NO_DOUBT[0]), query.k)
        while True:
            j = next_below(squares, j + 1, LEAF, min(query.values[0] * SLACK, reach) + 1e-300, NULL)
            if j == LEAF:
                return
            value = sm_squared_distance(query.point, &self.points[items[j].index, 0], self.d)
            if improves(query, value, items[j].index):
                insert(query, value, items[j].index)


cdef inline bint improves(const Query* query, double value, Py_ssize_t index) noexcept nogil:
    return value < query.values[0] or (value == query.values[0] and index < query.indices[0])


cdef inline void insert(Query* query, double value, Py_ssize_t index) noexcept nogil:
    """Drops the worst. With few neighbours, moving them all without a branch beats a heap."""
    cdef double* values = query.values
    cdef Py_ssize_t* indices = query.indices
    cdef Py_ssize_t j, source, place = 0
    for j in range(1, query.k):
        place += precedes(Keyed(value, index), Keyed(values[j], indices[j]))
    for j in range(query.k - 1):
        source = j + (j < place)
        values[j], indices[j] = values[source], indices[source]
    values[place], indices[place] = value, index
