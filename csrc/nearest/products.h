/* The register tile: STRIPS vectors of rows against up to GROUP broadcast targets. */

#if LANES == 16
#define GROUP 8
#else
#define GROUP 4
#endif

/* Targets [first, first + size) of the slab. `integer` and `size` are constants. */
HELPER void group_products(const floats *rows, ptrdiff_t stride, int steps, const Slab *slab, int first, int size,
                           int integer, const floats *units, floats least[STRIPS], floats *scores) {
    const float *targets = slab->strips + first / LANES * slab->strip_stride + first % LANES;
    floats sums[GROUP][STRIPS];
    ints whole_sums[GROUP][STRIPS];
    UNROLL for (int j = 0; j < size; j++)
        UNROLL for (int s = 0; s < STRIPS; s++) sums[j][s] = (floats){0}, whole_sums[j][s] = (ints){0};
    int step = 0;
    do {
        floats x[STRIPS];
        UNROLL for (int s = 0; s < STRIPS; s++) x[s] = rows[s * stride + step];
        UNROLL for (int j = 0; j < size; j++) {
            floats target = splat(targets[j]);
            UNROLL for (int s = 0; s < STRIPS; s++) {
                if (integer) whole_sums[j][s] = add_pair_products(whole_sums[j][s], (ints)x[s], (ints)target);
                else sums[j][s] += x[s] * target;
            }
        }
        targets += LANES;
    } while (++step < steps);

    const float *offsets = slab->offsets, *target_units = slab->units;
    scores += first * STRIPS;
    UNROLL for (int j = 0; j < size; j++)
        UNROLL for (int s = 0; s < STRIPS; s++) {
            floats score = offsets ? splat(offsets[first + j]) : scores[j * STRIPS + s];
            if (integer) score -= __builtin_convertvector(whole_sums[j][s], floats) * (units[s] * target_units[first + j]);
            else score -= sums[j][s];
            scores[j * STRIPS + s] = score;
            least[s] = lesser(least[s], score);
        }
}

HELPER void slab_products(const floats *rows, ptrdiff_t stride, int steps, Slab slab, int integer, Panel *panel,
                          floats *scores) {
    const floats *units = (const floats *)panel->units;
    floats least[STRIPS];
    UNROLL for (int s = 0; s < STRIPS; s++) least[s] = splat(__builtin_inff());
    int j = 0;
    for (; j + GROUP <= slab.count; j += GROUP) group_products(rows, stride, steps, &slab, j, GROUP, integer, units, least, scores);
    if (GROUP > 4 && slab.count - j >= 4) group_products(rows, stride, steps, &slab, j, 4, integer, units, least, scores), j += 4;
    if (slab.count - j == 3) group_products(rows, stride, steps, &slab, j, 3, integer, units, least, scores);
    if (slab.count - j == 2) group_products(rows, stride, steps, &slab, j, 2, integer, units, least, scores);
    if (slab.count - j == 1) group_products(rows, stride, steps, &slab, j, 1, integer, units, least, scores);
    UNROLL for (int s = 0; s < STRIPS; s++) ((floats *)panel->least)[s] = least[s];
}

TILE void products(const float *strips, ptrdiff_t strip_stride, int steps, const Slab *slab, Panel *panel,
                   float *scores) {
    const floats *rows = (const floats *)strips;
    if (slab->units) slab_products(rows, strip_stride / LANES, steps, *slab, 1, panel, (floats *)scores);
    else slab_products(rows, strip_stride / LANES, steps, *slab, 0, panel, (floats *)scores);
}

/* `size` vectors of one sparse row's products. */
HELPER void sparse_group(const double *values, const ptrdiff_t *indices, ptrdiff_t count, const double *columns,
                         ptrdiff_t padded, int size, doubles *out) {
    doubles sums[8];
    UNROLL for (int j = 0; j < size; j++) sums[j] = (doubles){0};
    for (ptrdiff_t i = 0; i < count; i++) {
        const doubles *column = (const doubles *)(columns + indices[i] * padded);
        UNROLL for (int j = 0; j < size; j++) sums[j] += values[i] * column[j];
    }
    UNROLL for (int j = 0; j < size; j++) out[j] = sums[j];
}

TILE void sparse_products(const double *values, const ptrdiff_t *indices, ptrdiff_t count, const double *columns,
                          ptrdiff_t padded, double *out) {
    ptrdiff_t j = 0;
    UNROLL for (int size = 8; size; size /= 2)
        for (; j + size * HALF <= padded; j += size * HALF)
            sparse_group(values, indices, count, columns + j, padded, size, (doubles *)(out + j));
}
