/* The exact penalised partition of a series, by branch and bound over where the last segment starts. A body for simd.h.
 *
 * With best(t) as the least penalised cost of the first t points, and entry(s) = best(s) + penalty,
 *     best(t) = min over s of entry(s) + cost(s, t).
 * PELT drops a start s only once a change has passed, so it is quadratic within a segment. This search also sets
 * aside whole ranges of starts for the time being. Costs are superadditive, so for any s <= a <= b <= t,
 *     entry(s) + cost(s, t) >= [entry(s) + cost(s, a)] + cost(a, b) + cost(b, t).
 * The starts are the leaves of a tree, in rows of SM_ROW. A node keeps the least bracket among its starts, at a
 * checkpoint a just after them. Time moves a row at a time, with a pivot b just before the row; a node is opened only if
 * its bound could beat the best so far at one of those times. Away from a change, a start is dearer than the best by
 * about the penalty, while the two cuts cost the bound only noise, so few nodes are opened and a point takes O(log n).
 * Segments too short to reach the tree are all tried.
 *
 * Two rules retire starts for good: PELT's, on whole nodes; and a dual test (as in DUST, by Runge, Truong and Querne)
 * on the starts around a weak change, which are all nearly as good as the best and would be tried again and again.
 */
#include "segment_costs.h"

#ifndef SM_PARTITION_SHARED
#define SM_PARTITION_SHARED
#define SM_ROW 16
#define SM_LEVELS 9 /* 16^8 leaves are more than an int32 counts */
#define SM_LONGEST_SHORT (3 * SM_ROW)
#define SM_MOST_WEIGHT 1e4 /* in the dual test, which multiplies rounding errors by it */
#define SM_LOST_DIGITS 1e9 /* entries this many times the penalty are brought back to zero */

typedef struct {
    double *bounds;  /* a leaf's entry, or a node's least bracket; infinite once retired */
    double *expiry;  /* the time from which a node can no longer be the best */
    double *tails;   /* the moments from each node's checkpoint to its parent's, or to the pivot in the newest row */
    double *merged;  /* work space: one row's moments up to the pivot */
    ptrdiff_t count;
} sm_level;

typedef struct {
    sm_cost cost;
    const double *x;
    ptrdiff_t n, min_size;
    double penalty;
    int32_t *starts; /* the result: where the last segment of the best partition up to t starts, at t - 1 */

    /* A few points have a tiny variance by chance, which would ruin SM_NORMAL's bounds. So checkpoints and pivots
     * keep this many points from the starts before them, and from the times after them. */
    int margin;
    int moments, levels;
    sm_level level[SM_LEVELS];
    double *window, *table, *heads, *spare, *block, *empty;

    /* The start that is cheapest at the pivot, of those tried for this row. Its moments have a weight of -1. */
    double *leader, leader_value;
    ptrdiff_t leader_leaf;

    /* A leader would have its ancestors opened for every row of times. So it moves to a row of leaves outside the tree,
     * whose tails reach to the pivot. */
    ptrdiff_t leaders_row, leaders_starts[SM_ROW];

    ptrdiff_t time, next_shift, effort; /* the current row of times is time + 1 to time + SM_ROW */
    double entries[SM_LONGEST_SHORT + SM_ROW]; /* up to that row's end */
    double best[SM_ROW], best_start[SM_ROW], head_costs[SM_ROW];
    double limit; /* only a bound below this is opened */
} sm_partition;

/* Shares out `memory`, which may be NULL, and returns how many doubles it must hold. */
static size_t sm_lay_out(sm_partition *p, double *memory) {
    size_t used = 0, moments = p->moments = sm_moment_count(p->cost), row = moments * SM_ROW;
#define SM_TAKE(pointer, size) (pointer = memory ? memory + used : NULL, used += ((size) + 7) / 8 * 8)
    p->margin = p->cost.kind != SM_NORMAL ? 0 : p->cost.columns < 7 ? 2 * p->cost.columns + 2 : SM_ROW - 1;
    SM_TAKE(p->window, (size_t)p->cost.columns * (SM_LONGEST_SHORT + SM_ROW));
    SM_TAKE(p->table, row * (SM_ROW + 2 * p->margin + 1));
    SM_TAKE(p->heads, row);
    SM_TAKE(p->spare, row);
    SM_TAKE(p->block, moments);
    SM_TAKE(p->empty, moments);
    SM_TAKE(p->leader, moments);
    if (memory) memset(memory, 0, used * sizeof(double));
    p->leaders_row = p->n / SM_ROW + 1;
    p->levels = 0;
    for (size_t nodes = p->n + SM_ROW; nodes; nodes /= SM_ROW) {
        sm_level *level = p->level + p->levels++;
        size_t rows = nodes / SM_ROW + 1;
        SM_TAKE(level->bounds, rows * SM_ROW);
        SM_TAKE(level->expiry, rows * SM_ROW);
        SM_TAKE(level->tails, rows * row);
        SM_TAKE(level->merged, row + moments);
    }
#undef SM_TAKE
    return used;
}

