/* The exact Gaussian ARMA likelihood, for one parameter set in each vector lane. A body for simd.h.
 *
 * The optimiser puts a point in the first lane and a nudged copy in each other lane, so one pass over
 * the data gives the value, the gradient and the Gauss-Newton matrix. For regression, the lanes instead share
 * their parameters and each filters one column, so one pass gives the normal equations of generalised least squares.
 *
 * The filter is the fast (Chandrasekhar, or Schur) form of the Kalman filter. It never forms the state's
 * covariance, so a step costs O(r) for r = max(p + mP, q + mQ). With `gain` net of the AR part:
 *     v = y - state[0]              state[i] <- state[i+1] + phi[i] y + gain[i] v / F
 *     k = change[0] / F             gain[i]  <- gain[i] - k change[i+1]
 *     F <- F - k change[0]          change[i] <- change[i+1] - k gain[i]
 * Once `change` has died out, only the first line is left.
 */
#ifndef SM_ARMA_SHARED
#define SM_ARMA_SHARED
#define SM_TILE 128
#define SM_UNROLLED 5 /* up to this r, the filter is held in registers */
typedef struct { int p, q, P, Q, m; } sm_orders;

#define SM_DIED_OUT 1e-14 /* a sum of squares that no longer shows beside the innovations' variance of 1 */
#define SM_TOUCHED 1e-6   /* a gap's effect on an error is a ratio of small whole numbers, or only rounding */
#define SM_MOST_GROUPS 128 /* of lanes: 256 columns on the narrowest vectors */

/* A differenced series. */
typedef struct {
    const double *values;        /* n rows */
    ptrdiff_t n;
    int width;                   /* 0: all lanes read one series. Otherwise the row's length, with a lane for each. */
    const unsigned char *is_gap; /* for the lost + n points before differencing; NULL without gaps */
    ptrdiff_t gaps;
    const double *differencing;  /* the lost + 1 weights of the differencing polynomial */
    int lost;
    int (*spend)(ptrdiff_t *effort, ptrdiff_t amount); /* -1 when interrupted */
    ptrdiff_t *effort;
} sm_data;

/* All but the first two may be NULL. */
typedef struct {
    double *squares, *log_sum;   /* each lane's sum of v^2/F and of log F (NaN where rounding broke the filter) */
    double *gram;                /* used x lanes, lower half */
    double *errors, *variances;  /* the first lane's v and, with gaps, F */
    double *state;               /* the first lane's, after the last point */
    int unsettled;               /* gaps that the series says nothing about */
} sm_output;

/* With gaps, the state also holds the coming effects of a gap on the differences. */
static inline int sm_state_size(const sm_orders *o, const sm_data *data) {
    int ar = o->p + o->m * o->P + (data->is_gap ? data->lost + 1 : 0), ma = o->q + o->m * o->Q, r = ar > ma ? ar : ma;
    return r ? r : 1;
}
/* Compressing costs r^3, so it waits for a quarter more columns than it leaves. */
static inline int sm_most_columns(int r) { return r + r / 4 + 2; }
static inline size_t sm_gap_size(int r, const sm_data *data) {
    ptrdiff_t most = sm_most_columns(r) + data->lost + 1;
    return data->is_gap ? (size_t)(r + 1) * ((data->gaps < most ? data->gaps : most) + 1) : 0;
}
/* Doubles of work space for each lane. */
static inline size_t sm_lane_size(const sm_orders *o, const sm_data *data) {
    int r = sm_state_size(o, data);
    return 12 * (size_t)(r + 2) + SM_TILE + sm_gap_size(r, data);
}
#endif

typedef struct {
    vec variance, product, squares, log_sum, mean, steady;
    vec arrays[]; /* phi, state, gain, change: r + 1 each */
} SM_NAME(filter);

/* Durbin-Levinson: extends the coefficients of order k by one partial autocorrelation. */
SM_INLINE void SM_NAME(step_up)(vec *a, int k, vec partial) {
    for (int i = 0, j = k - 1; i <= j; i++, j--) {
        vec low = a[i], high = a[j];
        a[i] = low - partial * high;
        a[j] = high - partial * low;
    }
    a[k] = partial;
}

