# Pack the targets once, and bound the screen's rounding error.
#
# With x and c in the frame, a score is |c|^2 / 2 - x.c (or x.v for DOT), which orders the targets as the exact value
# does. In float32, with unit roundoff u and at most `depth` additions in a chain, its error is at most
# (depth + 8) u (|x||c| + |c|^2 / 2). As int16, a block of w columns also moves each vector by at most
# q = sqrt(w) / (2 QUANTUM_NORM) of its norm, which by Cauchy-Schwarz adds (2q + q^2) |x||c|. Two scores are compared,
# so the margin is twice that. `direct` adds the error of the float64 computation whose answer we promise.

cdef enum:
    FLOAT_BLOCK = 128       # columns; keeps a panel in the first-level cache
    NARROW_SLAB = 128       # targets; keeps the scores there too, when there are few columns
    SHIFT_PADDING = 16
    FEW_ROWS = 4            # up to here, packing the targets costs more than measuring them all
    MOST_SCREENED_RANKS = 512  # the screen's cost grows with the square of the ranks


cdef struct Screen:
    int kind
    Rows targets
    Py_ssize_t k, m
    Py_ssize_t ranks        # how many targets each row gets
    bint ranked             # whether heaps collect them, which also serves a single one for few rows
    bint usable, integer    # without a usable screen, every target is measured
    bint few                # and then all of them at once, if they are few
    double tie              # the order of a sum can change it by this share of its terms' size
    int block, slab
    Py_ssize_t blocks, padded_k
    double largest_norm     # for DOT
    Frame frame
    Margin margin, integer_margin
    Py_ssize_t copy_width   # of an aligned float64 copy of the targets, where many rows repay one; else 0
    double *copy
    float *strips           # [block][strip][column][lane]
    float *integer_strips   # the same, with half as many columns
    float *units            # [block][target]
    float *offsets
    float *half_squares     # of the segments' lengths; minus infinity for a jump, which the tile then never picks
    double *arc             # each vertex's position


cdef inline Py_ssize_t round_up(Py_ssize_t value, Py_ssize_t step) noexcept nogil:
    return (value + step - 1) // step * step


cdef inline void *carve(char **cursor, Py_ssize_t size) noexcept nogil:
    """The next `size` bytes, on a cache line. Carving from NULL measures an arena, less one line."""
    cdef size_t start = (<size_t>cursor[0] + 63) & ~<size_t>63
    cursor[0] = <char *>(start + size)
    return <void *>start


cdef inline double measure_pair(int kind, Rows row, Rows targets, int32_t target, Py_ssize_t m) noexcept nogil:
    cdef double value, back
    tiles.measure(kind, row, targets, m, &target, 1, &value, &back, NULL)
    return value


