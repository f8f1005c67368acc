/* Which instruction set runs.
 *
 * A family of tiles is written once, in a header that includes vector.h. Three one-line files compile it:
 * baseline.c as it is (SSE2, or NEON on Arm), and avx2.c and avx512.c after defining TILE_ISA. Each exports one
 * table of functions, named by ISA_NAMED, and ISA_CHOOSE picks among the tables at run time. */
#ifndef EXACTFIT_ISA_H
#define EXACTFIT_ISA_H

#include <stdlib.h>
#include <string.h>

#define ISA_BASELINE 0
#define ISA_AVX2 1
#define ISA_AVX512 2

#ifdef __x86_64__
#define ISA_X86 1
#define ISA_CHOOSE(name) \
    (isa_chosen() == ISA_AVX512 ? &name##_avx512 : isa_chosen() == ISA_AVX2 ? &name##_avx2 : &name##_baseline)
#else
#define ISA_X86 0
#define ISA_CHOOSE(name) (&name##_baseline)
#endif

static inline const char *isa_name(int isa) {
    return isa == ISA_AVX512 ? "avx512" : isa == ISA_AVX2 ? "avx2" : "baseline";
}

/* The best that this processor has, and whose registers the system saves: __builtin_cpu_supports checks both. */
static inline int isa_best(void) {
#if ISA_X86
    __builtin_cpu_init(); /* not every toolchain does this when a library is loaded */
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return ISA_BASELINE;
    return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni") ? ISA_AVX512 : ISA_AVX2;
#else
    return ISA_BASELINE;
#endif
}

/* The one that EXACTFIT_ISA names, if the processor has it, and otherwise the best. */
static inline int isa_chosen(void) {
    const char *forced = getenv("EXACTFIT_ISA");
    int best = isa_best();
    for (int isa = 0; forced && isa < best; isa++)
        if (!strcmp(forced, isa_name(isa))) return isa;
    return best;
}

#endif