/* Only position 0 can start a segment so far, and there are no leaders. */
static void sm_begin(sm_partition *p) {
    ptrdiff_t first = p->leaders_row * SM_ROW;
    for (int i = 0; i < SM_LONGEST_SHORT; i++) p->entries[i] = i < SM_LONGEST_SHORT - 1 ? INFINITY : 0;
    for (ptrdiff_t leaf = first; leaf < first + SM_ROW; leaf++) p->level[0].bounds[leaf] = p->level[0].expiry[leaf] = INFINITY;
    memset(p->level[0].tails + first * p->moments, 0, SM_ROW * p->moments * sizeof(double));
}

static inline ptrdiff_t sm_start_of(const sm_partition *p, ptrdiff_t leaf) {
    return leaf >= p->leaders_row * SM_ROW ? p->leaders_starts[leaf % SM_ROW] : leaf - 2 * p->margin;
}

/* Subtracts from the bounds of a row and of all live nodes below it. Returns how many rows that was. */
static ptrdiff_t sm_shift_row(sm_partition *p, int level, ptrdiff_t row, double amount) {
    ptrdiff_t rows = 1;
    for (ptrdiff_t node = row * SM_ROW; node < (row + 1) * SM_ROW; node++) {
        if (level && p->level[level].bounds[node] < INFINITY) rows += sm_shift_row(p, level - 1, node, amount);
        p->level[level].bounds[node] -= amount;
    }
    return rows;
}

/* One wild value makes every later entry huge, and the penalty would be lost in their rounding. */
static inline void sm_keep_digits(sm_partition *p) {
    double amount = p->entries[SM_LONGEST_SHORT - 1];
    if (!(fabs(amount) > SM_LOST_DIGITS * p->penalty) || isinf(amount) || p->time < p->next_shift) return;
    p->next_shift = p->time; /* a point for each row shifted keeps this linear */
    for (int i = 0; i < SM_LONGEST_SHORT; i++) p->entries[i] -= amount;
    sm_shift_row(p, 0, p->leaders_row, amount);
    for (int level = 1; level < p->levels; level++)
        if (p->level[level].count % SM_ROW) p->next_shift += sm_shift_row(p, level, p->level[level].count / SM_ROW, amount);
}
#endif

/* A row of moments is SM_GROUPS runs of vectors, each run with all the moments of SM_WIDTH lanes. */
#define SM_GROUPS (SM_ROW / SM_WIDTH)
#define SM_LANE(row, moments, lane) ((row) + (size_t)(lane) / SM_WIDTH * (moments) * SM_WIDTH + (size_t)(lane) % SM_WIDTH)

SM_INLINE void SM_NAME(copy_moments)(int moments, const double *from, int from_step, double *to, int to_step) {
    for (int i = 0; i < moments; i++) to[i * to_step] = from[i * from_step];
}

/* Copies a segment's moments with the sign of its weight turned. */
SM_INLINE void SM_NAME(negate)(const sm_partition *p, const double *from, double *to, int to_step) {
    for (int i = 0; i < p->moments; i++) to[i * to_step] = i == 0 || i > p->cost.columns ? -from[i] : from[i];
}

SM_INLINE double SM_NAME(least)(const double *values) {
    vec low = SM_NAME(load)(values);
    for (int g = 1; g < SM_GROUPS; g++) low = SM_NAME(lesser)(((const vec *)values)[g], low);
    return SM_NAME(least_lane)(low);
}

