/* The costs of a segment, for one segment in each vector lane. A body for simd.h.
 *
 * A segment is held as its moments: the count, each column's mean, and the centred sums of products that its cost
 * needs. Two segments merge by the update of Chan, Golub and LeVeque, so no digits are lost to a far level elsewhere
 * in the series, as they would be in running sums.
 *
 *     SM_L2       the sum of squares           products: the squares, summed over the columns
 *     SM_LINEAR   the same, around a line      the same without the last column, which is time; each column by time
 *     SM_NORMAL   n log det(covariance)        the lower triangle, row by row
 *     SM_POISSON  -2 log-likelihood            none
 *
 * Every cost is superadditive: splitting a segment never raises it. The searches rely on that.
 */
#include "exp2.h"
#include "lanes.h"

#ifndef SM_COSTS_SHARED
#define SM_COSTS_SHARED
#define SM_MOST_NORMAL_COLUMNS 64
enum { SM_L2, SM_LINEAR, SM_NORMAL, SM_POISSON };

typedef struct {
    int kind, columns;
    double floor; /* added to each variance of SM_NORMAL */
} sm_cost;

static inline int sm_moment_count(sm_cost cost) {
    int d = cost.columns;
    int products = cost.kind == SM_L2 ? 1 : cost.kind == SM_LINEAR ? 1 + d : cost.kind == SM_NORMAL ? d * (d + 1) / 2 : 0;
    return 1 + d + products;
}

/* Runs `call` with `cost` as a constant for the commonest costs, so that their loops over columns compile away. */
#define SM_SPECIALISE(cost, call) \
    if (cost.columns == 1 && cost.kind == SM_L2) cost = (sm_cost){SM_L2, 1, 0}, call; \
    else if (cost.columns == 1 && cost.kind == SM_NORMAL) cost = (sm_cost){SM_NORMAL, 1, cost.floor}, call; \
    else call
#endif

/* Merges each lane of `a` with one other segment, `b`; or, where that is NULL, with a point for each lane, whose
 * column j is at point[j * stride]. `share` is the other's part of the merged count. `out` may be `a`. */
SM_INLINE void SM_NAME(combine)(const sm_cost cost, const vec *a, const double *b, const double *point,
                                ptrdiff_t stride, vec share, vec *out) {
#define SM_STEP(j) ((b ? SM_NAME(all)(b[1 + (j)]) : SM_NAME(load)(point + (j) * stride)) - a[1 + (j)])
#define SM_ADD(value) (out[at] = a[at] + (b ? b[at] : -0.0) + weight * (value), at++)
    int d = cost.columns, at = 1 + d;
    vec weight = a[0] * share;
    if (cost.kind == SM_L2 || cost.kind == SM_LINEAR) {
        vec squares = SM_STEP(0) * SM_STEP(0);
        for (int j = 1; j < d - (cost.kind == SM_LINEAR); j++) squares += SM_STEP(j) * SM_STEP(j);
        SM_ADD(squares);
    }
    for (int j = 0; j < d && cost.kind == SM_LINEAR; j++) SM_ADD(SM_STEP(j) * SM_STEP(d - 1));
    for (int j = 0; j < d && cost.kind == SM_NORMAL; j++)
        for (int i = 0; i <= j; i++) SM_ADD(SM_STEP(j) * SM_STEP(i));
    for (int j = 0; j < d; j++) out[1 + j] = a[1 + j] + share * SM_STEP(j);
    out[0] = a[0] + (b ? b[0] : 1);
#undef SM_STEP
#undef SM_ADD
}

/* log det(products * scale + floor I), by Cholesky's factorisation without roots. */
static SM_TARGET __attribute__((noinline)) void SM_NAME(log_determinant)(sm_cost cost, const vec *products,
                                                                         const vec *scale, vec *out) {
    int d = cost.columns;
    vec factor[d * (d + 1) / 2], scaled[d], inverse[d], total = {0};
    for (int j = 0, row = 0; j < d; row += ++j) {
        vec pivot = products[row + j] * *scale + cost.floor;
        for (int i = 0, other = 0; i < j; other += ++i) {
            vec sum = products[row + i] * *scale;
            for (int c = 0; c < i; c++) sum -= scaled[c] * factor[other + c];
            scaled[i] = sum;
            factor[row + i] = sum * inverse[i];
            pivot -= sum * factor[row + i];
        }
        pivot = SM_NAME(at_least)(pivot, cost.floor);
        inverse[j] = 1 / pivot;
        total += SM_NAME(logarithm)(pivot);
    }
    *out = total;
}

