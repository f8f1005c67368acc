/* The contract of the tiles behind nearest_center, min_dot and project_to_curve. The loops are in _nearest.pyx.
 *
 * A *strip* is `lanes` rows, transposed and converted to float32: strip[column * lanes + row]. A *panel* is STRIPS
 * strips of data rows. Targets (centres, vectors or vertices) are packed into strips by the same tile. A *block* is a
 * range of at most MAX_BLOCK columns, and a *slab* is at most MAX_SLAB targets. Scores are scores[target][panel row].
 *
 * Edges: a strip with too few rows repeats its last. Packed columns are padded to a multiple of 4 with zeros.
 * No tile reads past a row's end or needs aligned input. Strides are in bytes. */
#ifndef EXACTFIT_NEAREST_TILES_H
#define EXACTFIT_NEAREST_TILES_H

#include <stddef.h>
#include <stdint.h>

#include "isa.h"

enum { STRIPS = 3, MAX_LANES = 16, MAX_PANEL = STRIPS * MAX_LANES, MAX_BLOCK = 256, MAX_SLAB = 2048, MAX_FEW = 4 };
enum { QUANTUM_NORM = 32700 }; /* each row of a block is scaled to this norm as int16, so no sum overflows */
enum { DISTANCE, DOT, SEGMENT };

/* A term of the textbook sums, which must not be fused into the addition that follows. */
static inline double rounded_product(double a, double b) {
#ifdef __FP_FAST_FMA
    volatile
#endif
    double product = a * b;
    return product;
}

typedef struct {
    const char *data;
    ptrdiff_t stride;
    int single; /* float32, or else float64 */
} Rows;

/* A row x is packed as x * scale - shift. The scale is a power of two. Both arrays are padded with zeros. */
typedef struct {
    double scale;
    const double *shift;
    const float *single_shift;
} Frame;

/* The next panel's bytes. Every tile's inner loop asks for a few, so that memory is busy while the arithmetic runs. */
typedef struct {
    const char *next;
    ptrdiff_t pace;
} Prefetch;

static inline __attribute__((always_inline)) void prefetch_step(Prefetch *ahead) {
    __builtin_prefetch(ahead->next);
    ahead->next += ahead->pace;
}

/* One block of a slab of targets. As int16, two columns share each 32 bits, and `units` undoes the scaling. */
typedef struct {
    const float *strips;
    ptrdiff_t strip_stride; /* in floats */
    const float *units;     /* NULL for float32 */
    const float *offsets;   /* what scores start from; NULL to add to the scores of earlier blocks */
    int count;
} Slab;

/* Two scores of a row of norm x are in the right order if they differ by more than
 * cross x c + square c^2 + direct (x + c)^2, where c = min(largest, slope x + base) bounds the targets that matter. */
typedef struct {
    float cross, square, direct, largest, slope, base;
} Margin;

/* What is known of a panel's rows. */
typedef struct {
    float norms[MAX_PANEL];  /* squared */
    float units[MAX_PANEL];
    float least[MAX_PANEL];  /* the lowest score of this slab */
    float best[MAX_PANEL];   /* the lowest score of earlier slabs */
    float corner[MAX_PANEL]; /* the score of the previous vertex */
    int32_t winner[MAX_PANEL];
} Panel;

/* At most MAX_FEW float64 targets. Values within a share `tie` of their terms' size count as tied. */
typedef struct {
    const double *targets;
    int count;
    ptrdiff_t width, stride; /* in doubles */
    double tie, largest_norm;
} Few;

/* A CSR matrix, of float32 if `single` and with 32-bit indices if `narrow`. */
typedef struct {
    const void *values, *indices, *starts;
    int single, narrow;
} Sparse;

static inline __attribute__((always_inline)) ptrdiff_t sparse_index(const void *array, int narrow, ptrdiff_t i) {
    return narrow ? ((const int32_t *)array)[i] : ((const int64_t *)array)[i];
}