SM_INLINE int SM_NAME(first_equal)(const double *values, double value) {
    unsigned lanes = 0;
    for (int g = 0; g < SM_GROUPS; g++) lanes |= SM_NAME(to_bits)(((const vec *)values)[g] == value) << g * SM_WIDTH;
    return __builtin_ctz(lanes);
}

SM_INLINE void SM_NAME(merge_with)(const sm_cost cost, const double *row, const double *other, int as_bound,
                                   double *merged, double *costs) {
    int moments = sm_moment_count(cost);
    for (int g = 0; g < SM_GROUPS; g++) {
        const vec *own = (const vec *)row + g * moments;
        vec *out = (vec *)merged + g * moments, count = own[0] + (other[0] + 1e-300); /* both may be empty */
        SM_NAME(combine)(cost, own, other, NULL, 0, other[0] / count, out);
        ((vec *)costs)[g] = SM_NAME(cost_of)(cost, out, 1 / count, as_bound);
    }
}

/* Merges every lane of a row with one other segment, and gives the costs. */
static SM_TARGET __attribute__((noinline, nonnull)) void SM_NAME(merge_row)(
    sm_partition *p, const double *row, const double *other, int as_bound, double *merged, double *costs) {
    sm_cost cost = p->cost;
    p->effort += SM_ROW * p->moments;
    SM_SPECIALISE(cost, SM_NAME(merge_with)(cost, row, other, as_bound, merged, costs));
}

/* A node whose starts are all dearer at the pivot than this stays dearer than starting there (PELT's rule). */
SM_INLINE double SM_NAME(too_dear)(const sm_partition *p) {
    return p->entries[SM_LONGEST_SHORT - 1 - p->margin] + SM_NAME(bound_slack)(p->cost);
}

/* What beats a node for good does so only once a segment from the pivot is long enough. */
SM_INLINE void SM_NAME(set_expiry)(const sm_partition *p, vec *expiry, SM_NAME(mask) beaten) {
    vec soon = SM_NAME(all)(p->time - p->margin + p->min_size);
    *expiry = SM_NAME(where)(beaten, SM_NAME(lesser)(soon, *expiry), *expiry);
}

/* Turns a row's costs up to the pivot into its bounds there, and retires nodes. Returns whether any went. */
SM_INLINE int SM_NAME(bound_row)(sm_partition *p, int level, ptrdiff_t row, double *restrict values) {
    vec *bounds = (vec *)(p->level[level].bounds + row * SM_ROW), *expiry = (vec *)(p->level[level].expiry + row * SM_ROW);
    vec never = SM_NAME(all)(INFINITY);
    double too_dear = SM_NAME(too_dear)(p), now = p->time + 1;
    SM_NAME(mask) any = {0};
    for (int g = 0; g < SM_GROUPS; g++) {
        vec value = ((vec *)values)[g] + bounds[g];
        SM_NAME(set_expiry)(p, expiry + g, value > too_dear);
        SM_NAME(mask) retired = expiry[g] <= now;
        any |= retired & (bounds[g] < never);
        bounds[g] = SM_NAME(where)(retired, never, bounds[g]);
        ((vec *)values)[g] = SM_NAME(where)(retired, never, value);
    }
    return SM_NAME(to_bits)(any) != 0;
}

/* The dual test, for a row of leaves with these values and moments at the pivot. With q(theta) as a start's value under
 * given parameters, and r as the leader, (1 + u) q_s - u q_r <= q_s wherever s beats r, for any u > 0. Its least is the
 * cost of weighted points. If that is too dear, then for any parameters either r or a start at the pivot beats s.
 * That least is nearly a parabola in u, which passes the mark at the u below if it ever does. */