/* The cost of each lane's segment; `inverse` is 1 over its count. With several columns SM_NORMAL divides by n - 1, as
 * ruptures does, and is then not quite superadditive; `as_bound` divides by n, which is, and is never more. */
SM_INLINE vec SM_NAME(cost_of)(const sm_cost cost, const vec *moments, vec inverse, int as_bound) {
    int d = cost.columns;
    const vec *products = moments + 1 + d;
    vec count = moments[0], total = {0};
    switch (cost.kind) {
    case SM_L2: return products[0];
    case SM_LINEAR:
        for (int j = 1; j < d; j++) total += products[j] * products[j];
        return products[0] - total / SM_NAME(at_least)(products[d], 1e-300);
    case SM_POISSON:
        for (int j = 1; j <= d; j++) total += moments[j] * (1 - SM_NAME(logarithm)(SM_NAME(at_least)(moments[j], 1e-300)));
        return 2 * count * total;
    default:
        if (d == 1) return count * SM_NAME(logarithm)(products[0] * inverse + cost.floor);
        vec scale = 1 / SM_NAME(at_least)(count - (as_bound ? 0.0 : 1.0), 1);
        SM_NAME(log_determinant)(cost, products, &scale, &total);
        return count * total;
    }
}

/* A cost is the least over a model's parameters. Where points have negative weights, this says if there is a least. */
SM_INLINE SM_NAME(mask) SM_NAME(has_minimum)(const sm_cost cost, const vec *moments) {
    int d = cost.columns;
    const vec *products = moments + 1 + d;
    SM_NAME(mask) has = moments[0] > 0;
    if (cost.kind == SM_LINEAR) has &= products[d] > 0;
    if (cost.kind == SM_NORMAL) has &= products[0] > 0;
    for (int j = 1; j <= d && cost.kind == SM_POISSON; j++) has &= moments[j] >= 0;
    return has;
}

/* The most by which a cost exceeds its bound: d n log(n / (n - 1)), at n = 2. */
SM_INLINE double SM_NAME(bound_slack)(sm_cost cost) {
    return cost.kind == SM_NORMAL && cost.columns > 1 ? 1.39 * cost.columns : 0;
}

/* Writes the costs of x's first 1 to n rows, and of its last 1 to n. `work` holds 2 moment counts of vectors. */
static SM_TARGET void SM_NAME(costs_from_ends)(sm_cost cost, const double *x, ptrdiff_t n, ptrdiff_t first,
                                               ptrdiff_t stop, double *work, double *heads, double *tails) {
    int d = cost.columns;
    vec *moments = (vec *)work, *point = moments + sm_moment_count(cost);
    for (ptrdiff_t t = first; t < stop; t++) {
        for (int j = 0; j < d; j++) point[j] = (vec){x[t * d + j], x[(n - 1 - t) * d + j]};
        vec inverse = SM_NAME(all)(1.0 / (t + 1));
        SM_NAME(combine)(cost, moments, NULL, (const double *)point, SM_WIDTH, inverse, moments);
        vec costs = SM_NAME(cost_of)(cost, moments, inverse, 0);
        heads[t] = costs[0];
        tails[t] = costs[1];
    }
}

/* The kernel cost has no moments: it is n less the sum of the segment's Gram matrix over n. Given those sums for the
 * segments from each start in [first, t) to t, this extends them all by point t. x is column by column. */
static SM_TARGET void SM_NAME(extend_gram_sums)(const double *x, ptrdiff_t n, int columns, double gamma,
                                                ptrdiff_t first, ptrdiff_t t, double *row, double *sums) {
    memset(row + first, 0, (t - first) * sizeof(double));
    for (int j = 0; j < columns; j++) {
        const double *column = x + j * n, value = column[t];
#pragma omp simd simdlen(SM_WIDTH)
        for (ptrdiff_t s = first; s < t; s++) row[s] += (column[s] - value) * (column[s] - value);
    }
#pragma omp simd simdlen(SM_WIDTH)
    for (ptrdiff_t s = first; s < t; s++) row[s] = 2 * sm_exp2(-gamma * SM_LOG2_E * row[s]);
    double added = sums[t] = 1;
    for (ptrdiff_t s = t - 1; s >= first; s--) sums[s] += added += row[s];
}
