/* See moves.h for the contract. Distances are sums of squared differences, so they are accurate at any offset. */
#include "moves.h"
#include "vector.h"

#define INDEX_MASK ((1LL << 26) - 1)

/* The squared distances to `count` consecutive centres. */
HELPER void along_rows(const double *point, const double *rows, ptrdiff_t width, int count, double *out) {
    doubles sums[4] = {{0}};
    ptrdiff_t j = 0;
    for (; j + HALF <= width; j += HALF) {
        UNROLL for (int c = 0; c < count; c++) {
            doubles step = *(const doubles *)(point + j) - *(const doubles *)(rows + c * width + j);
            sums[c] += step * step;
        }
    }
    if (j < width) {
        UNROLL for (int c = 0; c < count; c++) {
            doubles step = first_doubles(point + j, width - j) - first_doubles(rows + c * width + j, width - j);
            sums[c] += step * step;
        }
    }
    UNROLL for (int c = 0; c < count; c++) out[c] = sum_lanes(sums[c]);
}

/* The squared distances to `count` consecutive vectors of centres. */
HELPER void across_columns(const double *point, const double *columns, ptrdiff_t width, ptrdiff_t padded, int count,
                           double *out) {
    doubles sums[4] = {{0}};
    for (ptrdiff_t j = 0; j < width; j++) {
        UNROLL for (int c = 0; c < count; c++) {
            doubles step = point[j] - *(const doubles *)(columns + j * padded + c * HALF);
            sums[c] += step * step;
        }
    }
    UNROLL for (int c = 0; c < count; c++) *(doubles *)(out + c * HALF) = sums[c];
}

HELPER void measure(const Clusters *clusters, const double *point) {
    ptrdiff_t c = 0, count = clusters->count, width = clusters->width, padded = clusters->padded;
    double *out = clusters->distances;
    if (width >= MOVES_BY_ROWS) {
        for (; c + 4 <= count; c += 4) along_rows(point, clusters->rows + c * width, width, 4, out + c);
        for (; c + 2 <= count; c += 2) along_rows(point, clusters->rows + c * width, width, 2, out + c);
        if (c < count) along_rows(point, clusters->rows + c * width, width, 1, out + c);
    } else {
        for (; c + 3 * HALF < count; c += 4 * HALF) across_columns(point, clusters->columns + c, width, padded, 4, out + c);
        for (; c + HALF < count; c += 2 * HALF) across_columns(point, clusters->columns + c, width, padded, 2, out + c);
        if (c < count) across_columns(point, clusters->columns + c, width, padded, 1, out + c);
    }
}

HELPER double least_lane(doubles a) {
#if TILE_ISA == ISA_AVX512
    return _mm512_reduce_min_pd(a);
#else
    double least = a[0];
    UNROLL for (int lane = 1; lane < HALF; lane++) least = a[lane] < least ? a[lane] : least;
    return least;
#endif
}

/* Each cost carries its cluster's index in its lowest bits, so one minimum finds both. */
TILE Move cheapest_move(const Clusters *clusters, const double *point, double weight, ptrdiff_t own) {
    measure(clusters, point);
    register_bits index;
    UNROLL for (int lane = 0; lane < HALF; lane++) index[lane] = lane;
    doubles best = __builtin_inf() + (doubles){0}, position = __builtin_convertvector(index, doubles);
    for (ptrdiff_t c = 0; c < clusters->count; c += HALF, index += HALF, position += HALF) {
        doubles mass = *(const doubles *)(clusters->mass + c);
        doubles cost = *(const doubles *)(clusters->distances + c) * (mass / (mass + weight));
        register_bits tagged = ((register_bits)cost & ~INDEX_MASK) | index;
        register_bits better = (register_bits)((doubles)tagged < best) & (register_bits)(position != (double)own) &
                               (register_bits)(position < (double)clusters->count);
        best = (doubles)((better & tagged) | (~better & (register_bits)best));
    }
    union { double value; long long bits; } least = {least_lane(best)};
    ptrdiff_t target = least.bits & INDEX_MASK;
    least.bits -= target;
    return (Move){target, least.value};
}

const cheapest_move_tile ISA_NAMED(cheapest_move) = cheapest_move;