/* Writes c, where 1 - sum c[i] B^(i+1) is the plain polynomial times the seasonal one. */
SM_INLINE void SM_NAME(expand)(const vec *partials, int stride, int plain, int seasonal, int m, vec *c, vec *spare) {
    vec *a = spare, *b = spare + plain;
    for (int k = 0; k < plain; k++) SM_NAME(step_up)(a, k, partials[k * stride]);
    for (int k = 0; k < seasonal; k++) SM_NAME(step_up)(b, k, partials[(plain + k) * stride]);
    for (int i = 0; i < plain; i++) c[i] = a[i];
    for (int j = 0; j < seasonal; j++) {
        c[(j + 1) * m - 1] += b[j];
        for (int i = 0; i < plain; i++) c[(j + 1) * m + i] -= a[i] * b[j];
    }
}

/* Autocovariances 0..lags of the pure AR process with unit innovations, in O(p lags). */
SM_INLINE void SM_NAME(ar_covariances)(const vec *phi, int p, int lags, vec *out, vec *a) {
    vec variance = (vec){0} + 1.0;
    for (int i = 0; i < p; i++) a[i] = phi[i];
    for (int k = p - 1; k >= 0; k--) { /* stepping down leaves the partial autocorrelations in a */
        vec partial = a[k], scale = 1.0 / (1.0 - partial * partial);
        variance *= scale;
        for (int i = 0, j = k - 1; i <= j; i++, j--) {
            vec low = a[i], high = a[j];
            a[i] = (low + partial * high) * scale;
            a[j] = (high + partial * low) * scale;
        }
    }
    out[0] = variance;
    for (int h = 1; h <= lags; h++) {
        vec sum = {0};
        if (h <= p) SM_NAME(step_up)(a, h - 1, a[h - 1]);
        for (int i = (h < p ? h : p) - 1; i >= 0; i--) sum += a[i] * out[h - 1 - i];
        out[h] = sum;
    }
}

/* Starts the filter from the stationary distribution. */
SM_INLINE void SM_NAME(start)(SM_NAME(filter) *f, const sm_orders *o, int r, const vec *params, int stride,
                              vec *spare) {
    int p = o->p + o->m * o->P, q = o->q + o->m * o->Q;
    vec *phi = f->arrays, *gain = phi + 2 * (r + 1), *change = gain + r + 1;
    vec *theta = spare, *gamma = theta + r + 1, *ar_gamma = gamma + r + 1, *rest = ar_gamma + 2 * r + 1;
    memset(f, 0, sizeof *f + 4 * (r + 1) * sizeof(vec));
    memset(spare, 0, 2 * (r + 1) * sizeof(vec));
    SM_NAME(expand)(params, stride, o->p, o->P, o->m, phi, rest);
    SM_NAME(expand)(params + (o->p + o->P) * stride, stride, o->q, o->Q, o->m, theta + 1, rest);
    theta[0] -= 1.0; /* all of theta is negated, which its autocovariances do not see */
    SM_NAME(ar_covariances)(phi, p, r + q, ar_gamma, rest);
    for (int j = 0; j <= q; j++) {
        vec weight = {0};
        for (int i = 0; i + j <= q; i++) weight += theta[i] * theta[i + j];
        if (j == 0) weight *= 0.5;
        for (int h = 0; h <= r; h++) gamma[h] += weight * (ar_gamma[h + j] + ar_gamma[abs(h - j)]);
    }
    for (ptrdiff_t i = 0; i < r; i++) {
        vec sum = gamma[i + 1];
        for (int j = 0; j < i && j < p; j++) sum -= phi[j] * gamma[i - j];
        change[i] = sum;
        gain[i] = sum - phi[i] * gamma[0];
    }
    f->variance = gamma[0];
    f->product += 1.0;
    /* The tiny term keeps a long run of zeros from decaying into slow subnormal numbers. */
    f->mean = params[(o->p + o->P + o->q + o->Q) * stride] + 1e-100;
}

SM_INLINE void SM_NAME(flush_product)(SM_NAME(filter) *f, vec *product) {
    for (int lane = 0; lane < SM_WIDTH; lane++) f->log_sum[lane] += log((*product)[lane]);
    *product = (vec){0} + 1.0;
}