static SM_TARGET __attribute__((noinline)) void SM_NAME(test_dual)(sm_partition *p, ptrdiff_t row, const double *merged,
                                                                   const double *values) {
    const int moments = p->moments, first_product = 1 + p->cost.columns;
    double too_dear = SM_NAME(too_dear)(p), costs[SM_ROW], multipliers[SM_ROW];
    vec *weighted = (vec *)p->spare, *u = (vec *)multipliers;
    for (int g = 0; g < SM_GROUPS; g++) {
        vec value = ((const vec *)values)[g];
        u[g] = 2 * (too_dear - value) / SM_NAME(at_least)(value - p->leader_value, 1e-300);
        u[g] = SM_NAME(at_least)(SM_NAME(lesser)(u[g], SM_NAME(all)(SM_MOST_WEIGHT)), 1 / SM_MOST_WEIGHT);
        vec weight = 1 + 1 / u[g]; /* all weights are divided by u, so that the leader's is -1 in every lane */
        for (int i = 0; i < moments; i++) {
            weighted[g * moments + i] = ((const vec *)merged)[g * moments + i];
            if (i == 0 || i >= first_product) weighted[g * moments + i] *= weight;
        }
    }
    SM_NAME(merge_row)(p, p->spare, p->leader, 1, p->spare, costs);
    for (int g = 0; g < SM_GROUPS; g++) {
        vec entry = ((vec *)(p->level[0].bounds + row * SM_ROW))[g];
        vec dual = entry + u[g] * (entry - p->level[0].bounds[p->leader_leaf] + ((vec *)costs)[g]);
        SM_NAME(mask) beaten = (dual > too_dear) & SM_NAME(has_minimum)(p->cost, weighted + g * moments);
        beaten &= ((const vec *)values)[g] > p->leader_value;
        SM_NAME(set_expiry)(p, (vec *)(p->level[0].expiry + row * SM_ROW) + g, beaten);
    }
}

/* Tries one start, given its moments up to the pivot, for the whole row of times. */
SM_INLINE void SM_NAME(try_start)(sm_partition *p, double start, double entry, const double *moments) {
    double costs[SM_ROW], first_lane = start + p->min_size - (p->time + 1);
    if (first_lane >= SM_ROW) return;
    SM_NAME(merge_row)(p, p->heads, moments, 0, p->spare, costs);
    vec room = SM_NAME(all)(INFINITY), *best = (vec *)p->best, *best_start = (vec *)p->best_start, lanes;
    for (int lane = 0; lane < SM_WIDTH; lane++) lanes[lane] = lane;
    for (int g = 0; g < SM_GROUPS; g++) {
        vec value = entry + ((vec *)costs)[g];
        SM_NAME(mask) better = (lanes + (double)(g * SM_WIDTH) >= first_lane) & (value < best[g]);
        best_start[g] = SM_NAME(where)(better, SM_NAME(all)(start), best_start[g]);
        best[g] = SM_NAME(where)(better, value, best[g]);
        room = SM_NAME(lesser)(((vec *)p->head_costs)[g] - best[g], room);
    }
    p->limit = -SM_NAME(least_lane)(room);
}

/* Tries a row's leaves that are under the limit, the cheapest first. Those behind the leader then face the dual test. */
SM_INLINE void SM_NAME(try_leaves)(sm_partition *p, ptrdiff_t row, const double *merged, const double *values) {
    double untried[SM_ROW], *moments = p->level[0].merged + p->moments * SM_ROW;
    int has_rivals = 0;
    for (int g = 0; g < SM_GROUPS; g++) ((vec *)untried)[g] = ((const vec *)values)[g];
    for (double least; (least = SM_NAME(least)(untried)) < p->limit;) {
        int lane = SM_NAME(first_equal)(untried, least);
        untried[lane] = INFINITY;
        SM_NAME(copy_moments)(p->moments, SM_LANE(merged, p->moments, lane), SM_WIDTH, moments, 1);
        ptrdiff_t leaf = row * SM_ROW + lane;
        SM_NAME(try_start)(p, sm_start_of(p, leaf), p->level[0].bounds[leaf], moments);
        if (least >= p->leader_value) {
            has_rivals = 1;
            continue;
        }
        p->leader_value = least;
        p->leader_leaf = leaf;
        SM_NAME(negate)(p, moments, p->leader, 1);
    }
    if (has_rivals && SM_NAME(bound_slack)(p->cost) == 0) SM_NAME(test_dual)(p, row, merged, values);
}

/* A closer look at a node, without the cut at the pivot, which gives away much where the row holds a change. */
SM_INLINE int SM_NAME(could_win)(sm_partition *p, double bound, const double *moments) {
    double costs[SM_ROW];
    SM_NAME(mask) wins = {0};
    SM_NAME(merge_row)(p, p->heads, moments, 1, p->spare, costs);
    for (int g = 0; g < SM_GROUPS; g++) wins |= bound + ((vec *)costs)[g] < ((vec *)p->best)[g];
    return SM_NAME(to_bits)(wins) != 0;
}

