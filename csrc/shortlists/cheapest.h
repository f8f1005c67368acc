/* The one tile of the assignment within limits: the few cheapest centres of several points at once. */
#ifndef EXACTFIT_CHEAPEST_H
#define EXACTFIT_CHEAPEST_H

#include <stddef.h>

#include "isa.h"

#define CHEAPEST_POINTS 16
#define CHEAPEST_USUAL 5 /* a length that stays in registers */
#define CHEAPEST_LONGEST 16

typedef struct {
    const void *products; /* a row for each centre, and a column for each point */
    int single;           /* whether they are floats, or else doubles */
    ptrdiff_t stride, centers;
    const double *offsets; /* one for each centre */
    int length;            /* of a list: at most `centers`, and CHEAPEST_LONGEST */
} Costs;

/* For the `count` <= CHEAPEST_POINTS points from `first` on, write the centres with the least product plus offset, in
 * order, to lists[place * CHEAPEST_POINTS + point - first]. Values are compared to 30 bits. A list names no centre
 * twice, even if its values are not finite. Needs fewer than 2^22 centres. */
typedef void (*cheapest_tile)(const Costs *costs, ptrdiff_t first, int count, int *lists);

extern const cheapest_tile cheapest_baseline, cheapest_avx2, cheapest_avx512;

static inline cheapest_tile chosen_cheapest(void) { return *ISA_CHOOSE(cheapest); }

#endif
