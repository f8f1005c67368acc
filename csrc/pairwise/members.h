/* A subset of up to 128 points, one bit a point. */
#ifndef EXACTFIT_MEMBERS_H
#define EXACTFIT_MEMBERS_H

#include <stdint.h>

typedef unsigned __int128 Members __attribute__((aligned(8)));

static inline Members single(int i) { return (Members)1 << i; }
static inline Members everyone(int n) { return ~(Members)0 >> (128 - n); }

/* Hot loops take the members a word at a time. */
static inline uint64_t low_word(Members members) { return (uint64_t)members; }
static inline uint64_t high_word(Members members) { return (uint64_t)(members >> 64); }

static inline int first_member(Members members) {
    return low_word(members) ? __builtin_ctzll(low_word(members)) : 64 + __builtin_ctzll(high_word(members));
}

/* Write the members in order, and return their number. */
static inline int list_members(Members members, int *list) {
    int count = 0;
    for (uint64_t word = low_word(members); word; word &= word - 1) list[count++] = __builtin_ctzll(word);
    for (uint64_t word = high_word(members); word; word &= word - 1) list[count++] = 64 + __builtin_ctzll(word);
    return count;
}

static inline double sum_over(Members members, const double *values) {
    double total = 0;
    for (uint64_t word = low_word(members); word; word &= word - 1) total += values[__builtin_ctzll(word)];
    for (uint64_t word = high_word(members); word; word &= word - 1) total += values[64 + __builtin_ctzll(word)];
    return total;
}

static inline int member_count(Members members) {
    uint64_t high = high_word(members);
    return __builtin_popcountll(low_word(members)) + (high ? __builtin_popcountll(high) : 0);
}

/* 32 well-mixed bits. */
static inline uint64_t hash_of(Members members) {
    return (low_word(members) + high_word(members) * 0xC2B2AE3D27D4EB4Fu) * 0x9E3779B97F4A7C15u >> 32;
}

#endif