/* Opens a row's nodes, the cheapest first, while their bounds are under the limit. `merged` holds their moments up
 * to the pivot. Leaves are tried; or else they only lower the limit, which so becomes their least value at the pivot.
 * Returns whether a node's bound rose, because leaves below it had retired. */
static SM_TARGET int SM_NAME(open_row)(sm_partition *p, int level, ptrdiff_t row, const double *merged, double *values,
                                       int try_leaves) {
    sm_level *own = p->level + level, *lower = own - 1;
    double *moments = own->merged + p->moments * SM_ROW, below[SM_ROW];
    int has_risen = 0;
    for (double least; (least = SM_NAME(least)(values)) < p->limit;) {
        int lane = SM_NAME(first_equal)(values, least);
        ptrdiff_t node = row * SM_ROW + lane;
        const double *tails = lower->tails + node * SM_ROW * p->moments;
        values[lane] = INFINITY;
        SM_NAME(copy_moments)(p->moments, SM_LANE(merged, p->moments, lane), SM_WIDTH, moments, 1);
        if (try_leaves && !SM_NAME(could_win)(p, own->bounds[node], moments)) continue;
        SM_NAME(merge_row)(p, tails, moments, 1, lower->merged, below);
        int has_lost = SM_NAME(bound_row)(p, level - 1, node, below);
        if (level > 1)
            has_lost |= SM_NAME(open_row)(p, level - 1, node, lower->merged, below, try_leaves);
        else if (try_leaves)
            SM_NAME(try_leaves)(p, node, lower->merged, below);
        else if ((least = SM_NAME(least)(below)) < p->limit)
            p->limit = least;
        if (!has_lost) continue;
        SM_NAME(merge_row)(p, tails, p->empty, 1, p->spare, below);
        for (int g = 0; g < SM_GROUPS; g++) ((vec *)below)[g] += ((vec *)(lower->bounds + node * SM_ROW))[g];
        if ((least = SM_NAME(least)(below)) > own->bounds[node]) own->bounds[node] = least, has_risen = 1;
    }
    return has_risen;
}

/* Adds the newest row of leaves, whose tails are written, and moves the tree to the new pivot. Each level's newest row
 * gets its bounds there in `values`. */
SM_INLINE void SM_NAME(grow_tree)(sm_partition *p, double values[][SM_ROW]) {
    size_t row_size = (size_t)p->moments * SM_ROW;
    for (int level = 1; level < p->levels; level++) {
        sm_level *own = p->level + level;
        ptrdiff_t row = own->count / SM_ROW;
        if (own->count % SM_ROW == 0 || SM_NAME(least)(own->bounds + row * SM_ROW) == INFINITY) {
            for (int lane = 0; lane < SM_ROW; lane++) values[level][lane] = INFINITY;
            continue;
        }
        SM_NAME(merge_row)(p, own->tails + row * row_size, p->block, 1, own->tails + row * row_size, values[level]);
        SM_NAME(bound_row)(p, level, row, values[level]);
    }

    sm_level *full = p->level;
    ptrdiff_t row = full->count / SM_ROW;
    memcpy(full->bounds + full->count, p->entries + SM_LONGEST_SHORT - 1 - SM_ROW - 2 * p->margin, sizeof p->best);
    full->count += SM_ROW;
    SM_NAME(merge_row)(p, full->tails + row * row_size, p->empty, 1, p->spare, values[0]);
    for (int g = 0; g < SM_GROUPS; g++) {
        ((vec *)values[0])[g] += ((vec *)(full->bounds + row * SM_ROW))[g];
        ((vec *)(full->expiry + row * SM_ROW))[g] = SM_NAME(all)(INFINITY);
    }

    /* A full row becomes one node of the level above, with the pivot as its checkpoint. */
    for (int level = 0; full->count % SM_ROW == 0; level++, full++) {
        row = full->count / SM_ROW - 1;
        p->limit = level ? INFINITY : SM_NAME(least)(values[0]);
        if (level) SM_NAME(open_row)(p, level, row, full->tails + row * row_size, values[level], 0);
        for (int lane = 0; lane < SM_ROW; lane++) values[level][lane] = INFINITY;

        sm_level *above = full + 1;
        int lane = row % SM_ROW;
        double *tails = above->tails + row / SM_ROW * row_size;
        if (lane == 0) memset(tails, 0, row_size * sizeof(double));
        for (int i = 0; i < SM_ROW && lane == 0; i++) above->bounds[row + i] = above->expiry[row + i] = INFINITY;
        SM_NAME(copy_moments)(p->moments, p->empty, 1, SM_LANE(tails, p->moments, lane), SM_WIDTH);
        above->bounds[row] = values[level + 1][lane] = p->limit;
        above->expiry[row] = INFINITY;
        above->count++;
    }
}

