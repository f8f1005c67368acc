/* The register tile: STRIPS vectors of rows against up to GROUP broadcast targets. */

#if LANES == 16
#define GROUP 8
#else
#define GROUP 4
#endif

typedef struct {
    const floats *rows, *units;
    ptrdiff_t stride;
    int steps;
    Slab slab;
    floats *scores, least[STRIPS];
    Prefetch ahead;
} Product;

/* Targets [first, first + size) of the slab. `size` and `integer` are constants. */
HELPER void group_products(Product *p, int first, int size, int integer) {
    const float *targets = p->slab.strips + first / LANES * p->slab.strip_stride + first % LANES;
    floats sums[GROUP][STRIPS];
    ints whole_sums[GROUP][STRIPS];
    UNROLL for (int j = 0; j < size; j++)
        UNROLL for (int s = 0; s < STRIPS; s++) sums[j][s] = (floats){0}, whole_sums[j][s] = (ints){0};
    int step = 0;
    do {
        floats x[STRIPS];
        UNROLL for (int s = 0; s < STRIPS; s++) x[s] = p->rows[s * p->stride + step];
        UNROLL for (int j = 0; j < size; j++) {
            floats target = splat(targets[j]);
            UNROLL for (int s = 0; s < STRIPS; s++) {
                if (integer) whole_sums[j][s] = add_pair_products(whole_sums[j][s], (ints)x[s], (ints)target);
                else sums[j][s] += x[s] * target;
            }
        }
        targets += LANES;
        prefetch_step(&p->ahead);
    } while (++step < p->steps);

    floats *scores = p->scores + first * STRIPS;
    UNROLL for (int j = 0; j < size; j++)
        UNROLL for (int s = 0; s < STRIPS; s++) {
            floats score = p->slab.offsets ? splat(p->slab.offsets[first + j]) : scores[j * STRIPS + s];
            floats whole = __builtin_convertvector(whole_sums[j][s], floats);
            if (integer) score -= whole * p->units[s] * p->slab.units[first + j];
            else score -= sums[j][s];
            scores[j * STRIPS + s] = score;
            p->least[s] = lesser(p->least[s], score);
        }
}

HELPER void slab_products(Product *p, int integer) {
    int j = 0, count = p->slab.count;
    for (; j + GROUP <= count; j += GROUP) group_products(p, j, GROUP, integer);
    if (GROUP > 4 && count - j >= 4) group_products(p, j, 4, integer), j += 4;
    UNROLL for (int size = 1; size < 4; size++)
        if (count - j == size) group_products(p, j, size, integer);
}

TILE void products(const float *strips, ptrdiff_t strip_stride, int steps, const Slab *slab, Panel *panel,
                   float *scores, Prefetch *ahead) {
    Product p = {(const floats *)strips, (const floats *)panel->units, strip_stride / LANES, steps, *slab,
                 (floats *)scores, {{0}}, *ahead};
    UNROLL for (int s = 0; s < STRIPS; s++) p.least[s] = splat(__builtin_inff());
    if (slab->units) slab_products(&p, 1);
    else slab_products(&p, 0);
    UNROLL for (int s = 0; s < STRIPS; s++) ((floats *)panel->least)[s] = p.least[s];
    *ahead = p.ahead;
}