cdef void plan_screen(Screen *screen, Py_ssize_t n) noexcept nogil:
    """Choose the precision and the blocking for n rows."""
    cdef Py_ssize_t k = screen.k, m = screen.m
    screen.few = screen.kind != SEGMENT and k <= MAX_FEW and m >= 12 * k and screen.ranks == 1
    screen.ranked = screen.ranks > 1 or screen.kind == DISTANCE and n <= FEW_ROWS and not screen.few
    screen.usable = n > FEW_ROWS and screen.ranks <= min(k // 2, <Py_ssize_t>MOST_SCREENED_RANKS) and not screen.few
    screen.tie = 2 * DBL_EPSILON * (m + 4)
    screen.integer = tiles.integer_products and screen.kind != SEGMENT and m >= 10 and k >= 16 and n >= 64
    screen.blocks = 1 + (m - 1) // (MAX_BLOCK if screen.integer else FLOAT_BLOCK)
    screen.block = round_up(m, 4) if screen.blocks == 1 else round_up(1 + (m - 1) // screen.blocks, MAX_LANES)
    screen.blocks = 1 + (m - 1) // screen.block
    screen.slab = min(k, <Py_ssize_t>(NARROW_SLAB if m < 16 and not screen.ranked else MAX_SLAB))
    screen.padded_k = round_up(k, tiles.lanes) if screen.usable else 0
    screen.copy_width = 0 if not (screen.few or n > max(1000, 32 * k)) else m if m <= 4 else round_up(m, 8)


cdef size_t lay_out_screen(Screen *screen, char *arena) noexcept nogil:
    cdef char *cursor = arena
    cdef Py_ssize_t packed = screen.blocks * screen.padded_k * screen.block * sizeof(float)
    screen.frame.shift = <double *>carve(&cursor, (screen.m + SHIFT_PADDING) * sizeof(double))
    screen.frame.single_shift = <float *>carve(&cursor, (screen.m + SHIFT_PADDING) * sizeof(float))
    screen.copy = <double *>carve(&cursor, screen.k * screen.copy_width * sizeof(double))
    screen.strips = <float *>carve(&cursor, packed)
    screen.integer_strips = <float *>carve(&cursor, screen.integer * packed // 2)
    screen.units = <float *>carve(&cursor, screen.integer * screen.blocks * screen.padded_k * sizeof(float))
    screen.offsets = <float *>carve(&cursor, screen.padded_k * sizeof(float))
    screen.half_squares = <float *>carve(&cursor, (screen.kind == SEGMENT) * screen.k * sizeof(float))
    screen.arc = <double *>carve(&cursor, (screen.kind == SEGMENT) * screen.k * sizeof(double))
    return cursor - arena + 64


cdef void copy_targets(Screen *screen) noexcept nogil:
    cdef Py_ssize_t j, a
    for j in range(screen.k):
        for a in range(screen.m):
            screen.copy[j * screen.copy_width + a] = entry(screen.targets, j, a)
    screen.targets = Rows(<char *>screen.copy, screen.copy_width * sizeof(double), False)


cdef inline double median_of_three(double a, double b, double c) noexcept nogil:
    return max(min(a, b), min(max(a, b), c))


cdef void choose_frame(Screen *screen, bint single_rows) noexcept nogil:
    """Put the origin among the targets, where one outlier cannot drag it, and scale them to about 1."""
    cdef double *shift = <double *>screen.frame.shift
    cdef float *single_shift = <float *>screen.frame.single_shift
    cdef Rows targets = screen.targets
    cdef Py_ssize_t a, j, k = screen.k, m = screen.m, triples = 3 if k >= 36 else 1, third = k // 3
    cdef bint single = single_rows or targets.single
    cdef double spread = 0
    cdef int exponent, limit = 120 if single else 1000
    memset(shift, 0, (m + SHIFT_PADDING) * sizeof(double))
    if screen.kind != DOT:
        for j in range(triples):
            for a in range(m):
                shift[a] += median_of_three(entry(targets, j, a), entry(targets, j + third, a),
                                            entry(targets, k - 1 - j, a)) * (1.0 / triples)
    for a in range(min(m, 64)):
        spread += fabs(entry(targets, 0, a) - shift[a]) + fabs(entry(targets, k - 1, a) - shift[a])
    frexp(spread, &exponent)
    screen.frame.scale = ldexp(1, -max(-limit, min(exponent, limit)))
    for a in range(m + SHIFT_PADDING):
        single_shift[a] = <float>(shift[a] * screen.frame.scale)
        shift[a] = <double>single_shift[a] if single else shift[a] * screen.frame.scale


cdef void pack_targets(Screen *screen) noexcept nogil:
    """Leaves each target's squared norm in `offsets`."""
    cdef int lanes = tiles.lanes, width, lane
    cdef Py_ssize_t strip, first, block, place
    cdef float norms[MAX_LANES]
    cdef Frame frame = screen.frame
    cdef Prefetch ahead
    if screen.kind == DOT:
        frame.scale = -frame.scale
    memset(screen.offsets, 0, screen.padded_k * sizeof(float))
    for strip in range(screen.padded_k // lanes):
        first = strip * lanes
        ahead = Prefetch(rows_from(screen.targets, first + lanes).data, lanes * (4 if screen.targets.single else 8))
        for block in range(screen.blocks):
            width = min(screen.block, screen.m - block * screen.block)
            place = block * screen.padded_k + first
            memset(norms, 0, sizeof(norms))
            tiles.pack(rows_from(screen.targets, first), min(lanes, screen.k - first), 1, block * screen.block, width,
                       &frame, screen.strips + place * screen.block, norms, &ahead)
            if screen.integer:
                tiles.quantize(screen.strips + place * screen.block, width, norms,
                               screen.integer_strips + place * screen.block // 2, screen.units + place)
            for lane in range(lanes):
                screen.offsets[first + lane] += norms[lane]


cdef void find_largest_norm(Screen *screen) noexcept nogil:
    cdef Py_ssize_t j
    cdef double largest = 0
    for j in range(screen.k):
        largest = max(largest, measure_pair(DOT, rows_from(screen.targets, j), screen.targets, j, screen.m))
    screen.largest_norm = sqrt(largest)


cdef void set_margins(Screen *screen, double least_norm, double largest_norm) noexcept nogil:
    """At least as many targets as there are ranks have a norm of at most `least_norm`."""
    cdef double depth = screen.block + screen.blocks + 8
    cdef double rounding = 1.01 * FLT_EPSILON * depth / (1 - FLT_EPSILON * depth)
    cdef double quantum = 1.02 * sqrt(screen.block) / (2 * QUANTUM_NORM)
    screen.margin = Margin(rounding, rounding / 2, screen.tie, largest_norm, 0, largest_norm)
    if screen.kind == DISTANCE:  # a centre beyond 3 |x| + 2 |c| scores far above any centre c
        screen.margin.slope, screen.margin.base = 3, 2 * least_norm
    elif screen.kind == DOT:
        screen.margin.cross, screen.margin.square, screen.margin.direct = rounding + screen.tie, 0, 0
    else:  # the segment formula adds a few roundings of the scores, and of h <= 2 c^2
        screen.margin.cross += 16 * FLT_EPSILON
        screen.margin.square += 32 * FLT_EPSILON
    screen.integer_margin = screen.margin
    screen.integer_margin.cross += 4 * quantum
    if FLT_EPSILON * depth > 0.01:
        screen.usable = False


cdef void prepare_screen(Screen *screen, bint single_rows) noexcept nogil:
    cdef Py_ssize_t j, rank
    cdef float least = 0, least_of_group, largest = 0, total = 0
    choose_frame(screen, single_rows)
    pack_targets(screen)
    for rank in range(screen.ranks):
        least_of_group = INFINITY
        for j in range(rank * screen.k // screen.ranks, (rank + 1) * screen.k // screen.ranks):
            least_of_group = min(least_of_group, screen.offsets[j])
        least = max(least, least_of_group)
    for j in range(screen.k):
        largest = max(largest, screen.offsets[j])
        total += screen.offsets[j]
        screen.offsets[j] *= 0 if screen.kind == DOT else 0.5
    screen.usable = total < 1e30
    screen.largest_norm = 2 * sqrt(largest + 1e-30) / screen.frame.scale if screen.usable else INFINITY
    set_margins(screen, sqrt(least + 1e-30), sqrt(largest + 1e-30))


cdef void measure_segments(Screen *screen) noexcept nogil:
    cdef Py_ssize_t j
    cdef double square, length = 0
    for j in range(screen.k):
        square = measure_pair(DISTANCE, rows_from(screen.targets, j), screen.targets, max(j - 1, 0), screen.m)
        length += sqrt(square)
        screen.arc[j], screen.half_squares[j] = length, square * screen.frame.scale * screen.frame.scale / 2


cdef void mark_jumps(Screen *screen, const unsigned char *jumps) noexcept nogil:
    """Leave out the segments that end at these vertices, and count positions in vertices, not in length."""
    cdef Py_ssize_t j
    if not isfinite(screen.arc[screen.k - 1]):  # the search must still see that, to refuse it
        return
    for j in range(screen.k):
        screen.arc[j] = j
        if jumps[j]:
            screen.half_squares[j] = -INFINITY
