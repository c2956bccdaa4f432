/* The best single split of a segment under the L2 cost (PVS-GEN, Eq. 6). A body for simd.h. */
#define SM_SCAN_BLOCK 512

/* The gain of a split after t of n points is n/(t (n - t)) times the squared distance of the running sum
 * from its straight line. Column c's sum of the first t points is sums[c * stride + t] - base[c].
 * Tries t = first, first + jump, ... <= last. Returns the best t, the latest of equals, and its gain. */
SM_INLINE ptrdiff_t SM_NAME(scan)(const double *sums, ptrdiff_t stride, ptrdiff_t columns, const double *base,
                                  const double *mean, ptrdiff_t n, ptrdiff_t first, ptrdiff_t last,
                                  const ptrdiff_t jump, double *gain) {
    double buffers[2][SM_SCAN_BLOCK], *gains = buffers[0], *kept = buffers[1], best = -1, length = (double)n;
    ptrdiff_t kept_first = first;
    int kept_count = 0;
    for (; first <= last; first += SM_SCAN_BLOCK * jump) {
        ptrdiff_t left = (last - first) / jump + 1;
        int count = left < SM_SCAN_BLOCK ? (int)left : SM_SCAN_BLOCK;
        double top = -1, origin = (double)first, step = (double)jump;
        for (ptrdiff_t c = 0; c < columns; c++) {
            const double *column = sums + c * stride + first, offset = base[c], slope = mean[c];
#pragma omp simd simdlen(SM_WIDTH)
            for (int i = 0; i < count; i++) {
                double away = column[i * jump] - offset - (origin + i * step) * slope;
                gains[i] = (c ? gains[i] : 0) + away * away;
            }
        }
#pragma omp simd reduction(max : top) simdlen(SM_WIDTH)
        for (int i = 0; i < count; i++) {
            double t = origin + i * step;
            gains[i] /= t * (length - t);
            top = gains[i] > top ? gains[i] : top;
        }
        if (top >= best) {
            double *other = kept;
            kept = gains, gains = other, best = top, kept_first = first, kept_count = count;
        }
    }
    int i = kept_count - 1;
    while (i > 0 && kept[i] < best * (1 - 1e-13)) i--; /* rounding must not settle an exact tie */
    *gain = best * length;
    return kept_first + i * jump;
}

static SM_TARGET ptrdiff_t SM_NAME(best_split)(const double *sums, ptrdiff_t stride, ptrdiff_t columns,
                                               const double *base, const double *mean, ptrdiff_t n, ptrdiff_t first,
                                               ptrdiff_t last, ptrdiff_t jump, double *gain) {
    if (jump == 1) return SM_NAME(scan)(sums, stride, columns, base, mean, n, first, last, 1, gain);
    return SM_NAME(scan)(sums, stride, columns, base, mean, n, first, last, jump, gain);
}

/* The largest magnitude, or NaN if a value is not finite. */
static SM_TARGET double SM_NAME(largest_magnitude)(const double *x, ptrdiff_t n) {
    int64_t top = 0; /* without their sign, doubles order as integers do, with NaN above infinity */
#pragma omp simd reduction(max : top) simdlen(SM_WIDTH)
    for (ptrdiff_t t = 0; t < n; t++) {
        int64_t bits;
        memcpy(&bits, x + t, 8);
        bits &= INT64_MAX;
        top = bits > top ? bits : top;
    }
    double largest;
    memcpy(&largest, &top, 8);
    return isfinite(largest) ? largest : NAN;
}

/* How far the n running sums stray from the straight line between the first and the last. */
static SM_TARGET double SM_NAME(chord_distance)(const double *sums, ptrdiff_t n) {
    double top = 0, first = sums[0], slope = (sums[n - 1] - first) / (n - 1);
#pragma omp simd reduction(max : top) simdlen(SM_WIDTH)
    for (ptrdiff_t t = 0; t < n; t++) {
        double away = fabs(sums[t] - first - (double)t * slope);
        top = away > top ? away : top;
    }
    return top;
}
