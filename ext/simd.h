/* Run-time choice of vector code.
 *
 * Define SM_BODY as a header's name and include this file: the body is compiled once for each
 * instruction set, with `vec` as that set's vector of SM_WIDTH doubles. The body names its functions
 * with SM_NAME and marks them SM_TARGET; SM_CALL(name, ...) calls the best one for this processor.
 * SYNTHMARK_SIMD=baseline or avx2 caps the choice.
 */
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define SM_INLINE static inline __attribute__((always_inline)) SM_TARGET
#define SM_MAX_WIDTH 8
#define vec SM_NAME(sm_vec)
#define SM_VEC_TYPE typedef double vec __attribute__((vector_size(8 * SM_WIDTH), aligned(8), may_alias))

#define SM_NAME(name) name##_baseline
#define SM_TARGET
#define SM_WIDTH 2
SM_VEC_TYPE;
#include SM_BODY
#undef SM_NAME
#undef SM_TARGET
#undef SM_WIDTH

#if defined(__x86_64__)

#define SM_NAME(name) name##_avx2
#define SM_TARGET __attribute__((target("avx2,fma")))
#define SM_WIDTH 4
SM_VEC_TYPE;
#include SM_BODY
#undef SM_NAME
#undef SM_TARGET
#undef SM_WIDTH

#define SM_NAME(name) name##_avx512
#define SM_TARGET __attribute__((target("avx512f,avx512dq,avx512vl,avx2,fma")))
#define SM_WIDTH 8
SM_VEC_TYPE;
#include SM_BODY
#undef SM_NAME
#undef SM_TARGET
#undef SM_WIDTH

static int sm_width = 2;

__attribute__((constructor)) static void sm_choose_width(void) {
    const char *cap = getenv("SYNTHMARK_SIMD");
    __builtin_cpu_init();
    if (cap && !strcmp(cap, "baseline")) return;
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return;
    sm_width = 4;
    if (cap && !strcmp(cap, "avx2")) return;
    if (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) sm_width = 8;
}

#define SM_CALL(name, ...) \
    (sm_width == 8 ? name##_avx512 : sm_width == 4 ? name##_avx2 : name##_baseline)(__VA_ARGS__)

#else

static const int sm_width = 2;
#define SM_CALL(name, ...) name##_baseline(__VA_ARGS__)

#endif

#undef vec
