/* Tiles of squared distances, and the loops that reduce their rows. A body for simd.h. */
#ifndef SM_DISTANCE_SHARED
#define SM_DISTANCE_SHARED
#define SM_PANEL 32 /* points are packed in panels: [point / SM_PANEL][dimension][point % SM_PANEL] */
#define SM_ROWS 4
#if defined(__x86_64__)
#include <immintrin.h>
#endif
/* Keeps a product from being fused into the sum that follows. Exact distances then have the same bits on every
 * processor, and as SciPy's cdist has them, so ties fall the same way. */
#if defined(__x86_64__)
#define SM_ROUND(x) __asm__("" : "+v"(x))
#elif defined(__aarch64__)
#define SM_ROUND(x) __asm__("" : "+w"(x))
#else
#define SM_ROUND(x)
#endif

static inline double sm_squared_distance(const double *a, const double *b, ptrdiff_t d) {
    double sum = 0;
    for (ptrdiff_t c = 0; c < d; c++) {
        double square = (a[c] - b[c]) * (a[c] - b[c]);
        SM_ROUND(square);
        sum += square;
    }
    return sum;
}
#endif

/* A bit for each lane where a < b. */
SM_INLINE unsigned SM_NAME(less)(vec a, vec b) {
#if SM_WIDTH == 8
    return _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ);
#elif SM_WIDTH == 4
    return _mm256_movemask_pd(_mm256_cmp_pd(a, b, _CMP_LT_OQ));
#elif defined(__x86_64__)
    return _mm_movemask_pd(_mm_cmplt_pd(a, b));
#else
    return (a[0] < b[0]) | (a[1] < b[1]) << 1;
#endif
}

/* out[r * stride + j]: from each of SM_ROWS queries to each point of `panels` panels, to the last few bits. */
static SM_TARGET void SM_NAME(distance_tile)(const double *const *queries, const double *packed, ptrdiff_t panels,
                                             ptrdiff_t d, double *out, ptrdiff_t stride) {
    enum { ACROSS = SM_WIDTH == 8 ? 4 : 2 }; /* as many sums as the registers hold */
    for (ptrdiff_t j = 0; j < panels * SM_PANEL; j += ACROSS * SM_WIDTH) {
        const double *points = packed + j / SM_PANEL * SM_PANEL * d + j % SM_PANEL;
        vec sums[SM_ROWS][ACROSS] = {{{0}}};
        for (ptrdiff_t c = 0; c < d; c++)
            for (int r = 0; r < SM_ROWS; r++)
                for (int v = 0; v < ACROSS; v++) {
                    vec gap = ((const vec *)(points + c * SM_PANEL))[v] - queries[r][c];
                    sums[r][v] += gap * gap;
                }
        for (int r = 0; r < SM_ROWS; r++)
            for (int v = 0; v < ACROSS; v++) ((vec *)(out + r * stride + j))[v] = sums[r][v];
    }
}

/* From one query to each point of one panel. */
static SM_TARGET void SM_NAME(panel_distances)(const double *query, const double *panel, ptrdiff_t d, double *out) {
    vec sums[SM_PANEL / SM_WIDTH] = {{0}};
    for (ptrdiff_t c = 0; c < d; c++)
        for (int v = 0; v < SM_PANEL / SM_WIDTH; v++) {
            vec gap = ((const vec *)(panel + c * SM_PANEL))[v] - query[c];
            sums[v] += gap * gap;
        }
    for (int v = 0; v < SM_PANEL / SM_WIDTH; v++) ((vec *)out)[v] = sums[v];
}

/* The first j >= from with x[j] < limit, or below limits[j] where those are given; else n. */
SM_INLINE ptrdiff_t SM_NAME(find_below)(const double *x, ptrdiff_t j, ptrdiff_t n, double limit, const double *limits) {
    for (; j + 4 * SM_WIDTH <= n; j += 4 * SM_WIDTH) {
        unsigned hits = 0;
        for (int v = 0; v < 4; v++) {
            vec value = ((const vec *)(x + j))[v];
            unsigned bits = SM_NAME(less)(value, (vec){0} + limit);
            if (limits) bits |= SM_NAME(less)(value, ((const vec *)(limits + j))[v]);
            hits |= bits << (v * SM_WIDTH);
        }
        if (hits) return j + __builtin_ctz(hits);
    }
    while (j < n && !(x[j] < limit || (limits && x[j] < limits[j]))) j++;
    return j;
}

static SM_TARGET ptrdiff_t SM_NAME(next_below)(const double *x, ptrdiff_t j, ptrdiff_t n, double limit,
                                               const double *limits) {
    return limits ? SM_NAME(find_below)(x, j, n, limit, limits) : SM_NAME(find_below)(x, j, n, limit, NULL);
}

#include "exp2.h"

/* The sum of exp(-gamma x), to 1e-14. */
static SM_TARGET double SM_NAME(sum_of_kernels)(const double *x, ptrdiff_t n, double gamma) {
    double sum = 0, rate = -gamma * SM_LOG2_E;
#pragma omp simd reduction(+ : sum) simdlen(2 * SM_WIDTH)
    for (ptrdiff_t j = 0; j < n; j++) sum += sm_exp2(rate * x[j]);
    return sum;
}

static SM_TARGET double SM_NAME(sum_of_roots)(const double *x, ptrdiff_t n) {
    double sum = 0;
#pragma omp simd reduction(+ : sum) simdlen(SM_WIDTH)
    for (ptrdiff_t j = 0; j < n; j++) sum += sqrt(x[j]);
    return sum;
}

/* The larger of `top` and every sign * x. */
static SM_TARGET double SM_NAME(largest)(const double *x, ptrdiff_t n, double sign, double top) {
#pragma omp simd reduction(max : top) simdlen(SM_WIDTH)
    for (ptrdiff_t j = 0; j < n; j++) top = sign * x[j] > top ? sign * x[j] : top;
    return top;
}

/* Squared distances from BLAS's products, as |q|^2 + |p|^2 - 2 q.p. Exactly one of the inputs is given. */
static SM_TARGET void SM_NAME(from_products)(const float *singles, const double *doubles, ptrdiff_t n, double norm,
                                             const double *norms, double *out) {
#pragma omp simd simdlen(2 * SM_WIDTH)
    for (ptrdiff_t j = 0; j < (singles ? n : 0); j++) out[j] = norm + norms[j] - 2.0 * singles[j];
#pragma omp simd simdlen(SM_WIDTH)
    for (ptrdiff_t j = 0; j < (singles ? 0 : n); j++) out[j] = norm + norms[j] - 2.0 * doubles[j];
}

/* The least of each of 2 * SM_MAX_WIDTH interleaved groups of x + extra. */
static SM_TARGET void SM_NAME(group_minima)(const double *x, const double *extra, ptrdiff_t n, double *restrict minima) {
    for (int g = 0; g < 2 * SM_MAX_WIDTH; g++) minima[g] = INFINITY;
    for (ptrdiff_t j = 0; j + 2 * SM_MAX_WIDTH <= n; j += 2 * SM_MAX_WIDTH)
#pragma omp simd simdlen(SM_WIDTH)
        for (int g = 0; g < 2 * SM_MAX_WIDTH; g++) {
            double value = x[j + g] + extra[j + g];
            minima[g] = value < minima[g] ? value : minima[g];
        }
}
