/* CSR rows against transposed targets, in float64, with the targets across the lanes. */

HELPER const char *column_of(const Sparse *X, const Transposed *t, int single, ptrdiff_t i) {
    return t->columns + t->slots[sparse_index(X->indices, X->narrow, i)] * t->padded * (single ? 4 : 8);
}

/* Scores of `size` vectors of targets from `first`, for the entries [start, end). Returns the row's squared norm. */
HELPER double sparse_group(const Sparse *X, const Transposed *t, int single, ptrdiff_t start, ptrdiff_t end,
                           ptrdiff_t first, int size, double *scores, doubles *least) {
    doubles sums[8];
    double square = 0;
    UNROLL for (int j = 0; j < size; j++) sums[j] = (doubles){0};
    for (ptrdiff_t i = start; i < end; i++) {
        double x = sparse_value(X, i);
        const char *column = column_of(X, t, single, i);
        UNROLL for (int j = 0; j < size; j++) sums[j] += x * values_at(column, single, first + j * HALF, HALF);
        square += x * x;
    }
    UNROLL for (int j = 0; j < size; j++) {
        doubles score = *(const doubles *)(t->offsets + first + j * HALF) + t->factor * sums[j];
        *(doubles *)(scores + first + j * HALF) = score;
        *least = (doubles)choose((ints)(score < *least), (ints)score, (ints)*least);
    }
    return square;
}

HELPER void sparse_rows(int kind, Sparse X, Transposed t, int single, ptrdiff_t first_row, ptrdiff_t end_row,
                        double *scores, ptrdiff_t *index, double *values) {
    for (ptrdiff_t row = first_row; row < end_row; row++) {
        ptrdiff_t start = sparse_index(X.starts, X.narrow, row), end = sparse_index(X.starts, X.narrow, row + 1), j = 0;
        doubles least = __builtin_inf() + (doubles){0};
        double square = 0;
        for (; j + 8 * HALF <= t.padded; j += 8 * HALF) square = sparse_group(&X, &t, single, start, end, j, 8, scores, &least);
        UNROLL for (int size = 1; size < 8; size++)
            if (t.padded - j == size * HALF) square = sparse_group(&X, &t, single, start, end, j, size, scores, &least);

        double best = least[0];
        UNROLL for (int lane = 1; lane < HALF; lane++) best = least[lane] < best ? least[lane] : best;
        double limit = best + 2 * t.tie * (kind == DOT ? __builtin_sqrt(square * t.largest_square) : square + t.largest_square);
        register_bits count = {0}, where = {0};
        for (j = 0; j < t.padded; j += HALF) {
            register_bits near = (register_bits)(*(doubles *)(scores + j) <= limit);
            count -= near, where += near & j;
        }
        ptrdiff_t candidates = 0, winner = 0;
        UNROLL for (int lane = 0; lane < HALF; lane++) candidates += count[lane], winner += where[lane] + lane * count[lane];
        values[row] = kind == DOT ? best : square + best;
        int sure = candidates == 1 && limit < __builtin_inf();
        index[row] = sure && (kind == DOT || values[row] > SPARSE_ACCURACY * (square + t.offsets[winner])) ? winner : -1;
    }
}

TILE void search_sparse(int kind, const Sparse *X, const Transposed *t, ptrdiff_t first_row, ptrdiff_t end_row,
                        double *scores, ptrdiff_t *index, double *values) {
    if (t->single) sparse_rows(kind, *X, *t, 1, first_row, end_row, scores, index, values);
    else sparse_rows(kind, *X, *t, 0, first_row, end_row, scores, index, values);
}