/* Moves the leader out of the tree, if the leaders' row has room. */
SM_INLINE void SM_NAME(promote_leader)(sm_partition *p, double *tails) {
    sm_level *leaves = p->level;
    ptrdiff_t first = p->leaders_row * SM_ROW, from = p->leader_leaf;
    for (int lane = 0; lane < SM_ROW && from < first && p->leader_value < INFINITY; lane++) {
        if (leaves->bounds[first + lane] < INFINITY) continue;
        leaves->bounds[first + lane] = leaves->bounds[from];
        leaves->expiry[first + lane] = leaves->expiry[from];
        leaves->expiry[from] = 0;
        p->leaders_starts[lane] = sm_start_of(p, from);
        SM_NAME(negate)(p, p->leader, SM_LANE(tails, p->moments, lane), SM_WIDTH);
        return;
    }
}

/* Finds the best of the earlier starts for each time of the row. The leaders go first, then the levels by their bounds. */
SM_INLINE void SM_NAME(search_tree)(sm_partition *p, double values[][SM_ROW]) {
    double least[SM_LEVELS], *leaders = p->level[0].tails + p->leaders_row * SM_ROW * p->moments;
    for (int level = 1; level < p->levels; level++) least[level] = SM_NAME(least)(values[level]);
    SM_NAME(merge_row)(p, p->heads, p->empty, 1, p->spare, p->head_costs);
    p->limit = p->leader_value = INFINITY;
    SM_NAME(merge_row)(p, leaders, p->block, 1, leaders, values[0]);
    SM_NAME(bound_row)(p, 0, p->leaders_row, values[0]);
    SM_NAME(try_leaves)(p, p->leaders_row, leaders, values[0]);
    for (;;) {
        int level = p->levels - 1;
        for (int other = level - 1; other > 0; other--) level = least[other] < least[level] ? other : level;
        if (!(least[level] < p->limit)) break;
        least[level] = INFINITY;
        ptrdiff_t row = p->level[level].count / SM_ROW;
        SM_NAME(open_row)(p, level, row, p->level[level].tails + row * SM_ROW * p->moments, values[level], 1);
    }
    SM_NAME(promote_leader)(p, leaders);
}

/* Fills the table with the moments, and `costs` with the costs, of each short segment that ends in the row of times.
 * From those it takes the heads: the moments from the pivot to each time. */
SM_INLINE void SM_NAME(tabulate)(const sm_cost cost, sm_partition *p, double costs[][SM_ROW]) {
    const int moments = sm_moment_count(cost), span = SM_LONGEST_SHORT + SM_ROW, margin = p->margin;
    vec *table = (vec *)p->table;
    for (int length = 1; length <= SM_ROW + 2 * margin; length++) {
        vec inverse = SM_NAME(all)(1.0 / length);
        for (int g = 0; g < SM_GROUPS; g++) {
            vec *out = table + (length * SM_GROUPS + g) * moments;
            const double *points = p->window + SM_LONGEST_SHORT + 1 - length + g * SM_WIDTH;
            SM_NAME(combine)(cost, out - SM_GROUPS * moments, NULL, points, span, inverse, out);
            ((vec *)costs[length])[g] = SM_NAME(cost_of)(cost, out, inverse, 0);
        }
    }
    /* The next row's pivot is one of these times, so its leaves' tails are here too. */
    double *tails = p->level[0].tails + (p->time / SM_ROW) * moments * SM_ROW;
    const double *to_pivot = SM_LANE(p->table, moments, SM_ROW - 1 - margin);
    _Pragma("GCC unroll 16") for (int lane = 0; lane < SM_ROW; lane++) {
        const double *head = SM_LANE(p->table + (margin + lane + 1) * moments * SM_ROW, moments, lane);
        const double *tail = to_pivot + (margin + SM_ROW - lane) * moments * SM_ROW;
        SM_NAME(copy_moments)(moments, head, SM_WIDTH, SM_LANE(p->heads, moments, lane), SM_WIDTH);
        SM_NAME(copy_moments)(moments, tail, SM_WIDTH, SM_LANE(tails, moments, lane), SM_WIDTH);
    }
}

