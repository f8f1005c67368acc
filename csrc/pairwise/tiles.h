/* The tiles that pairwise.h declares, compiled once for each instruction set. */
#include "pairwise.h"
#include "vector.h"

#define AT(pointer) (*(doubles *)(pointer))

#define where(test, yes, no) ((doubles)choose((ints)(test), (ints)(yes), (ints)(no)))

HELPER doubles smaller(doubles a, doubles b) {
#if ISA_X86
    return X86(min_pd)(a, b);
#else
    return where(a < b, a, b);
#endif
}

HELPER uint64_t negative_lanes(doubles a) {
#if TILE_ISA == ISA_AVX512
    return _mm512_cmp_pd_mask(a, (doubles){0}, _CMP_LT_OQ);
#elif ISA_X86
    return X86(movemask_pd)((doubles)(a < 0));
#else
    return (a[0] < 0) | (a[1] < 0) << 1;
#endif
}

/* Four rows at a time, so that four sums are in flight. The rows past n that this writes are within the stride. */
TILE void add_distances(const double *columns, int count, int n, int stride, double *distance) {
    for (int i = 0; i < n; i += 4)
        for (int j = 0; j < n; j += HALF) {
            doubles sum[4] = {{0}};
            for (const double *column = columns; column < columns + count * stride; column += stride)
                UNROLL for (int r = 0; r < 4; r++) {
                    doubles difference = AT(column + j) - column[i + r];
                    sum[r] += difference * difference;
                }
            UNROLL for (int r = 0; r < 4; r++) AT(distance + (i + r) * stride + j) += sum[r];
        }
}

TILE void add_links(const double *distance, const double *weight, const int *label, int n, int stride, double *link) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j += HALF) AT(link + label[i] * stride + j) += weight[i] * AT(distance + i * stride + j);
}

TILE void add_row(const double *link, double weight, const double *row, int start, int n, double *sum) {
    for (int j = start & -HALF; j < n; j += HALF) AT(sum + j) = AT(link + j) + weight * AT(row + j);
}

TILE void set_form(const QuadraticForm *q, const double *distance) {
    const doubles huge = 1e100 + (doubles){0};
    doubles lane;
    UNROLL for (int i = 0; i < HALF; i++) lane[i] = i;
    for (int l = 0; l < q->n; l += HALF) {
        doubles weight = AT(q->weight + l), price = AT(q->price + l), strongest = huge;
        for (int j = 0; j < q->n; j++) {
            doubles pair = PAIR_COEFFICIENT(q->weight[j], q->price[j], weight, price, AT(distance + j * q->stride + l));
            AT(q->after + j * q->stride + l) = pair;
            AT(q->before + j * q->stride + l) = where(lane + (double)l < (double)j, pair, huge);
            strongest = smaller(strongest, where(lane + (double)l > (double)j, pair, huge));
        }
        AT(q->strongest + l) = strongest;
    }
}

/* Lower the bounds of `vectors` * HALF candidates from j on, by the terms of `points`, whose bit 0 is point `first`. */
HELPER void add_terms(const QuadraticForm *q, int j, int vectors, uint64_t points, int first, const double *linear,
                      const doubles *room, doubles *bound) {
    for (; points; points &= points - 1) {
        int l = first + __builtin_ctzll(points);
        const double *pairs = q->before + l * q->stride + j;
        UNROLL for (int v = 0; v < vectors; v++)
            bound[v] += smaller(q->weight[l] * room[v] + (linear[l] + AT(pairs + v * HALF)), (doubles){0});
    }
}

/* Which of `vectors` * HALF candidates from j on are promising. Only the `attracted` points can lower a bound. */
HELPER uint64_t promising_from(const QuadraticForm *q, int j, int vectors, Members attracted, const double *linear,
                               double base, double threshold) {
    doubles room[4], bound[4];
    uint64_t found = 0;
    UNROLL for (int v = 0; v < vectors; v++) {
        int at = j + v * HALF;
        room[v] = AT(q->least + at) - threshold;
        bound[v] = base + AT(linear + at) - AT(q->weight + at) * (AT(q->price + at) + threshold);
    }
    add_terms(q, j, vectors, low_word(attracted), 0, linear, room, bound);
    add_terms(q, j, vectors, high_word(attracted), 64, linear, room, bound);
    UNROLL for (int v = 0; v < vectors; v++) found |= negative_lanes(bound[v]) << v * HALF;
    return found;
}

/* `wide` is a constant at each call, so that samples of up to 64 points pay for one word. */
HELPER Members shifted(uint64_t bits, int by, int wide) { return wide ? (Members)bits << by : bits << by; }
HELPER Members above(Members members, int j, int wide) {
    return members & (wide ? ~(Members)1 << j : ~(uint64_t)1 << j);
}

