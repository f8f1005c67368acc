/* One node of the scan in clustering/exact/_screen.pyx, which derives its bounds and their margins. */
#ifndef EXACTFIT_SCREEN_H
#define EXACTFIT_SCREEN_H

#include "isa.h"

#define SCREEN_POINTS 256   /* the most */
#define SCREEN_PADDING 16  /* floats in the widest vector */
#define SCREEN_OUT 1e30f   /* the pull of a point that is no candidate, or of the padding; all others are far less */

/* Every array and row has `stride` entries, a multiple of SCREEN_PADDING. All are finite, apart from `alone`. */
typedef struct {
    int n, stride;
    float shrink;          /* a little below 1, for the rounding of a sum of terms of one sign */
    const float *weight;
    const float *alone;    /* c_l */
    const float *pair;     /* (n, stride): Q_jl */
    const float *release;  /* (n, stride): -min(Q_jl, 0) / 2 */
} ScreenForm;

typedef struct {
    float *pull, *share; /* h_l and u_l. The child's are written 2 * stride further on. */
    int first;           /* no candidate is before it */
    float value, room;   /* F(A), and the least F(B) / W(B) */
    float leeway;        /* a candidate is dropped if it must add more than this to F */
    float dropped;       /* out: their weight */
} ScreenNode;

typedef struct {
    /* Return -1 if no subset of the node has F < 0. Otherwise drop the candidates that cannot be in one, take out the
     * first of the others and return it. Then `first` is the next, or n, and `joined` has the pull of the one taken. */
    int (*branch)(const ScreenForm *, ScreenNode *, float *joined);
} ScreenTiles;

extern const ScreenTiles screen_tiles_baseline, screen_tiles_avx2, screen_tiles_avx512;

static inline const ScreenTiles *screen_tiles(void) { return ISA_CHOOSE(screen_tiles); }

#endif
