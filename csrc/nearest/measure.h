/* Values in float64, from the input itself. A value depends only on its own row and target. */

typedef struct {
    const char *x, *target, *previous;
    int single_x, single_target;
    double back;
    Prefetch *ahead;
} Pair;

enum { ALONG = SEGMENT + 1 }; /* (x - target) . edge, and edge . edge in `other` */

HELPER doubles values_at(const char *row, int single, ptrdiff_t column, int count) {
    const float *f = (const float *)row + column;
    const double *d = (const double *)row + column;
    if (single) return widen(count == HALF ? *(const half_floats *)f : low_half(first_floats(f, count)));
    return count == HALF ? *(const doubles *)d : first_doubles(d, count);
}

HELPER void add_terms(int kind, Pair p, ptrdiff_t column, int count, doubles *sum, doubles *other) {
    doubles x = values_at(p.x, p.single_x, column, count), target = values_at(p.target, p.single_target, column, count);
    doubles residual = x - target;
    doubles edge = {0};
    if (kind >= SEGMENT) edge = values_at(p.previous, p.single_target, column, count) - target;
    if (kind == SEGMENT) residual -= p.back * edge;
    *sum += kind == DOT ? x * target : kind == ALONG ? residual * edge : residual * residual;
    if (kind == ALONG) *other += edge * edge;
}

HELPER double sum_terms(int kind, Pair p, ptrdiff_t width, double *other) {
    doubles sums[4] = {{0}}, others[4] = {{0}};
    ptrdiff_t column = 0;
    if (width >= 4 * HALF) {
        for (; column + 4 * HALF <= width; column += 4 * HALF)
            UNROLL for (int i = 0; i < 4; i++) {
                add_terms(kind, p, column + i * HALF, HALF, sums + i, others + i);
                if (i % 2 && kind != ALONG) prefetch_step(p.ahead);
            }
        sums[0] = (sums[0] + sums[1]) + (sums[2] + sums[3]);
        others[0] = (others[0] + others[1]) + (others[2] + others[3]);
    }
    for (; column + HALF <= width; column += HALF) add_terms(kind, p, column, HALF, sums, others);
    if (column < width) add_terms(kind, p, column, (width - column) & (HALF - 1), sums, others);
    if (kind == ALONG) *other = sum_lanes(others[0]);
    return sum_lanes(sums[0]);
}

HELPER double value_at(const char *row, int single, int column) {
    return single ? ((const float *)row)[column] : ((const double *)row)[column];
}

/* For a constant, small width, scalars beat a masked vector and its sum. */
HELPER double sum_few_terms(int kind, Pair p, int width) {
    double sum = 0;
    UNROLL for (int i = 0; i < width; i++) {
        double x = value_at(p.x, p.single_x, i), target = value_at(p.target, p.single_target, i);
        sum += kind == DOT ? x * target : (x - target) * (x - target);
    }
    return sum;
}

HELPER double measure_segment(Pair p, ptrdiff_t width, double *back) {
    double square, along = sum_terms(ALONG, p, width, &square);
    double share = along / (square + __DBL_MIN__);
    share = share > 0 ? share : 0;
    p.back = *back = share < 1 ? share : 1;
    p.target = p.back == 1 ? p.previous : p.target; /* a vertex has the same value from both of its segments */
    return sum_terms(SEGMENT, p, width, NULL);
}

typedef struct {
    Rows rows, targets;
    ptrdiff_t width;
    const int32_t *target;
    int count;
    double *values, *back;
    Prefetch ahead;
} Measurement;

/* `kind` and `few`, which is the width or zero, are constants. */
HELPER void measure_rows(Measurement *m, int kind, int few) {
    for (int i = 0; i < m->count; i++) {
        const char *end = m->targets.data + m->target[i] * m->targets.stride;
        Pair p = {m->rows.data + i * m->rows.stride, end, m->target[i] ? end - m->targets.stride : end,
                  m->rows.single, m->targets.single, 0, &m->ahead};
        m->values[i] = kind == SEGMENT ? measure_segment(p, m->width, m->back + i)
                       : few           ? sum_few_terms(kind, p, few)
                                       : sum_terms(kind, p, m->width, NULL);
    }
}

HELPER void measure_by_width(Measurement *m, int kind) {
    UNROLL for (int few = 1; few <= 4; few++)
        if (m->width == few) measure_rows(m, kind, few);
    if (m->width > 4) measure_rows(m, kind, 0);
}

/* Each combination of types gets its own code. */
HELPER void measure_by_kind(Measurement *m, int kind, int single_rows, int single_targets) {
    m->rows.single = single_rows, m->targets.single = single_targets;
    if (kind == DISTANCE) measure_by_width(m, DISTANCE);
    else if (kind == DOT) measure_by_width(m, DOT);
    else measure_rows(m, SEGMENT, 0);
}

TILE void measure(int kind, Rows rows, Rows targets, ptrdiff_t width, const int32_t *target, int count,
                  double *values, double *back, Prefetch *ahead) {
    Measurement m = {rows, targets, width, target, count, values, back, {rows.data, 0}};
    if (ahead) m.ahead = *ahead;
    if (rows.single && targets.single) measure_by_kind(&m, kind, 1, 1);
    else if (rows.single) measure_by_kind(&m, kind, 1, 0);
    else if (targets.single) measure_by_kind(&m, kind, 0, 1);
    else measure_by_kind(&m, kind, 0, 0);
}
