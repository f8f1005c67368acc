/* With few targets and long rows, measuring every target in one pass costs less than transposing for the screen. */

/* `kind`, `single` and `k` are constants. sums[k] is the row's squared norm, for DOT. */
HELPER void add_few_terms(int kind, const char *row, int single, const double *targets, int k, ptrdiff_t stride,
                          ptrdiff_t column, int count, doubles *sums) {
    doubles x = values_at(row, single, column, count);
    UNROLL for (int j = 0; j < k; j++) {
        doubles target = values_at((const char *)(targets + j * stride), 0, column, count);
        sums[j] += kind == DOT ? x * target : (x - target) * (x - target);
    }
    if (kind == DOT && k > 1) sums[k] += x * x;
}

HELPER void few_rows(int kind, int single, int k, Rows rows, int count, const Few *few, int32_t *winner, double *values,
                     Prefetch ahead) {
    const int chains = k <= 2 ? 4 : 2;
    const ptrdiff_t width = few->width, stride = few->stride;
    const double *targets = few->targets;
    for (int i = 0; i < count; i++) {
        const char *row = rows.data + i * rows.stride;
        doubles sums[4][MAX_FEW + 1];
        UNROLL for (int c = 0; c < chains; c++)
            UNROLL for (int j = 0; j <= k; j++) sums[c][j] = (doubles){0};
        ptrdiff_t column = 0;
        for (; column + chains * HALF <= width; column += chains * HALF)
            UNROLL for (int c = 0; c < chains; c++) {
                add_few_terms(kind, row, single, targets, k, stride, column + c * HALF, HALF, sums[c]);
                prefetch_step(&ahead);
            }
        UNROLL for (int c = 1; c < chains; c++)
            UNROLL for (int j = 0; j <= k; j++) sums[0][j] += sums[c][j];
        for (; column + HALF <= width; column += HALF, prefetch_step(&ahead))
            add_few_terms(kind, row, single, targets, k, stride, column, HALF, sums[0]);
        if (column < width)
            add_few_terms(kind, row, single, targets, k, stride, column, (width - column) & (HALF - 1), sums[0]);

        double value[MAX_FEW], best = value[0] = sum_lanes(sums[0][0]), total = best;
        UNROLL for (int j = 1; j < k; j++) {
            total += value[j] = sum_lanes(sums[0][j]);
            best = value[j] < best ? value[j] : best;
        }
        double size = kind == DOT ? __builtin_sqrt(sum_lanes(sums[0][k])) * few->largest_norm : best;
        double limit = best + few->tie * size + 0 * total; /* NaN if any value is not finite */
        int tally = 0;
        UNROLL for (int j = 0; j < k; j++) tally += (value[j] <= limit) * (MAX_FEW + j);
        winner[i] = tally < 2 * MAX_FEW && tally ? tally - MAX_FEW : -1, values[i] = best;
    }
}

HELPER void few_rows_by_count(int kind, int single, Rows rows, int count, const Few *few, int32_t *winner,
                              double *values, Prefetch ahead) {
    UNROLL for (int k = 1; k <= MAX_FEW; k++)
        if (few->count == k) few_rows(kind, single, k, rows, count, few, winner, values, ahead);
}

TILE void measure_few(int kind, Rows rows, int count, const Few *few, int32_t *winner, double *values, Prefetch ahead) {
    if (kind == DOT && rows.single) few_rows_by_count(DOT, 1, rows, count, few, winner, values, ahead);
    else if (kind == DOT) few_rows_by_count(DOT, 0, rows, count, few, winner, values, ahead);
    else if (rows.single) few_rows_by_count(DISTANCE, 1, rows, count, few, winner, values, ahead);
    else few_rows_by_count(DISTANCE, 0, rows, count, few, winner, values, ahead);
}

/* With few rows, the screen is their distances in float32, which need no packing and are good at any offset. */
HELPER void rough_group(const float *row, Rows targets, ptrdiff_t width, int count, float *values) {
    floats sums[4] = {{0}};
    ptrdiff_t column = 0;
    for (; column + LANES <= width; column += LANES)
        UNROLL for (int j = 0; j < count; j++) {
            const float *target = (const float *)(targets.data + j * targets.stride);
            floats step = *(const floats *)(row + column) - *(const floats *)(target + column);
            sums[j] += step * step;
        }
    int left = (width - column) & (LANES - 1);
    UNROLL for (int j = 0; j < count; j++) {
        if (left) {
            const float *target = (const float *)(targets.data + j * targets.stride);
            floats step = first_floats(row + column, left) - first_floats(target + column, left);
            sums[j] += step * step;
        }
        values[j] = sum_floats(sums[j]);
    }
}

TILE void rough_distances(const float *row, Rows targets, ptrdiff_t width, int count, float *values) {
    int j = 0;
    for (; j + 4 <= count; j += 4, targets.data += 4 * targets.stride) rough_group(row, targets, width, 4, values + j);
    for (; j < count; j++, targets.data += targets.stride) rough_group(row, targets, width, 1, values + j);
}