static inline __attribute__((always_inline)) double sparse_value(const Sparse *X, ptrdiff_t i) {
    return X->single ? ((const float *)X->values)[i] : ((const double *)X->values)[i];
}

/* Targets for sparse rows: column a is row slots[a] of `columns`, padded to whole vectors of doubles. A score is
 * offsets[j] + factor * (x . target j), and the padding's offsets are infinite. */
typedef struct {
    const char *columns;
    const int32_t *slots;
    const double *offsets;
    ptrdiff_t padded;
    int single;
    double factor, tie, largest_square;
} Transposed;

#define SPARSE_ACCURACY 1e-3 /* an expanded distance below this share of |x|^2 + |c|^2 has lost digits */

/* A row and a target that the screen could not rule out. */
typedef struct {
    int32_t row, target;
} Doubt;

typedef struct {
    int isa, lanes, integer_products;

    /* Copy rows whose columns are not adjacent to where they are. */
    void (*restage)(Rows rows, ptrdiff_t column_stride, int count, ptrdiff_t width, char *out, ptrdiff_t out_stride);
    /* Pack columns [first, first + width) of `count` rows into `strips` strips, and add to each row's squared norm. */
    void (*pack)(Rows rows, int count, int strips, ptrdiff_t first, int width, const Frame *frame, float *out,
                 float *norms, Prefetch *ahead);
    /* Turn one packed strip into int16, given its squared norms. `out` may be `strip`. */
    void (*quantize)(const float *strip, int width, const float *norms, float *out, float *units);
    /* scores = offsets - rows . targets. Sets panel->least. `steps` counts the strips' columns, or pairs of them. */
    void (*products)(const float *strips, ptrdiff_t strip_stride, int steps, const Slab *slab, Panel *panel,
                     float *scores, Prefetch *ahead);
    /* Turn the vertices' scores into those of the segments that end at them. Sets panel->least. */
    void (*segments)(const float *half_squares, int count, const Margin *margin, Panel *panel, float *scores);
    /* Set the winner of each of the first `rows` rows that has one candidate. List the other rows' candidates in this
     * slab by rising target, and return their number; such a row's winner is -1 unless it is a candidate too. */
    int (*select)(const float *scores, int count, ptrdiff_t first_target, int rows, const Margin *margin,
                  Panel *panel, Doubt *doubts);
    /* List each row's targets in this slab that may be among its `ranks` lowest, from lists[row * count] on, and how
     * many they are. `leaders` has a panel of scores for each rank, and carries them from one slab to the next. */
    void (*shortlist)(const float *scores, int count, ptrdiff_t first_target, int ranks, const Margin *margin,
                      const Panel *panel, float *leaders, int32_t *lists, int32_t *listed);
    /* In float64, the value of each of `count` rows and its target. For SEGMENT, the segment ends at the target, and
     * `back` gets the share of the way from there to the previous one. */
    void (*measure)(int kind, Rows rows, Rows targets, ptrdiff_t width, const int32_t *target, int count,
                    double *values, double *back, Prefetch *ahead);
    /* In float64, each row's least value and its target; the winner is -1 for a tie or a value that is not finite. */
    void (*measure_few)(int kind, Rows rows, int count, const Few *few, int32_t *winner, double *values,
                        Prefetch ahead);
    /* In float32, the squared distances from one row to `count` consecutive targets of that type. */
    void (*rough_distances)(const float *row, Rows targets, ptrdiff_t width, int count, float *values);
    /* The index and value of rows [first, end). The index is -1 if rounding could change it or spoil the value, or
     * the value is not finite. `scores` has `padded` entries, and is left with the last row's. */
    void (*search_sparse)(int kind, const Sparse *X, const Transposed *targets, ptrdiff_t first, ptrdiff_t end,
                          double *scores, ptrdiff_t *index, double *values);
} NearestTiles;

extern const NearestTiles nearest_baseline, nearest_avx2, nearest_avx512;

static inline const NearestTiles *nearest_tiles(void) { return ISA_CHOOSE(nearest); }

#endif
