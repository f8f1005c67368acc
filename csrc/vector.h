/* Vector types, and the few operations that GCC's and Clang's vector extensions cannot express.
 * Everything that differs between instruction sets is here, so that tiles are written once. */
#ifndef EXACTFIT_VECTOR_H
#define EXACTFIT_VECTOR_H

#include <stddef.h>
#include <stdint.h>

#include "isa.h"

#if ISA_X86
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#if !defined(TILE_ISA)
#define TILE_ISA ISA_BASELINE
#endif

#if TILE_ISA == ISA_AVX512
#define LANES 16
#define ISA_TARGET __attribute__((target("avx2,fma,avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")))
#define ISA_NAMED(name) name##_avx512
#define X86(name) _mm512_##name
#elif TILE_ISA == ISA_AVX2
#define LANES 8
#define ISA_TARGET __attribute__((target("avx2,fma")))
#define ISA_NAMED(name) name##_avx2
#define X86(name) _mm256_##name
#else
#define LANES 4
#define ISA_TARGET
#define ISA_NAMED(name) name##_baseline
#define X86(name) _mm_##name
#endif

#define HALF (LANES / 2)                                                /* doubles in a vector */
#define TILE static ISA_TARGET                                          /* an entry of a table */
#define HELPER static inline ISA_TARGET __attribute__((always_inline))  /* part of one */
#define UNROLL _Pragma("GCC unroll 24")

/* None of these needs more than its element's alignment, so a cast pointer is an unaligned load or store. */
typedef float floats __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef float half_floats __attribute__((vector_size(2 * LANES), aligned(4), may_alias));
typedef double doubles __attribute__((vector_size(4 * LANES), aligned(8), may_alias));
typedef int32_t ints __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef uint32_t words __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef long long register_bits __attribute__((vector_size(4 * LANES)));

/* f(0, a), f(1, a), ... for every lane, to spell a shuffle by a formula. */
#define EACH_4(f, a, i) f(i, a), f(i + 1, a), f(i + 2, a), f(i + 3, a)
#if LANES == 16
#define EACH_LANE(f, a) EACH_4(f, a, 0), EACH_4(f, a, 4), EACH_4(f, a, 8), EACH_4(f, a, 12)
#elif LANES == 8
#define EACH_LANE(f, a) EACH_4(f, a, 0), EACH_4(f, a, 4)
#else
#define EACH_LANE(f, a) EACH_4(f, a, 0)
#endif
#define LANE_ITSELF(lane, unused) (lane)

#if defined(__clang__) || __GNUC__ >= 12
#define SHUFFLE(x, y, f, a) __builtin_shufflevector(x, y, EACH_LANE(f, a))
#else
#define SHUFFLE(x, y, f, a) __builtin_shuffle(x, y, (ints){EACH_LANE(f, a)})
#endif

HELPER floats splat(float value) { return value - (floats){0}; }
HELPER ints splat_int(int32_t value) { return value + (ints){0}; }
HELPER ints choose(ints mask, ints yes, ints no) { return (mask & yes) | (~mask & no); }

/* With a NaN, lesser and greater may return either argument. */
#if ISA_X86
HELPER floats lesser(floats a, floats b) { return X86(min_ps)(a, b); }
HELPER floats greater(floats a, floats b) { return X86(max_ps)(a, b); }
HELPER floats root(floats a) { return X86(sqrt_ps)(a); }
#elif defined(__aarch64__)
HELPER floats lesser(floats a, floats b) { return vminq_f32(a, b); }
HELPER floats greater(floats a, floats b) { return vmaxq_f32(a, b); }
HELPER floats root(floats a) { return vsqrtq_f32(a); }
#else
HELPER floats lesser(floats a, floats b) { return (floats)choose(a < b, (ints)a, (ints)b); }
HELPER floats greater(floats a, floats b) { return (floats)choose(a > b, (ints)a, (ints)b); }
HELPER floats root(floats a) {
    for (int i = 0; i < LANES; i++) a[i] = __builtin_sqrtf(a[i]);
    return a;
}
#endif

/* One bit for each lane of a comparison's result. */
HELPER unsigned lane_bits(ints mask) {
#if TILE_ISA == ISA_AVX512
    return _mm512_movepi32_mask((register_bits)mask);
#elif ISA_X86
    return X86(movemask_ps)((floats)mask);
#else
    return (mask[0] & 1) | (mask[1] & 2) | (mask[2] & 4) | (mask[3] & 8);
#endif
}

/* total + step in the lanes where a > b is false, as it is for a NaN. */
HELPER ints add_unless_above(ints total, ints step, floats a, floats b) {
#if TILE_ISA == ISA_AVX512
    return (ints)_mm512_mask_add_epi32((register_bits)total, _mm512_cmp_ps_mask(a, b, _CMP_NGT_UQ),
                                       (register_bits)total, (register_bits)step);
#else
    return total + (step & ~(a > b));
#endif
}

