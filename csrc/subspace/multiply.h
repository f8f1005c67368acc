/* The product of subspace.h, included once for each of REAL = float and double. REALS is its vector type. Nothing is
 * packed, since each entry of A is used too few times to repay that. */

/* ROWS rows of C from `row` on, and `vectors` of their vectors from `column` on. Rows past the end repeat the last. */
HELPER void NAMED(block)(const Product *p, ptrdiff_t row, ptrdiff_t column, int vectors) {
    const REAL *a = p->a, *b = (const REAL *)p->b + column;
    const ptrdiff_t a_across = p->a_across, b_down = p->b_down;
    ptrdiff_t offset[ROWS];
    REALS sum[ROWS][2];
    UNROLL for (int r = 0; r < ROWS; r++) {
        offset[r] = (row + r < p->height ? row + r : p->height - 1) * p->a_down;
        sum[r][0] = sum[r][1] = (REALS){0};
    }
    for (ptrdiff_t d = p->depth; d; d--, a += a_across, b += b_down) {
        REALS first = ((const REALS *)b)[0], last = ((const REALS *)b)[vectors - 1];
        UNROLL for (int r = 0; r < ROWS; r++) {
            sum[r][0] += a[offset[r]] * first;
            if (vectors == 2) sum[r][1] += a[offset[r]] * last;
        }
    }
    UNROLL for (int r = 0; r < ROWS; r++) {
        if (row + r >= p->height) break;
        REALS *c = (REALS *)((REAL *)p->c + (row + r) * p->c_down + column);
        UNROLL for (int v = 0; v < vectors; v++) {
            if (p->adds) sum[r][v] += c[v];
            c[v] = sum[r][v];
        }
    }
}

TILE void NAMED(multiply)(const Product *product) {
    const Product p = *product;
    const ptrdiff_t lanes = sizeof(REALS) / sizeof(REAL);
    for (ptrdiff_t column = 0; column < p.width; column += 2 * lanes)
        for (ptrdiff_t row = 0; row < p.height; row += ROWS)
            if (p.width - column > lanes)
                NAMED(block)(&p, row, column, 2);
            else
                NAMED(block)(&p, row, column, 1);
}

#undef REAL
#undef REALS
#undef NAMED
