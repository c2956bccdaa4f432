/* The exact Gaussian ARMA likelihood, for one parameter set in each vector lane. A body for simd.h.
 *
 * The optimiser puts a point in the first lane and a nudged copy in each other lane, so one pass over
 * the data gives the value, the gradient and the Gauss-Newton matrix.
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

static inline int sm_state_size(const sm_orders *o) {
    int ar = o->p + o->m * o->P, ma = o->q + o->m * o->Q, r = ar > ma ? ar : ma;
    return r ? r : 1;
}
/* Doubles of work space for each lane. */
static inline size_t sm_lane_size(const sm_orders *o) { return 12 * (size_t)(sm_state_size(o) + 2) + SM_TILE; }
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
SM_INLINE void SM_NAME(start)(SM_NAME(filter) *f, const sm_orders *o, const vec *params, int stride, vec *spare) {
    int r = sm_state_size(o), p = o->p + o->m * o->P, q = o->q + o->m * o->Q;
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
    for (int i = 0; i < r; i++) {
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

SM_INLINE void SM_NAME(steps)(SM_NAME(filter) *f, const int r, vec *restrict arrays, const double *y, int n,
                              vec *restrict errors, int stride) {
    vec *phi = arrays, *state = phi + r + 1, *gain = state + r + 1, *change = gain + r + 1;
    vec variance = f->variance, product = f->product, squares = f->squares, mean = f->mean;
    int t = 0;
    while (t < n && !f->steady[0]) {
        for (int stop = t + 8 < n ? t + 8 : n; t < stop; t++) {
            vec value = y[t] - mean, v = value - state[0], inverse = 1.0 / variance;
            vec scaled = v * inverse, k = change[0] * inverse;
            errors[t * stride] = v;
            squares += v * scaled;
            product *= variance;
            variance -= change[0] * change[0] * inverse;
            for (int i = 0; i < r; i++) {
                vec g = gain[i], next = change[i + 1];
                state[i] = state[i + 1] + phi[i] * value + g * scaled;
                gain[i] = g - k * next;
                change[i] = next - k * g;
            }
        }
        if (product[0] > 1e100) SM_NAME(flush_product)(f, &product);
        vec left = {0};
        for (int i = 0; i < r; i++) left += change[i] * change[i];
        if (left[0] + left[SM_WIDTH - 1] < 1e-14) f->steady[0] = 1;
    }
    for (; t < n; t++) { /* F has reached 1 */
        vec value = y[t] - mean, v = value - state[0];
        errors[t * stride] = v;
        squares += v * v;
        for (int i = 0; i < r; i++) state[i] = state[i + 1] + phi[i] * value + gain[i] * v;
    }
    f->variance = variance, f->product = product, f->squares = squares;
}

SM_INLINE void SM_NAME(steps_unrolled)(SM_NAME(filter) *f, const int r, const double *y, int n, vec *errors, int stride) {
    vec local[4 * (SM_UNROLLED + 1)];
    _Pragma("GCC unroll 24") for (int i = 0; i < 4 * (r + 1); i++) local[i] = f->arrays[i];
    SM_NAME(steps)(f, r, local, y, n, errors, stride);
    _Pragma("GCC unroll 24") for (int i = r + 1; i < 4 * (r + 1); i++) f->arrays[i] = local[i];
}

/* Adds to `gram` the products of the lanes' differences from the first lane. */
SM_INLINE void SM_NAME(add_gram)(vec *errors, int n, int groups, int used, vec *gram) {
    const double *flat = (const double *)errors;
    for (int t = 0; t < n; t++) {
        double first = errors[t * groups][0];
        for (int g = 0; g < groups; g++) errors[t * groups + g] -= first;
    }
    for (int j = 1; j < used; j++)
        for (int g = 0; g <= j / SM_WIDTH; g++) {
            vec sums[4] = {{0}};
            int t = 0;
            for (; t + 4 <= n; t += 4)
                for (int u = 0; u < 4; u++) sums[u] += errors[(t + u) * groups + g] * flat[(t + u) * groups * SM_WIDTH + j];
            for (; t < n; t++) sums[0] += errors[t * groups + g] * flat[t * groups * SM_WIDTH + j];
            gram[j * groups + g] += (sums[0] + sums[1]) + (sums[2] + sums[3]);
        }
}

/* Filters y under `used` parameter sets. With `lanes` as that count rounded up to the vector width,
 * params[j * lanes + s] is parameter j of set s: the partial autocorrelations of the AR, seasonal AR, MA
 * and seasonal MA parts, then the mean. Writes each set's sum of v^2/F and of log F (NaN where rounding
 * broke the filter). Optional: `gram` (used x lanes, lower half), and the first set's errors and last state. */
static SM_TARGET void SM_NAME(arma_filter)(const double *y, ptrdiff_t n, const sm_orders *o, const double *params,
                                           int used, double *work, double *squares, double *log_sum, double *gram,
                                           double *first_errors, double *last_state) {
    int r = sm_state_size(o), groups = (used + SM_WIDTH - 1) / SM_WIDTH, size = 6 + 4 * (r + 1);
    vec *errors = (vec *)work, *filters = errors + groups * SM_TILE, *spare = filters + groups * size;
#define SM_FILTER(g) ((SM_NAME(filter) *)(filters + (g) * size))
    for (int g = 0; g < groups; g++) SM_NAME(start)(SM_FILTER(g), o, (const vec *)params + g, groups, spare);
    if (gram) memset(gram, 0, used * groups * sizeof(vec));
    for (ptrdiff_t t = 0; t < n; t += SM_TILE) {
        int count = n - t < SM_TILE ? (int)(n - t) : SM_TILE;
        for (int g = 0; g < groups; g++) {
            SM_NAME(filter) *f = SM_FILTER(g);
            switch (r) {
#define SM_CASE(R) case R: SM_NAME(steps_unrolled)(f, R, y + t, count, errors + g, groups); break;
                SM_CASE(1) SM_CASE(2) SM_CASE(3) SM_CASE(4) SM_CASE(5)
            default: SM_NAME(steps)(f, r, f->arrays, y + t, count, errors + g, groups);
            }
        }
        if (first_errors)
            for (int i = 0; i < count; i++) first_errors[t + i] = errors[i * groups][0];
        if (gram) SM_NAME(add_gram)(errors, count, groups, used, (vec *)gram);
    }
    for (int s = 0; s < used; s++) {
        SM_NAME(filter) *f = SM_FILTER(s / SM_WIDTH);
        int lane = s % SM_WIDTH;
        /* In exact arithmetic F never falls below 1, and is 1 once the filter is steady. */
        double excess = f->variance[lane] - 1.0;
        int sound = excess > -1e-4 && (excess < 1e-4 || !f->steady[0]);
        squares[s] = f->squares[lane];
        log_sum[s] = sound ? f->log_sum[lane] + log(f->product[lane]) : NAN;
    }
    if (last_state)
        for (int i = 0; i < r; i++) last_state[i] = SM_FILTER(0)->arrays[r + 1 + i][0];
}
