/* Packing: centre, scale, convert and transpose rows into strips. */

/* Shuffles that exchange lanes whose numbers differ in bit `a`, between a pair of vectors. */
#define KEEP_LOW(lane, a) ((lane) & (a) ? LANES + (lane) - (a) : (lane))
#define KEEP_HIGH(lane, a) ((lane) & (a) ? LANES + (lane) : (lane) + (a))
/* Shuffles within each group of four lanes, of the kind that every instruction set has. */
#define ZIP(lane, a) (((lane) & ~3) + ((lane) & 1) * LANES + ((lane) & 2) / 2 + (a))
#define JOIN(lane, a) (((lane) & ~3) + ((lane) & 2) / 2 * LANES + ((lane) & 1) + (a))

#define EXCHANGE(v, bit)                                           \
    UNROLL for (int i = 0; i < LANES; i++) if (!(i & bit)) {       \
        floats low = SHUFFLE(v[i], v[i + bit], KEEP_LOW, bit);     \
        v[i + bit] = SHUFFLE(v[i], v[i + bit], KEEP_HIGH, bit);    \
        v[i] = low;                                                \
    }

HELPER void exchange_quads(floats v[LANES]) {
#if LANES >= 16
    EXCHANGE(v, 8)
#endif
#if LANES >= 8
    EXCHANGE(v, 4)
#endif
}

/* Groups of four lanes move first, so that the compiler drops most of the work when only v[0..3] are used. */
HELPER void transpose(floats v[LANES]) {
    exchange_quads(v);
    UNROLL for (int i = 0; i < LANES; i += 4) {
        floats a = SHUFFLE(v[i], v[i + 1], ZIP, 0), b = SHUFFLE(v[i + 2], v[i + 3], ZIP, 0);
        floats c = SHUFFLE(v[i], v[i + 1], ZIP, 2), d = SHUFFLE(v[i + 2], v[i + 3], ZIP, 2);
        v[i] = SHUFFLE(a, b, JOIN, 0), v[i + 1] = SHUFFLE(a, b, JOIN, 2);
        v[i + 2] = SHUFFLE(c, d, JOIN, 0), v[i + 3] = SHUFFLE(c, d, JOIN, 2);
    }
}

/* The same for doubles, held in v[0], v[2], ... */
HELPER void transpose_pairs(floats v[LANES]) {
    exchange_quads(v);
    EXCHANGE(v, 2)
}

/* `count` columns of one row, in the frame. `room`, a constant, is the most that `count` can be. */
HELPER floats framed(const char *row, int single, ptrdiff_t column, int count, int room, Frame frame) {
    if (single) {
        const float *x = (const float *)row + column;
        floats values = count == LANES ? *(const floats *)x : first_floats(x, count);
        return values * (float)frame.scale - *(const floats *)(frame.single_shift + column);
    }
    const double *x = (const double *)row + column;
    const doubles *shift = (const doubles *)(frame.shift + column);
    doubles low = count == LANES ? *(const doubles *)x : first_doubles(x, count < HALF ? count : HALF);
    low = low * frame.scale - shift[0];
    if (room <= HALF) return narrow(low, (doubles){0});
    int rest = count > HALF ? count - HALF : 0;
    doubles high = count == LANES ? *(const doubles *)(x + HALF) : first_doubles(x + HALF, rest);
    return narrow(low, high * frame.scale - shift[1]);
}

/* Where the next panel is not being fetched, fetch a little further along this row. */
HELPER void prefetch_along(const char *place, int single) {
    __builtin_prefetch(place + (single ? 512 : 1024));
    if (!single && LANES == 16) __builtin_prefetch(place + 1024 + 64);
}

/* Pack `count` columns of a strip, write `room` of them, and return the sum of their squares. */
HELPER floats pack_square(const char *const row[LANES], int single, ptrdiff_t column, int count, int room, Frame frame,
                          Prefetch *ahead, floats *out) {
    floats v[LANES], even = {0}, odd = {0};
    UNROLL for (int i = 0; i < LANES; i++) {
        v[i] = framed(row[i], single, column, count, room, frame);
        if (count == LANES && ahead->pace) prefetch_step(ahead);
        else if (count == LANES) prefetch_along(row[i] + column * (single ? 4 : 8), single);
    }
    transpose(v);
    UNROLL for (int i = 0; i < room; i += 2) {
        out[i] = v[i], out[i + 1] = v[i + 1];
        even += v[i] * v[i], odd += v[i + 1] * v[i + 1];
    }
    return even + odd;
}

