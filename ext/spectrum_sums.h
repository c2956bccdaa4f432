/* The loops on either side of PoR's Fourier transforms. A body for simd.h. */

/* Writes scale * (x - x[0]), and returns its sum of squares. */
static SM_TARGET double SM_NAME(load_shifted)(const double *x, ptrdiff_t n, double scale, double *out) {
    double first = x[0] * scale, energy = 0;
    vec sums = {0};
    ptrdiff_t t = 0;
    for (; t + SM_WIDTH <= n; t += SM_WIDTH) {
        vec value = *(const vec *)(x + t) * scale - first;
        *(vec *)(out + t) = value;
        sums += value * value;
    }
    for (; t < n; t++) {
        out[t] = x[t] * scale - first;
        energy += out[t] * out[t];
    }
    for (int lane = 0; lane < SM_WIDTH; lane++) energy += sums[lane];
    return energy;
}

/* Over n complex bins, adds weight * |a|^2 to sums[0] and weight * (|a| - |b|)^2 to sums[1]. */
static SM_TARGET void SM_NAME(add_bins)(const double *a, const double *b, ptrdiff_t n, double weight, double *sums) {
    double power = 0, miss = 0;
#pragma omp simd reduction(+ : power, miss) simdlen(SM_WIDTH)
    for (ptrdiff_t k = 0; k < n; k++) {
        double p = a[2 * k] * a[2 * k] + a[2 * k + 1] * a[2 * k + 1];
        double q = b[2 * k] * b[2 * k] + b[2 * k + 1] * b[2 * k + 1];
        power += p;
        miss += p + q - 2 * sqrt(p * q);
    }
    sums[0] += weight * power;
    sums[1] += weight * miss;
}