SM_INLINE int SM_NAME(has_died_out)(const vec *change, const int r) {
    vec left = {0};
    for (ptrdiff_t i = 0; i < r; i++) left += change[i] * change[i];
    return left[0] + left[SM_WIDTH - 1] < SM_DIED_OUT;
}

#include "arma_gaps.h"

/* Replaces n values in `errors` by their one-step errors. Until the filter is steady, `weights` gets 1 / F. */
SM_INLINE void SM_NAME(steps)(SM_NAME(filter) *f, const int r, vec *restrict arrays, int n, vec *restrict errors,
                              ptrdiff_t stride, double *restrict weights) {
    vec *phi = arrays, *state = phi + r + 1, *gain = state + r + 1, *change = gain + r + 1;
    vec variance = f->variance, product = f->product, squares = f->squares, mean = f->mean;
    ptrdiff_t t = 0;
    while (t < n && !f->steady[0]) {
        for (ptrdiff_t stop = t + 8 < n ? t + 8 : n; t < stop; t++) {
            vec value = errors[t * stride] - mean, v = value - state[0], inverse = 1.0 / variance;
            vec scaled = v * inverse, k = change[0] * inverse;
            errors[t * stride] = v;
            weights[t] = inverse[0];
            squares += v * scaled;
            product *= variance;
            variance -= change[0] * change[0] * inverse;
            for (ptrdiff_t i = 0; i < r; i++) {
                vec g = gain[i], next = change[i + 1];
                state[i] = state[i + 1] + phi[i] * value + g * scaled;
                gain[i] = g - k * next;
                change[i] = next - k * g;
            }
        }
        if (product[0] > 1e100) SM_NAME(flush_product)(f, &product);
        if (SM_NAME(has_died_out)(change, r)) f->steady[0] = 1;
    }
    for (; t < n; t++) { /* F has reached 1 */
        vec value = errors[t * stride] - mean, v = value - state[0];
        errors[t * stride] = v;
        squares += v * v;
        for (ptrdiff_t i = 0; i < r; i++) state[i] = state[i + 1] + phi[i] * value + gain[i] * v;
    }
    f->variance = variance, f->product = product, f->squares = squares;
}

SM_INLINE void SM_NAME(steps_unrolled)(SM_NAME(filter) *f, const int r, int n, vec *errors, ptrdiff_t stride, double *weights) {
    vec local[4 * (SM_UNROLLED + 1)];
    _Pragma("GCC unroll 24") for (int i = 0; i < 4 * (r + 1); i++) local[i] = f->arrays[i];
    SM_NAME(steps)(f, r, local, n, errors, stride, weights);
    _Pragma("GCC unroll 24") for (int i = r + 1; i < 4 * (r + 1); i++) f->arrays[i] = local[i];
}

SM_INLINE void SM_NAME(scale)(vec *x, ptrdiff_t n, double factor) {
    for (ptrdiff_t i = 0; i < n; i++) x[i] *= factor;
}

/* Adds to `gram` the products of the lanes' errors, from lane `first` on. */
SM_INLINE void SM_NAME(add_gram)(const vec *errors, ptrdiff_t n, ptrdiff_t groups, int first, int used, vec *gram) {
    const double *flat = (const double *)errors;
    for (ptrdiff_t j = first; j < used; j++)
        for (ptrdiff_t g = 0; g <= j / SM_WIDTH; g++) {
            vec sums[4] = {{0}};
            ptrdiff_t t = 0;
            for (; t + 4 <= n; t += 4)
                for (ptrdiff_t u = 0; u < 4; u++) sums[u] += errors[(t + u) * groups + g] * flat[(t + u) * groups * SM_WIDTH + j];
            for (; t < n; t++) sums[0] += errors[t * groups + g] * flat[t * groups * SM_WIDTH + j];
            gram[j * groups + g] += (sums[0] + sums[1]) + (sums[2] + sums[3]);
        }
}

/* Filters the data in `used` lanes. With `lanes` as that count rounded up to the vector width, params[j * lanes + s]
 * is parameter j of lane s: the partial autocorrelations of the AR, seasonal AR, MA and seasonal MA parts, then the
 * mean. The Gram matrix is of the columns' standardised errors; or, for one series, of each lane's difference from the
 * first. Returns -1 when interrupted. */