HELPER Members promising_in(const QuadraticForm *q, int last, const double *old_linear, double *linear, double base,
                            double threshold, int wide) {
    const int n = q->n, start = (last + 1) & -HALF;
    const Members later = above(wide ? everyone(n) : ~(uint64_t)0 >> (64 - n), last, wide);
    const double least_room = q->least[last + 1] - threshold;
    Members attracted = 0, found = 0;
    for (int j = start; j < n; j += HALF) {
        doubles sum = AT(old_linear + j) + AT(q->after + last * q->stride + j);
        AT(linear + j) = sum;
        attracted |= shifted(negative_lanes(AT(q->weight + j) * least_room + (sum + AT(q->strongest + j))), j, wide);
    }
    attracted &= later << 1 & later;
    for (int j = start; j < n; j += 4 * HALF) {
        attracted = above(attracted, j, wide);
        found |= shifted(n - j <= HALF       ? promising_from(q, j, 1, attracted, linear, base, threshold)
                         : n - j <= 2 * HALF ? promising_from(q, j, 2, attracted, linear, base, threshold)
                         : n - j <= 3 * HALF ? promising_from(q, j, 3, attracted, linear, base, threshold)
                                             : promising_from(q, j, 4, attracted, linear, base, threshold), j, wide);
    }
    return found & later;
}

TILE Members promising(const QuadraticForm *q, int last, const double *old_linear, double *linear, double form, double mass,
                       double threshold) {
    return q->n > 64 ? promising_in(q, last, old_linear, linear, form - mass * threshold, threshold, 1)
                     : promising_in(q, last, old_linear, linear, form - mass * threshold, threshold, 0);
}

/* sums[S] = base + the sum of terms[i] over i in S, for every subset S of `count` >= 3 points. */
HELPER void subset_sums(const double *terms, int count, double base, double *sums) {
    static const double has[3][8] = {{0, 1, 0, 1, 0, 1, 0, 1}, {0, 0, 1, 1, 0, 0, 1, 1}, {0, 0, 0, 0, 1, 1, 1, 1}};
    for (int s = 0; s < 8; s += HALF)
        AT(sums + s) = base + terms[0] * AT(has[0] + s) + terms[1] * AT(has[1] + s) + terms[2] * AT(has[2] + s);
    for (int i = 3; i < count; i++)
        for (int s = 0; s < 1 << i; s += HALF) AT(sums + (1 << i) + s) = AT(sums + s) + terms[i];
}

HELPER doubles reversed(doubles a) {
    doubles result;
    UNROLL for (int lane = 0; lane < HALF; lane++) result[lane] = a[HALF - 1 - lane];
    return result;
}

/* Tabulate every subset's mass and sum over pairs by doubling. No term is negative, so nothing cancels. */
TILE uint64_t best_split(const double *distance, const double *weight, int n, int stride, double *table) {
    const int half = 1 << (n - 1);
    double *pairs = table, *mass = table + 2 * half, *cost = table + 4 * half, terms[64];
    double d01 = weight[0] * weight[1] * distance[1], d02 = weight[0] * weight[2] * distance[2],
           d12 = weight[1] * weight[2] * distance[stride + 2];
    memcpy(pairs, (double[8]){0, 0, 0, d01, 0, d02, d12, d01 + d02 + d12}, 8 * sizeof(double));
    for (int i = 3; i < n; i++) {
        double *joined = pairs + (1 << i);
        for (int j = 0; j < i; j += HALF) AT(terms + j) = weight[i] * AT(weight + j) * AT(distance + i * stride + j);
        subset_sums(terms, i, 0, joined);
        for (int s = 0; s < 1 << i; s += HALF) AT(joined + s) += AT(pairs + s);
    }
    subset_sums(weight, n, 0, mass);
    mass[0] = 1, pairs[0] = __builtin_inf(); /* neither side may be empty */
    doubles least = __builtin_inf() + (doubles){0};
    for (int s = 0; s < half; s += HALF) {
        doubles inside = AT(mass + s), outside = reversed(AT(mass + 2 * half - HALF - s));
        doubles pairs_outside = reversed(AT(pairs + 2 * half - HALF - s));
        AT(cost + s) = (AT(pairs + s) * outside + pairs_outside * inside) / (inside * outside);
        least = smaller(least, AT(cost + s));
    }
    double best = least[0];
    for (int lane = 1; lane < HALF; lane++) best = least[lane] < best ? least[lane] : best;
    for (int s = 0; s < half; s += HALF) {
        uint64_t ties = ~negative_lanes(best - AT(cost + s)) & ((1 << HALF) - 1);
        if (ties) return s + __builtin_ctzll(ties);
    }
    return 1;
}

const PairwiseTiles ISA_NAMED(pairwise) = {add_distances, add_links, add_row, set_form, promising, best_split};
