/* The one tile of Hartigan's method: which cluster a weighted point can join most cheaply. */
#ifndef EXACTFIT_MOVES_H
#define EXACTFIT_MOVES_H

#include <stddef.h>

#include "isa.h"

#define MOVES_PADDING 8    /* `padded` is a multiple of this */
#define MOVES_BY_ROWS 20   /* from this many coordinates on, vectors run along a centre and not across centres */

typedef struct {
    ptrdiff_t count, padded, width;
    double *rows;       /* (count, width): the centres */
    double *columns;    /* (width, padded): the same transposed; read only if width < MOVES_BY_ROWS */
    double *mass;       /* (padded,) */
    double *distances;  /* (padded,): the tile leaves the point's squared distances here */
} Clusters;

typedef struct {
    ptrdiff_t target;
    double cost;        /* distance * mass / (mass + weight), to 2^-26: the rise in loss for each unit of weight */
} Move;

/* The cheapest cluster other than `own`. Needs 2 <= count <= 2^26 and weight > 0. Padding must be finite. */
typedef Move (*cheapest_move_tile)(const Clusters *clusters, const double *point, double weight, ptrdiff_t own);

extern const cheapest_move_tile cheapest_move_baseline, cheapest_move_avx2, cheapest_move_avx512;

static inline cheapest_move_tile chosen_cheapest_move(void) { return *ISA_CHOOSE(cheapest_move); }

#endif