HELPER floats pack_strip(const char *const row[LANES], int single, ptrdiff_t first, int width, Frame frame,
                         Prefetch *ahead, floats *out) {
    floats norms = {0};
    int done = 0;
    for (; done + LANES <= width; done += LANES)
        norms += pack_square(row, single, first + done, LANES, LANES, frame, ahead, out + done);
    int left = (width - done) & (LANES - 1);
    if (LANES > 12 && left > 12) norms += pack_square(row, single, first + done, left, 16, frame, ahead, out + done);
    else if (LANES > 8 && left > 8) norms += pack_square(row, single, first + done, left, 12, frame, ahead, out + done);
    else if (LANES > 4 && left > 4) norms += pack_square(row, single, first + done, left, 8, frame, ahead, out + done);
    else if (left) norms += pack_square(row, single, first + done, left, 4, frame, ahead, out + done);
    return norms;
}

TILE void pack(Rows rows, int count, int strips, ptrdiff_t first, int width, const Frame *frame, float *out,
               float *norms, Prefetch *prefetch) {
    Prefetch ahead = *prefetch;
    for (int s = 0; s < strips; s++, count -= LANES) {
        const char *row[LANES];
        ptrdiff_t top = s * LANES;
        if (count >= LANES) {
            UNROLL for (int i = 0; i < LANES; i++) row[i] = rows.data + (top + i) * rows.stride;
        } else {
            for (int i = 0; i < LANES; i++) row[i] = rows.data + (top + (i < count ? i : count - 1)) * rows.stride;
        }
        floats *strip = (floats *)out + s * ((width + 3) & ~3);
        ((floats *)norms)[s] += rows.single ? pack_strip(row, 1, first, width, *frame, &ahead, strip)
                                            : pack_strip(row, 0, first, width, *frame, &ahead, strip);
    }
    *prefetch = ahead;
}

TILE void quantize(const float *strip, int width, const float *norms, float *out, float *units) {
    const float ROUNDER = 12582912.f; /* adding 1.5 * 2^23 leaves the nearest integer in the low bits */
    const floats *in = (const floats *)strip;
    floats norm = root(*(const floats *)norms + 1e-30f), scale = (float)QUANTUM_NORM / norm;
    *(floats *)units = norm * (1.f / QUANTUM_NORM);
    for (int i = 0; 2 * i < width; i++) {
        words even = (words)(in[2 * i] * scale + ROUNDER), odd = (words)(in[2 * i + 1] * scale + ROUNDER);
        ((words *)out)[i] = (even & 0xffff) | odd << 16;
    }
}

/* A square of values whose columns are contiguous, written with its rows contiguous. */
HELPER void restage_square(const char *source, ptrdiff_t column_stride, int single, char *out, ptrdiff_t out_stride) {
    floats v[LANES] = {{0}};
    UNROLL for (int i = 0; i < LANES; i++)
        if (single || i % 2 == 0) {
            const char *column = source + (single ? i : i / 2) * column_stride;
            v[i] = *(const floats *)column;
            __builtin_prefetch(column + STRIPS * LANES * (single ? 4 : 8), 0, 2);
        }
    if (single) transpose(v);
    else transpose_pairs(v);
    UNROLL for (int i = 0; i < LANES; i++)
        if (single || i % 2 == 0) *(floats *)(out + (single ? i : i / 2) * out_stride) = v[i];
}

HELPER void restage_as(Rows rows, int single, ptrdiff_t column_stride, int count, ptrdiff_t width, char *out,
                       ptrdiff_t out_stride) {
    const int size = single ? 4 : 8, side = single ? LANES : HALF;
    if (rows.stride == size && count >= side && width >= side) {
        for (ptrdiff_t a = 0; a < width; a += side) /* the last squares overlap their neighbours */
            for (int i = 0; i < count; i += side) {
                ptrdiff_t left = a + side > width ? width - side : a, top = i + side > count ? count - side : i;
                restage_square(rows.data + top * size + left * column_stride, column_stride, single,
                               out + top * out_stride + left * size, out_stride);
            }
        return;
    }
    for (ptrdiff_t a = 0; a < width; a++)
        for (int i = 0; i < count; i++)
            memcpy(out + i * out_stride + a * size, rows.data + i * rows.stride + a * column_stride, size);
}

TILE void restage(Rows rows, ptrdiff_t column_stride, int count, ptrdiff_t width, char *out, ptrdiff_t out_stride) {
    if (rows.single) restage_as(rows, 1, column_stride, count, width, out, out_stride);
    else restage_as(rows, 0, column_stride, count, width, out, out_stride);
}
