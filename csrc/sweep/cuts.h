/* The one tile of the sweep along a line: where the last cluster best begins, for several ends at once. */
#ifndef EXACTFIT_CUTS_H
#define EXACTFIT_CUTS_H

#include <stddef.h>

#include "isa.h"

#define CUTS_ENDS 8

typedef struct {
    double *mass, *moment;  /* running sums */
    double *value;
    ptrdiff_t *last_cut;
} Sweep;

/* For each end e = min(before + j * stride, last), j = 1 to CUTS_ENDS, write the least over cuts a from `low` to `high`
 * of value[a] - (moment[e] - moment[a])^2 / (mass[e] - mass[a]), plus `penalty`, to value[e], and that a to last_cut[e].
 * Needs low <= high <= before < last, and masses that rise. */
typedef void (*best_cuts_tile)(const Sweep *sweep, ptrdiff_t low, ptrdiff_t high, ptrdiff_t before, ptrdiff_t stride,
                               ptrdiff_t last, double penalty);

extern const best_cuts_tile best_cuts_baseline, best_cuts_avx2, best_cuts_avx512;

static inline best_cuts_tile chosen_best_cuts(void) { return *ISA_CHOOSE(best_cuts); }

#endif
