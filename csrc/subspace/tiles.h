/* The tiles that subspace.h declares, compiled once for each instruction set. */
#include "subspace.h"
#include "vector.h"

#define ROWS 6 /* with two vectors each, the sums and their operands fill sixteen registers */

#define REAL float
#define REALS floats
#define NAMED(name) name##_floats
#include "multiply.h"

#define REAL double
#define REALS doubles
#define NAMED(name) name##_doubles
#include "multiply.h"

#define AT(pointer) (*(doubles *)(pointer))

HELPER doubles neighbours(doubles a) {
    doubles result;
    UNROLL for (int lane = 0; lane < HALF; lane++) result[lane] = a[lane ^ 1];
    return result;
}

TILE void rotate(double *matrix, ptrdiff_t stride, ptrdiff_t size, const double *own, const double *other,
                 int both_sides) {
    for (ptrdiff_t p = 0; p < size; p += 2) {
        double *upper = matrix + p * stride, *lower = upper + stride;
        const double xx = own[p], xy = other[p], yy = own[p + 1], yx = other[p + 1];
        for (ptrdiff_t j = 0; j < size; j += HALF) {
            doubles x = xx * AT(upper + j) + xy * AT(lower + j), y = yy * AT(lower + j) + yx * AT(upper + j);
            if (both_sides) {
                x = AT(own + j) * x + AT(other + j) * neighbours(x);
                y = AT(own + j) * y + AT(other + j) * neighbours(y);
            }
            AT(upper + j) = x;
            AT(lower + j) = y;
        }
    }
}

const SubspaceTiles ISA_NAMED(subspace_tiles) = {multiply_floats, multiply_doubles, rotate};
