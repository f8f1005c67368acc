/* The tiles of clustering/exact/_frontier.pyx: a breadth-first search with one partial labelling in each lane.
 *
 * They need a variable shuffle, so the baseline has none. Points keep their own numbers; `order` lists them as the
 * search takes them, and a *place* is an index into it. All arithmetic is float32. */
#ifndef EXACTFIT_FRONTIER_H
#define EXACTFIT_FRONTIER_H

#include <stdint.h>

#include "isa.h"

enum { FRONTIER_POINTS = 60, FRONTIER_CLUSTERS = 6, FRONTIER_PADDED = 64, FRONTIER_NODES = 8192 };
enum { FRONTIER_ROW = FRONTIER_NODES + 16 * (FRONTIER_CLUSTERS + 1) }; /* room for one vector's children too many */

typedef struct {
    float distance[FRONTIER_POINTS][FRONTIER_PADDED];
    float weight[FRONTIER_PADDED];                    /* zero past n */
    float share[FRONTIER_CLUSTERS][FRONTIER_PADDED];  /* each point's weight, in the row of its guessed cluster */
    float home[FRONTIER_CLUSTERS][FRONTIER_PADDED];   /* the same, as the guess for all the points left it */
    int32_t place[FRONTIER_PADDED], order[FRONTIER_PADDED];
    /* Two levels of nodes. For each cluster there is a row of sums of w_i w_j D_ij over its pairs, then one of masses,
     * then one or two of its members' places, as bits. */
    float nodes[2][4 * FRONTIER_CLUSTERS][FRONTIER_ROW];
    int n, k, level, count; /* `level` says which nodes are current, and `count` how many there are */
    float spread;           /* the cost of one cluster of all the points */
} Frontier;

typedef struct {
    /* Take n points, whose distances are multiplied by `scale`, and order them farthest first. */
    void (*load)(Frontier *f, const double *distance, const double *weight, int stride, double scale);
    /* The cost of a good clustering of the places from `first` on. The guess for all of them comes first, and
     * those for suffixes start from it. */
    float (*guess)(Frontier *f, int first);
    /* Give every node each label for `place`, and keep those that cost at most `cutoff`. The places from `first` have
     * labels so far. Returns 0, and leaves no valid nodes, if more than FRONTIER_NODES are kept. */
    int (*expand)(Frontier *f, int first, int place, float cutoff);
    /* Each node's cost. Returns the least. */
    float (*costs)(const Frontier *f, float *costs);
    /* A complete node's labels, by point. */
    void (*labels)(const Frontier *f, int node, int *label);
} FrontierTiles;

extern const FrontierTiles frontier_avx2, frontier_avx512;

static inline const FrontierTiles *choose_frontier_tiles(void) {
#if ISA_X86
    return isa_chosen() == ISA_AVX512 ? &frontier_avx512 : isa_chosen() == ISA_AVX2 ? &frontier_avx2 : NULL;
#else
    return NULL;
#endif
}

#endif
