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
#include <cpuid.h>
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

#if ISA_X86
static inline int isa_has(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

/* The best that this processor has, and whose registers the system saves. It asks the processor itself, because the
 * __builtin_cpu_supports of Zig, which builds for Windows, reports no features at all. */
static inline int isa_best(void) {
    enum { YMM_STATE = 0x06, ZMM_STATE = 0xe0 }; /* bits of the register XCR0 */
    unsigned a, b, c, d, saved;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !isa_has(c, bit_OSXSAVE | bit_AVX | bit_FMA)) return ISA_BASELINE;
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if (!isa_has(saved, YMM_STATE) || !__get_cpuid_count(7, 0, &a, &b, &c, &d) || !isa_has(b, bit_AVX2))
        return ISA_BASELINE;
    return isa_has(saved, ZMM_STATE) && isa_has(b, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL) &&
           isa_has(c, bit_AVX512VNNI) ? ISA_AVX512 : ISA_AVX2;
}
#else
static inline int isa_best(void) { return ISA_BASELINE; }
#endif

/* The one that EXACTFIT_ISA names, if the processor has it, and otherwise the best. */
static inline int isa_chosen(void) {
    const char *forced = getenv("EXACTFIT_ISA");
    int best = isa_best();
    for (int isa = 0; forced && isa < best; isa++)
        if (!strcmp(forced, isa_name(isa))) return isa;
    return best;
}

#endif
