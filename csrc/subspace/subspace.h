/* The dense algebra of _subspace.pyx: products with thin matrices, and Jacobi's rotations. */
#ifndef EXACTFIT_SUBSPACE_H
#define EXACTFIT_SUBSPACE_H

#include <stddef.h>

#include "isa.h"

#define SUBSPACE_PADDING 16 /* floats in the widest vector */

/* C = A B, or C += A B. Strides count entries. B and C are read and written in whole vectors, so their rows must have
 * room for `width` rounded up to a multiple of SUBSPACE_PADDING, and B's must be finite there. */
typedef struct {
    ptrdiff_t height, depth, width; /* A is (height, depth), and B is (depth, width) */
    const void *a;
    ptrdiff_t a_down, a_across;
    const void *b;
    ptrdiff_t b_down;
    void *c;
    ptrdiff_t c_down;
    int adds;
} Product;

typedef struct {
    void (*multiply_floats)(const Product *);
    void (*multiply_doubles)(const Product *);
    /* Replace each pair of rows (x, y) = (p, p + 1), for p = 0, 2, ... below `size`, by own[p] x + other[p] y and
     * own[p + 1] y + other[p + 1] x. If `both_sides`, do the same to the pairs of columns. The rows and the two arrays
     * are read in whole vectors, up to `size` rounded up. */
    void (*rotate)(double *matrix, ptrdiff_t stride, ptrdiff_t size, const double *own, const double *other,
                   int both_sides);
} SubspaceTiles;

extern const SubspaceTiles subspace_tiles_baseline, subspace_tiles_avx2, subspace_tiles_avx512;

static inline const SubspaceTiles *subspace_tiles(void) { return ISA_CHOOSE(subspace_tiles); }

#endif
