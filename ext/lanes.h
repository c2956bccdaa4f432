/* Small operations on vectors that C has no operator for. Part of a body for simd.h. */
#if SM_WIDTH > 2
#include <immintrin.h>
#endif

typedef int64_t SM_NAME(mask) __attribute__((vector_size(8 * SM_WIDTH)));
typedef uint64_t SM_NAME(bits) __attribute__((vector_size(8 * SM_WIDTH)));

SM_INLINE vec SM_NAME(all)(double x) { return x - (vec){0}; }

SM_INLINE vec SM_NAME(load)(const double *x) { return *(const vec *)x; }

SM_INLINE vec SM_NAME(where)(SM_NAME(mask) chosen, vec a, vec b) {
    return (vec)((chosen & (SM_NAME(mask))a) | (~chosen & (SM_NAME(mask))b));
}

/* `lesser` is b where either is NaN. `to_bits` has a bit for each lane of a mask, the first lane lowest. */
#if SM_WIDTH == 8
SM_INLINE vec SM_NAME(lesser)(vec a, vec b) { return _mm512_min_pd(a, b); }
SM_INLINE unsigned SM_NAME(to_bits)(SM_NAME(mask) chosen) { return _mm512_movepi64_mask((__m512i)chosen); }
SM_INLINE double SM_NAME(least_lane)(vec x) { return _mm512_reduce_min_pd(x); }
#elif SM_WIDTH == 4
SM_INLINE vec SM_NAME(lesser)(vec a, vec b) { return _mm256_min_pd(a, b); }
SM_INLINE unsigned SM_NAME(to_bits)(SM_NAME(mask) chosen) { return _mm256_movemask_pd((__m256d)chosen); }
SM_INLINE double SM_NAME(least_lane)(vec x) {
    __m128d half = _mm_min_pd(_mm256_castpd256_pd128(x), _mm256_extractf128_pd(x, 1));
    return _mm_min_sd(half, _mm_unpackhi_pd(half, half))[0];
}
#else
SM_INLINE vec SM_NAME(lesser)(vec a, vec b) { return SM_NAME(where)(a < b, a, b); }
SM_INLINE unsigned SM_NAME(to_bits)(SM_NAME(mask) chosen) { return (chosen[0] & 1) | (chosen[1] & 2); }
SM_INLINE double SM_NAME(least_lane)(vec x) { return x[0] < x[1] ? x[0] : x[1]; }
#endif

SM_INLINE vec SM_NAME(at_least)(vec x, double least) { return SM_NAME(where)(x > least, x, SM_NAME(all)(least)); }

/* Of positive, normal numbers: x = 2^e m with m near 1, and log m = 2 atanh((m - 1) / (m + 1)) by its series. */
SM_INLINE vec SM_NAME(logarithm)(vec x) {
    const uint64_t root_half = 0x3fe6a09e667f3bcd, one = 0x3ff0000000000000, two_to_52 = 0x4330000000000000;
    SM_NAME(bits) shifted = (SM_NAME(bits))x + (one - root_half);
    vec exponent = (vec)(shifted >> 52 | two_to_52) - (0x1p52 + 1023);
    vec m = (vec)((shifted & 0x000fffffffffffff) + root_half);
    vec s = (m - 1) / (m + 1), z = s * s, w = z * z;
    vec even = (((w * (2.0 / 17) + 2.0 / 13) * w + 2.0 / 9) * w + 2.0 / 5) * w + 2;
    vec odd = (((w * (2.0 / 19) + 2.0 / 15) * w + 2.0 / 11) * w + 2.0 / 7) * w + 2.0 / 3;
    return exponent * 0.6931471805599453 + s * (even + z * odd);
}