static SM_TARGET int SM_NAME(arma_filter)(const sm_data *data, const sm_orders *o, const double *params, int used,
                                          double *work, sm_output *out) {
    int r = sm_state_size(o, data);
    ptrdiff_t groups = (used + SM_WIDTH - 1) / SM_WIDTH, size = 6 + 4 * (r + 1), width = data->width;
    size_t gap_size = sm_gap_size(r, data);
    vec *errors = (vec *)work, *filters = errors + groups * SM_TILE, *gap_memory = filters + groups * size;
    vec *spare = gap_memory + groups * gap_size;
    SM_NAME(gap_columns) gaps[SM_MOST_GROUPS];
    double weights[SM_TILE];
#define SM_FILTER(g) ((SM_NAME(filter) *)(filters + (g) * size))
    for (int g = 0; g < groups; g++) {
        SM_NAME(start)(SM_FILTER(g), o, r, (const vec *)params + g, groups, spare);
        gaps[g] = (SM_NAME(gap_columns)){gap_memory + g * gap_size, spare, r, 0, 0};
        for (int t = 0; data->is_gap && t < data->lost; t++)
            if (data->is_gap[t]) SM_NAME(open_gap)(gaps + g, data, SM_FILTER(g)->arrays, data->lost - t);
    }
    if (out->gram) memset(out->gram, 0, used * groups * sizeof(vec));

    for (ptrdiff_t t = 0; t < data->n; t += SM_TILE) {
        int count = data->n - t < SM_TILE ? (int)(data->n - t) : SM_TILE;
        const double *values = data->values + t * (width ? width : 1);
        ptrdiff_t effort = (ptrdiff_t)count * groups * SM_WIDTH * (r * (ptrdiff_t)(gaps[0].count + 1) + width);
        if (data->spend(data->effort, effort) < 0) return -1;
        for (int g = 0; g < groups; g++) {
            SM_NAME(filter) *f = SM_FILTER(g);
            vec *own = errors + g;
            for (ptrdiff_t i = 0; i < count && !width; i++) own[i * groups] = values[i] - (vec){0};
            for (ptrdiff_t i = 0; i < count && width; i++) own[i * groups] = ((const vec *)(values + i * width))[g];
            for (ptrdiff_t i = 0; i < count && width; i++) weights[i] = 1;
            switch (data->is_gap ? 0 : r) {
            case 0: SM_NAME(steps_with_gaps)(f, gaps + g, data, t, count, own, groups, weights, out); break;
#define SM_CASE(R) case R: SM_NAME(steps_unrolled)(f, R, count, own, groups, weights); break;
                SM_CASE(1) SM_CASE(2) SM_CASE(3) SM_CASE(4) SM_CASE(5)
            default: SM_NAME(steps)(f, r, f->arrays, count, own, groups, weights);
            }
        }
        if (out->errors && !data->is_gap)
            for (int i = 0; i < count; i++) out->errors[t + i] = errors[i * groups][0];
        if (!out->gram) continue;
        for (ptrdiff_t g = groups - 1; g >= 0 && !width; g--) /* the first lane's own group goes last */
            for (ptrdiff_t i = 0; i < count; i++) errors[i * groups + g] -= errors[i * groups][0];
        /* The Gauss-Newton matrix only steers, and without gaps F is near enough to 1 for that. */
        for (ptrdiff_t i = 0; i < count && (width || data->is_gap); i++)
            if (weights[i] != 1) SM_NAME(scale)(errors + i * groups, groups, sqrt(weights[i]));
        SM_NAME(add_gram)(errors, count, groups, !width, used, (vec *)out->gram);
    }

    for (int s = 0; s < used; s++) {
        SM_NAME(filter) *f = SM_FILTER(s / SM_WIDTH);
        int lane = s % SM_WIDTH;
        /* In exact arithmetic F never falls below 1, and is 1 once the filter is steady. */
        double excess = f->variance[lane] - 1.0;
        int sound = excess > -1e-4 && (excess < 1e-4 || !f->steady[0]);
        out->squares[s] = f->squares[lane];
        out->log_sum[s] = sound ? f->log_sum[lane] + log(f->product[lane]) : NAN;
    }
    for (int i = 0; i < r && out->state; i++) out->state[i] = SM_FILTER(0)->arrays[r + 1 + i][0];
    out->unsettled = gaps[0].diffuse;
    return 0;
}
