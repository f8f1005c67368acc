/* Tiles on the matrix of pairs of a small sample.
 *
 * Every row and every per-point array has `stride` entries, a multiple of 8 that is at least n. Tiles read and write
 * whole vectors, so the padding must be readable; it never affects the first n entries. Nothing needs alignment. */
#ifndef EXACTFIT_PAIRWISE_H
#define EXACTFIT_PAIRWISE_H

#include <stdint.h>

#include "isa.h"
#include "members.h"
#include "pair_form.h"

/* The quadratic form of clustering/exact/_subsets.pyx, which derives the bound that `promising` evaluates. */
typedef struct {
    int n, stride;
    const double *weight, *price;
    const double *least; /* least[j] <= f(B) for every non-empty B of points after j; it never falls as j grows */
    double *after;       /* after[j][l] = Q_jl for l > j */
    double *before;      /* before[l][j] = Q_jl for l > j, and a huge value elsewhere */
    double *strongest;   /* strongest[l] = the least Q_jl over j < l */
} QuadraticForm;

typedef struct {
    /* distance[i][j] += the sum over a < count of (columns[a][i] - columns[a][j])^2 */
    void (*add_distances)(const double *columns, int count, int n, int stride, double *distance);

    /* link[label[i]] += weight[i] * distance[i], row by row, for every i < n */
    void (*add_links)(const double *distance, const double *weight, const int *label, int n, int stride, double *link);

    /* sum[j] = link[j] + weight * row[j], at least for start <= j < n */
    void (*add_row)(const double *link, double weight, const double *row, int start, int n, double *sum);

    /* Fill `after`, `before` and `strongest` from the weights and prices. */
    void (*set_form)(const QuadraticForm *q, const double *distance);

    /* The set A has just gained `last`, and has this mass and q(A) = form. From the h of A without `last`, write
     * that of A, and return the points j > last such that a set that continues A with j may have f < `threshold`. */
    Members (*promising)(const QuadraticForm *q, int last, const double *old_pull, double *linear, double form,
                         double mass, double threshold);

    /* The side without point n - 1 of the best split in two, for n >= 5. `table` has room for 5 * 2^(n-1) values. */
    uint64_t (*best_split)(const double *distance, const double *weight, int n, int stride, double *table);
} PairwiseTiles;

extern const PairwiseTiles pairwise_baseline, pairwise_avx2, pairwise_avx512;

static inline const PairwiseTiles *choose_pairwise_tiles(void) { return ISA_CHOOSE(pairwise); }

#endif
