/* 2 to a power that is not positive, to 1e-14, in a form that the compiler can vectorise. */
#ifndef SM_EXP2
#define SM_EXP2
#define SM_LOG2_E 1.4426950408889634

static inline __attribute__((always_inline)) double sm_exp2(double power) {
    const double shift = 0x1.8p52 + 1023; /* adding this rounds to a whole number, ready to be an exponent */
    power = power > -1000 ? power : -1000;
    double rounded = power + shift, scale;
    double t = (power - (rounded - shift)) * 0.6931471805599453, series = 1.0 / 39916800;
    series = ((((series * t + 1.0 / 3628800) * t + 1.0 / 362880) * t + 1.0 / 40320) * t + 1.0 / 5040) * t + 1.0 / 720;
    series = (((((series * t + 1.0 / 120) * t + 1.0 / 24) * t + 1.0 / 6) * t + 0.5) * t + 1) * t + 1;
    uint64_t bits;
    memcpy(&bits, &rounded, 8);
    bits <<= 52;
    memcpy(&scale, &bits, 8);
    return series * scale;
}
#endif
