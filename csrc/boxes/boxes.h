/* The passes over a box's points that bound the profit of its clusters. _boxes.pyx derives the bound. */
#ifndef EXACTFIT_BOXES_H
#define EXACTFIT_BOXES_H

#include <stddef.h>

#include "isa.h"

#define BOX_PADDING 8 /* doubles in the widest vector */

/* Points, stored by column. Every column, like every array in BoxScratch, is `stride` long: `count` rounded up to a
 * multiple of BOX_PADDING. The padding is zero. Nothing needs to be aligned. */
typedef struct {
    ptrdiff_t count, stride, axes;
    double *price, *weight, *identity, *coordinates;
} BoxPoints;

/* One value for each point. y is its offset from the middle of the box. */
typedef struct {
    double *weight;  /* screen: zero if the point is out of reach of the whole box */
    double *worst;   /* screen: `shrink` times its price, less its greatest squared distance to the box */
    double *base;    /* screen: its price less |y|^2 */
    double *surplus; /* weigh: base + 2 tilt . y + bonus */
    double *active;  /* weigh: its weight if the surplus is positive, else zero */
} BoxScratch;

typedef struct {
    double profit, mass, base; /* sums over the active points of weight times: surplus, one, base */
} BoxTotals;

typedef struct {
    /* A point is out of reach if weight * (price - its least squared distance) < -leeway, with the distance taken
     * `shrink` times as large. Returns the sum of weight * (price + greatest squared distance) over the others. */
    double (*screen)(const BoxPoints *, const double *middle, const double *half, double leeway, double shrink,
                     const BoxScratch *);
    BoxTotals (*weigh)(const BoxPoints *, const double *middle, const double *tilt, double bonus, const BoxScratch *);
    /* Adds the active points' weighted sum of y. */
    void (*add_offsets)(const BoxPoints *, const double *middle, const BoxScratch *, double *sums);
} BoxTiles;

extern const BoxTiles box_tiles_baseline, box_tiles_avx2, box_tiles_avx512;

static inline const BoxTiles *box_tiles(void) { return ISA_CHOOSE(box_tiles); }

#endif