/* total + the dot product of the two int16 in each lane of a and b. Only on x86 is it faster than floats. */
#define FAST_INTEGER_PRODUCTS ISA_X86
HELPER ints add_pair_products(ints total, ints a, ints b) {
#if TILE_ISA == ISA_AVX512
    __asm__("vpdpwssd %2, %1, %0" : "+v"(total) : "v"(a), "v"(b)); /* GCC surrounds the intrinsic with copies */
    return total;
#elif ISA_X86
    total += (ints)X86(madd_epi16)((register_bits)a, (register_bits)b);
    __asm__("" : "+x"(total)); /* or the sums are regrouped, and spill */
    return total;
#else
    return total + (a >> 16) * (b >> 16) + ((ints)((words)a << 16) >> 16) * ((ints)((words)b << 16) >> 16);
#endif
}

/* The first `count` values at p, then zeros. Nothing past them is read. */
HELPER floats first_floats(const float *p, int count) {
#if TILE_ISA == ISA_AVX512
    return _mm512_maskz_loadu_ps((1u << count) - 1, p);
#elif TILE_ISA == ISA_AVX2
    return _mm256_maskload_ps(p, (register_bits)((ints){EACH_LANE(LANE_ITSELF, 0)} < count));
#else
    return (floats){count > 0 ? p[0] : 0, count > 1 ? p[1] : 0, count > 2 ? p[2] : 0, count > 3 ? p[3] : 0};
#endif
}

HELPER doubles first_doubles(const double *p, int count) {
#if TILE_ISA == ISA_AVX512
    return _mm512_maskz_loadu_pd((1u << count) - 1, p);
#elif TILE_ISA == ISA_AVX2
    return _mm256_maskload_pd(p, (register_bits){0, 1, 2, 3} < count);
#else
    return (doubles){count > 0 ? p[0] : 0, count > 1 ? p[1] : 0};
#endif
}

HELPER doubles widen(half_floats a) {
#if TILE_ISA == ISA_BASELINE
    return __builtin_convertvector(a, doubles);
#else
    return X86(cvtps_pd)(a);
#endif
}

HELPER half_floats low_half(floats a) {
    half_floats low;
    memcpy(&low, &a, sizeof low);
    return low;
}

HELPER floats narrow(doubles low, doubles high) {
#if TILE_ISA == ISA_AVX512
    return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(low)), _mm512_cvtpd_ps(high), 1);
#elif TILE_ISA == ISA_AVX2
    return _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low));
#elif ISA_X86
    return _mm_movelh_ps(_mm_cvtpd_ps(low), _mm_cvtpd_ps(high));
#else
    return (floats){low[0], low[1], high[0], high[1]};
#endif
}

/* Keeps a product from being fused into the sum that follows, so that the sum rounds as the textbook loop does. */
HELPER doubles rounded(doubles a) {
#if ISA_X86
    __asm__("" : "+v"(a));
#elif defined(__aarch64__)
    __asm__("" : "+w"(a));
#else
    __asm__("" : "+m"(a));
#endif
    return a;
}

HELPER double sum_lanes(doubles a) {
#if TILE_ISA == ISA_AVX512
    return _mm512_reduce_add_pd(a);
#elif TILE_ISA == ISA_AVX2
    __m128d pair = _mm256_castpd256_pd128(a) + _mm256_extractf128_pd(a, 1);
    return pair[0] + pair[1];
#else
    return a[0] + a[1];
#endif
}

#define ACROSS(lane, a) ((lane) ^ (a))

/* The greatest value, in every lane. */
HELPER floats greatest_lane(floats a) {
    a = greater(a, SHUFFLE(a, a, ACROSS, 1));
    a = greater(a, SHUFFLE(a, a, ACROSS, 2));
    a = greater(a, SHUFFLE(a, a, ACROSS, 4 % LANES));
    return greater(a, SHUFFLE(a, a, ACROSS, 8 % LANES));
}

HELPER float sum_floats(floats a) {
    a += SHUFFLE(a, a, ACROSS, 1);
    a += SHUFFLE(a, a, ACROSS, 2);
    if (LANES > 4) a += SHUFFLE(a, a, ACROSS, 4 % LANES);
    if (LANES > 8) a += SHUFFLE(a, a, ACROSS, 8 % LANES);
    return a[0];
}

/* look_up indexes a table of LANES values by the low bits of each lane. packed moves the lanes whose bits were given
 * to packing_of to the front, in order. The baseline has neither. */
#if TILE_ISA == ISA_AVX512
typedef __mmask16 Packing;
HELPER Packing packing_of(unsigned bits) { return bits; }
HELPER floats packed(floats a, Packing packing) { return _mm512_mask_compress_ps(a, packing, a); }
HELPER floats look_up(floats table, words index) { return _mm512_permutexvar_ps((register_bits)index, table); }
#elif TILE_ISA == ISA_AVX2
typedef words Packing;
HELPER Packing packing_of(unsigned bits) {
    static const uint16_t places[16] = {0,   0,    0x1,  0x10,  0x2,  0x20,  0x21,  0x210, /* of the set bits */
                                        0x3, 0x30, 0x31, 0x310, 0x32, 0x320, 0x321, 0x3210};
    uint32_t digits = places[bits & 15] | (places[bits >> 4] + 0x4444u) << 4 * __builtin_popcount(bits & 15);
    return (digits + (words){0}) >> 4 * (words){EACH_LANE(LANE_ITSELF, 0)};
}
HELPER floats look_up(floats table, words index) { return _mm256_permutevar8x32_ps(table, (register_bits)index); }
HELPER floats packed(floats a, Packing packing) { return look_up(a, packing); }
#endif

#endif
