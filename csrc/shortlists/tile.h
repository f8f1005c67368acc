/* See cheapest.h for the contract. Each lane holds one point. Where a value belongs in a list cannot be predicted, so a
 * list is kept by minima and maxima alone. A value's last bits are given to its centre's number, which goes with it. */
#include "cheapest.h"
#include "vector.h"

#define NUMBER_BITS 0x3FFFFF
#define HUGE_VALUE 1e300

#if ISA_X86
HELPER doubles lower(doubles a, doubles b) { return X86(min_pd)(a, b); }
HELPER doubles higher(doubles a, doubles b) { return X86(max_pd)(a, b); }
#else
HELPER doubles either(register_bits mask, doubles yes, doubles no) {
    return (doubles)((mask & (register_bits)yes) | (~mask & (register_bits)no));
}
HELPER doubles lower(doubles a, doubles b) { return either((register_bits)(a < b), a, b); }
HELPER doubles higher(doubles a, doubles b) { return either((register_bits)(a > b), a, b); }
#endif

HELPER doubles products_of(const Costs *costs, ptrdiff_t at, int count) {
    const float *floats_at = (const float *)costs->products + at;
    const double *doubles_at = (const double *)costs->products + at;
    if (count == HALF) return costs->single ? widen(*(const half_floats *)floats_at) : *(const doubles *)doubles_at;
    return costs->single ? widen(low_half(first_floats(floats_at, count))) : first_doubles(doubles_at, count);
}

HELPER void list_vector(const Costs *costs, ptrdiff_t first, int count, int length, int *lists) {
    const doubles huge = (doubles){0} + HUGE_VALUE;
    doubles least[CHEAPEST_LONGEST];
    for (int place = 0; place < length; place++) least[place] = huge + huge;
    for (ptrdiff_t j = 0; j < costs->centers; j++) {
        doubles key = products_of(costs, j * costs->stride + first, count) + costs->offsets[j];
        key = higher(lower(key, huge), -huge); /* a NaN gives the second argument */
        key = (doubles)(((register_bits)key & ~(long long)NUMBER_BITS) | (long long)j);
        for (int place = 0; place < length; place++) {
            doubles held = least[place];
            least[place] = lower(key, held);
            key = higher(key, held);
        }
    }
    for (int place = 0; place < length; place++)
        for (int lane = 0; lane < HALF; lane++)
            lists[place * CHEAPEST_POINTS + lane] = ((register_bits)least[place])[lane] & NUMBER_BITS;
}

TILE void cheapest(const Costs *costs, ptrdiff_t first, int count, int *lists) {
    for (int done = 0; done < count; done += HALF) {
        int left = count - done < HALF ? count - done : HALF;
        if (left == HALF && costs->length == CHEAPEST_USUAL)
            list_vector(costs, first + done, HALF, CHEAPEST_USUAL, lists + done);
        else
            list_vector(costs, first + done, left, costs->length, lists + done);
    }
}

const cheapest_tile ISA_NAMED(cheapest) = cheapest;
