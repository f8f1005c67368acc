/* CSR rows against transposed targets, in float64, with the targets across the lanes.
 * Each dot product is summed in column order, so for DOT the scores are the textbook values themselves. */

HELPER const char *column_of(const Sparse *X, const Transposed *t, int single, ptrdiff_t i) {
    return t->columns + t->slots[sparse_index(X->indices, X->narrow, i)] * t->padded * (single ? 4 : 8);
}

typedef struct {
    ptrdiff_t start, end; /* of its entries */
    double square, *scores;
    doubles least;
} SparseRow;

/* Score `size` vectors of targets, from `first`. */
HELPER void sparse_group(const Sparse *X, const Transposed *t, int single, ptrdiff_t first, int size, SparseRow *row) {
    doubles sums[8];
    UNROLL for (int j = 0; j < size; j++) sums[j] = (doubles){0};
    row->square = 0;
    for (ptrdiff_t i = row->start; i < row->end; i++) {
        double x = sparse_value(X, i);
        const char *column = column_of(X, t, single, i);
        UNROLL for (int j = 0; j < size; j++) sums[j] += rounded(x * values_at(column, single, first + j * HALF, HALF));
        row->square += x * x;
    }
    UNROLL for (int j = 0; j < size; j++) {
        doubles score = *(const doubles *)(t->offsets + first + j * HALF) + t->factor * sums[j];
        *(doubles *)(row->scores + first + j * HALF) = score;
        row->least = (doubles)choose((ints)(score < row->least), (ints)score, (ints)row->least);
    }
}

/* How many scores are at most `limit`, and the first of them. */
HELPER ptrdiff_t count_within(const double *scores, ptrdiff_t padded, double limit, ptrdiff_t *first) {
    ptrdiff_t count = 0;
    for (ptrdiff_t j = padded - HALF; j >= 0; j -= HALF) {
        unsigned bits = lane_bits((ints)(*(const doubles *)(scores + j) <= limit)); /* two for each score */
        *first = bits ? j + __builtin_ctz(bits) / 2 : *first;
        count += __builtin_popcount(bits);
    }
    return count / 2;
}

HELPER void sparse_rows(int kind, Sparse X, Transposed t, int single, ptrdiff_t first, ptrdiff_t end, double *scores,
                        ptrdiff_t *index, double *values) {
    for (ptrdiff_t i = first; i < end; i++) {
        SparseRow row = {sparse_index(X.starts, X.narrow, i), sparse_index(X.starts, X.narrow, i + 1), 0, scores,
                         __builtin_inf() + (doubles){0}};
        ptrdiff_t j = 0, winner = 0;
        for (; j + 8 * HALF <= t.padded; j += 8 * HALF) sparse_group(&X, &t, single, j, 8, &row);
        UNROLL for (int size = 1; size < 8; size++)
            if (t.padded - j == size * HALF) sparse_group(&X, &t, single, j, size, &row);

        double best = row.least[0], size = row.square + t.largest_square;
        UNROLL for (int lane = 1; lane < HALF; lane++) best = row.least[lane] < best ? row.least[lane] : best;
        ptrdiff_t candidates = count_within(scores, t.padded, kind == DOT ? best : best + 2 * t.tie * size, &winner);
        values[i] = kind == DOT ? best : row.square + best;
        int sure = kind == DOT || (candidates == 1 && values[i] > SPARSE_ACCURACY * (row.square + t.offsets[winner]));
        index[i] = sure && size < __builtin_inf() ? winner : -1;
    }
}

TILE void search_sparse(int kind, const Sparse *X, const Transposed *t, ptrdiff_t first, ptrdiff_t end, double *scores,
                        ptrdiff_t *index, double *values) {
    if (t->single) sparse_rows(kind, *X, *t, 1, first, end, scores, index, values);
    else sparse_rows(kind, *X, *t, 0, first, end, scores, index, values);
}