/* Tries the short segments. They seldom win, so all are first tried at once as if none did. */
SM_INLINE void SM_NAME(try_short_segments)(sm_partition *p, double costs[][SM_ROW]) {
    double *entries = p->entries + SM_LONGEST_SHORT;
    int longest = SM_ROW + 2 * p->margin;
    for (int lane = 0; lane < SM_ROW; lane++) entries[lane] = p->best[lane] + p->penalty;
    vec least[SM_GROUPS];
    SM_NAME(mask) wins = {0};
    for (int g = 0; g < SM_GROUPS; g++) least[g] = SM_NAME(all)(INFINITY);
    for (ptrdiff_t length = longest; length >= p->min_size; length--)
        for (int g = 0; g < SM_GROUPS; g++)
            least[g] = SM_NAME(lesser)(((vec *)(entries - length))[g] + ((vec *)costs[length])[g], least[g]);
    for (int g = 0; g < SM_GROUPS; g++) wins |= least[g] < ((vec *)p->best)[g];
    if (!SM_NAME(to_bits)(wins)) return;
    for (int lane = 0; lane < SM_ROW; lane++) {
        double best = p->best[lane];
        ptrdiff_t best_length = 0;
        for (ptrdiff_t length = longest; length >= p->min_size; length--) {
            double value = entries[lane - length] + costs[length][lane];
            best_length = value < best ? length : best_length;
            best = value < best ? value : best;
        }
        if (best_length) p->best_start[lane] = p->time + 1 + lane - best_length;
        entries[lane] = best + p->penalty;
    }
}

/* Slides the window on to the row's points. Past the end of the series the last point repeats. */
SM_INLINE void SM_NAME(slide_window)(sm_partition *p) {
    int d = p->cost.columns;
    for (int j = 0; j < d; j++) {
        double *window = p->window + (size_t)j * (SM_LONGEST_SHORT + SM_ROW);
        for (int i = 0; i < SM_LONGEST_SHORT; i++) window[i] = window[i + SM_ROW];
        for (ptrdiff_t i = 0, t = p->time; i < SM_ROW; i++, t++)
            window[SM_LONGEST_SHORT + i] = p->x[(t < p->n ? t : p->n - 1) * d + j];
    }
}

/* Works through rows of times until the series ends, or `effort` is spent. */
static SM_TARGET void SM_NAME(advance_partition)(sm_partition *p, ptrdiff_t effort) {
    double values[SM_LEVELS][SM_ROW], costs[SM_LONGEST_SHORT + 1][SM_ROW];
    if (p->time == 0) sm_begin(p);
    for (p->effort = 0; p->time < p->n && p->effort < effort; p->time += SM_ROW) {
        sm_cost cost = p->cost;
        const double *last_block = SM_LANE(p->table + (size_t)SM_ROW * p->moments * SM_ROW, p->moments, SM_ROW - 1 - p->margin);
        SM_NAME(copy_moments)(p->moments, last_block, SM_WIDTH, p->block, 1);
        sm_keep_digits(p);
        if (p->time) SM_NAME(grow_tree)(p, values);
        SM_NAME(slide_window)(p);
        SM_SPECIALISE(cost, SM_NAME(tabulate)(cost, p, costs));
        p->effort += SM_ROW * SM_ROW * p->moments;

        for (int lane = 0; lane < SM_ROW; lane++) p->best[lane] = INFINITY, p->best_start[lane] = 0;
        if (p->time) SM_NAME(search_tree)(p, values);
        SM_NAME(try_short_segments)(p, costs);
        for (int lane = 0; lane < SM_ROW; lane++) p->starts[p->time + lane] = (int32_t)p->best_start[lane];
        for (int i = 0; i < SM_LONGEST_SHORT; i++) p->entries[i] = p->entries[i + SM_ROW];
    }
}

#undef SM_GROUPS
#undef SM_LANE
