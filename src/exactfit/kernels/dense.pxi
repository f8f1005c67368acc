# The loops around the tiles: screen a panel of rows against each slab of targets, then settle doubts in float64.

cdef struct Workspace:
    Panel *panel
    float *strips
    float *scores
    Doubt *doubts
    float *leaders          # the next three serve only when ranking
    int32_t *shortlists
    double *measured
    char *staged            # a panel's rows, copied when their columns are not adjacent
    double values[MAX_PANEL]  # of the winners so far; NaN until measured
    Prefetch ahead
    bint integer
    double doubt_cost, integer_saving  # in cycles, to notice data on which int16 is too coarse


cdef struct Job:
    Rows rows
    Py_ssize_t n, column_stride
    Py_ssize_t *index       # unless SEGMENT
    double *value
    double *position        # SEGMENT only


cdef enum:
    MAX_STAGED = 1 << 22    # bytes
    SHORT_ROW = 40          # columns; up to here the textbook sum is as cheap as a call to the tile
    MAX_PREFETCHED = 1 << 19  # a larger panel would push the current one out of the second-level cache
    FEW_AHEAD = 1 << 13     # how far the one-pass tile prefetches


cdef inline int panel_rows(const Screen *screen, const Job *job) noexcept nogil:
    if is_packed(job):
        return STRIPS * tiles.lanes
    return max(1, min(<Py_ssize_t>(STRIPS * tiles.lanes), MAX_STAGED // (8 * screen.m)))


cdef inline bint is_packed(const Job *job) noexcept nogil:
    return job.column_stride == (4 if job.rows.single else 8)


cdef Py_ssize_t prefetch_pace(const Screen *screen, const Job *job) noexcept nogil:
    """The bytes for each inner step that spread the next panel's fetch over this panel's work."""
    cdef double group = 8 if tiles.lanes == 16 else 4
    cdef double steps = STRIPS * (2 if screen.m >= 2 * tiles.lanes else 1)  # a column, in packing and measuring
    if job.rows.stride != screen.m * job.column_stride or not is_packed(job):
        return 0
    if not screen.few and STRIPS * tiles.lanes * job.rows.stride > MAX_PREFETCHED:
        return 0
    if screen.few:
        return tiles.lanes // 2 * job.column_stride
    steps += ceil(screen.k / group) / (1 + screen.integer)
    return <Py_ssize_t>min(64.0, ceil(STRIPS * tiles.lanes * job.column_stride / steps - 0.2))


cdef size_t lay_out_workspace(Workspace *work, const Screen *screen, const Job *job, char *arena) noexcept nogil:
    cdef char *cursor = arena
    cdef Py_ssize_t rows = STRIPS * tiles.lanes * screen.usable
    work.panel = <Panel *>carve(&cursor, sizeof(Panel))
    work.strips = <float *>carve(&cursor, rows * screen.block * sizeof(float))
    work.scores = <float *>carve(&cursor, rows * screen.slab * sizeof(float))
    work.doubts = <Doubt *>carve(&cursor, (not screen.ranked) * rows * screen.slab * sizeof(Doubt))
    if screen.ranked:
        work.leaders = <float *>carve(&cursor, rows * screen.ranks * sizeof(float))
        work.shortlists = <int32_t *>carve(&cursor, rows * screen.slab * sizeof(int32_t))
        work.measured = <double *>carve(&cursor, screen.slab * sizeof(double))
    work.staged = <char *>carve(&cursor, (not is_packed(job)) * panel_rows(screen, job) * round_up(8 * screen.m, 64))
    return cursor - arena + 64


cdef inline Rows stage(const Job *job, Py_ssize_t first, int count, Py_ssize_t m, char *staged) noexcept nogil:
    cdef Rows rows = rows_from(job.rows, first)
    cdef Py_ssize_t stride = round_up(m * (4 if rows.single else 8), 64)
    if not is_packed(job):
        tiles.restage(rows, job.column_stride, count, m, staged, stride)
        rows.data, rows.stride = staged, stride
    return rows


cdef double sum_in_order(const Screen *screen, Rows row, Py_ssize_t target) noexcept nogil:
    """The textbook loop, which defines the answer where the order of a sum could change it."""
    cdef double total = 0, x, c
    cdef Py_ssize_t a
    for a in range(screen.m):
        x, c = entry(row, 0, a), entry(screen.targets, target, a)
        total += rounded_product(x, c) if screen.kind == DOT else rounded_product(x - c, x - c)
    return total


cdef inline double measure_one(const Screen *screen, Rows row, int32_t target) noexcept nogil:
    if screen.kind != SEGMENT and screen.m <= SHORT_ROW:
        return sum_in_order(screen, row, target)
    return measure_pair(screen.kind, row, screen.targets, target, screen.m)


cdef double dot_size(const Screen *screen, Rows row) noexcept nogil:
    """|x| max |v|, which bounds the sum of the sizes of a dot product's terms."""
    return sqrt(measure_pair(DOT, row, row, 0, screen.m)) * screen.largest_norm


cdef inline bint challenge(const Screen *screen, Rows row, int32_t target, int32_t *winner,
                           double *best) noexcept nogil:
    """Let a later target take a row from its winner. Returns whether its value is finite."""
    if screen.kind == SEGMENT and screen.half_squares[target] < 0:
        return True
    cdef double value = measure_one(screen, row, target), size
    cdef bint wins = winner[0] < 0
    if not wins:
        if isnan(best[0]):
            best[0] = measure_one(screen, row, winner[0])
        wins = value < best[0]
        if screen.kind != SEGMENT and screen.m > SHORT_ROW:
            size = value if screen.kind == DISTANCE else dot_size(screen, row)
            if not fabs(value - best[0]) > screen.tie * size:
                wins = sum_in_order(screen, row, target) < sum_in_order(screen, row, winner[0])
    if wins:
        winner[0], best[0] = target, value
    return isfinite(value)


cdef void score_slab(const Screen *screen, Workspace *work, Rows rows, int count, Py_ssize_t first_target,
                     int targets) noexcept nogil:
    cdef int lanes = tiles.lanes, width, padded, s, i
    cdef Py_ssize_t block, place
    cdef Panel *panel = work.panel
    cdef float norms[MAX_PANEL]
    cdef Slab slab = Slab(NULL, screen.block * lanes >> work.integer, NULL, screen.offsets + first_target, targets)
    for block in range(screen.blocks):
        width = min(screen.block, screen.m - block * screen.block)
        padded = (width + 3) & ~3
        if first_target == 0 or screen.blocks > 1:  # otherwise the strips are still there
            memset(norms, 0, sizeof(norms))
            tiles.pack(rows, count, STRIPS, block * screen.block, width, &screen.frame, work.strips, norms, &work.ahead)
            for i in range(MAX_PANEL):
                panel.norms[i] = norms[i] + (panel.norms[i] if block else <float>0)
            for s in range(STRIPS * work.integer):
                tiles.quantize(work.strips + s * padded * lanes, width, norms + s * lanes,
                               work.strips + s * padded * lanes, panel.units + s * lanes)
        place = block * screen.padded_k + first_target
        if work.integer:
            slab.strips, slab.units = screen.integer_strips + place * screen.block // 2, screen.units + place
        else:
            slab.strips = screen.strips + place * screen.block
        tiles.products(work.strips, padded * lanes, (width + work.integer) >> work.integer, &slab, panel, work.scores,
                       &work.ahead)
        slab.offsets = NULL
    if screen.kind == SEGMENT:
        if first_target == 0:
            memcpy(panel.corner, work.scores, STRIPS * lanes * sizeof(float))
        tiles.segments(screen.half_squares + first_target, targets, &screen.margin, panel, work.scores)


cdef inline double doubt_cycles(const Screen *screen) noexcept nogil:
    return 40 + screen.m / 4.0


cdef inline void review_integers(const Screen *screen, Workspace *work, int count) noexcept nogil:
    """After a panel of `count` rows, give up int16 if its doubts have cost more than it has saved."""
    work.integer_saving += count * screen.k * screen.m / (4.0 * tiles.lanes)
    work.integer &= work.doubt_cost < work.integer_saving


cdef bint screen_panel(const Screen *screen, Workspace *work, Rows rows, int count) noexcept nogil:
    """Set the panel's winners. Returns whether every value met was finite."""
    cdef Py_ssize_t first = 0
    cdef int targets, doubts, i, row
    cdef bint finite = True
    cdef const Margin *margin = &screen.integer_margin if work.integer else &screen.margin
    while first < screen.k:
        targets = min(screen.slab, screen.k - first)
        score_slab(screen, work, rows, count, first, targets)
        doubts = tiles.select(work.scores, targets, first, count, margin, work.panel, work.doubts)
        for i in range(doubts):
            work.values[work.doubts[i].row] = NAN
        for i in range(doubts):
            row = work.doubts[i].row
            finite &= challenge(screen, rows_from(rows, row), first + work.doubts[i].target, work.panel.winner + row,
                                work.values + row)
        work.doubt_cost += doubts * doubt_cycles(screen)
        first += targets
    review_integers(screen, work, count)
    return finite


cdef bint measure_all(const Screen *screen, Workspace *work, Rows rows, int count, double *values) noexcept nogil:
    """The same without a screen, for few targets, few rows, and targets that float32 cannot hold. With few targets it
    also sets `values`."""
    cdef int row
    cdef int32_t target
    cdef int32_t *winner = work.panel.winner
    cdef bint finite = True
    cdef Few few = Few(screen.copy, screen.k, screen.m, screen.copy_width, screen.tie, screen.largest_norm)
    if screen.few:
        tiles.measure_few(screen.kind, rows, count, &few, winner, values, work.ahead)
    else:
        memset(winner, 0 if screen.k == 1 else -1, count * sizeof(int32_t))
    for row in range(count):
        if winner[row] < 0:
            for target in range(screen.k):
                finite &= challenge(screen, rows_from(rows, row), target, winner + row, values + row)
    return finite


cdef bint write_panel(const Screen *screen, const Job *job, Workspace *work, Rows rows, Py_ssize_t first,
                      int count) noexcept nogil:
    cdef const int32_t *winner = work.panel.winner
    cdef double back[MAX_PANEL]
    cdef double *value = job.value + first
    cdef double end, start
    cdef uint64_t overflow = 0
    cdef int i
    if not screen.few:
        tiles.measure(screen.kind, rows, screen.targets, screen.m, winner, count, value, back, &work.ahead)
    if screen.kind == SEGMENT:
        for i in range(count):
            end, start = screen.arc[winner[i]], screen.arc[max(winner[i] - 1, 0)]
            job.position[first + i] = start if back[i] == 1 else end - back[i] * (end - start)
    else:
        for i in range(count):
            job.index[first + i] = winner[i]
    for i in range(count):
        overflow |= exponent_carry(value + i)
    return not overflow >> 63


cdef inline uint64_t exponent_carry(const double *value) noexcept nogil:
    """Its top bit is set for NaN and infinity. Unlike `isfinite`, a loop over this vectorises."""
    cdef uint64_t bits
    memcpy(&bits, value, 8)
    return (bits & 0x7ff0000000000000ULL) + 0x0010000000000000ULL


cdef inline bint search_panel(const Screen *screen, const Job *job, Workspace *work, Rows rows, Py_ssize_t first,
                              int count) noexcept nogil:
    cdef bint finite
    if screen.ranked and screen.usable:
        return rank_screened(screen, job, work, rows, first, count)
    if screen.ranked:
        return rank_all(screen, job, rows, first, count)
    if screen.usable:
        finite = screen_panel(screen, work, rows, count)
    else:
        finite = measure_all(screen, work, rows, count, job.value + first)
    return finite and write_panel(screen, job, work, rows, first, count)


cdef int search_dense(const Screen *screen, const Job *job) except -1 nogil:
    """Returns whether every value met was finite."""
    cdef Workspace work
    cdef char *arena = <char *>malloc(lay_out_workspace(&work, screen, job, NULL))
    cdef Py_ssize_t first = 0, pace = prefetch_pace(screen, job)
    cdef int count, size = panel_rows(screen, job)
    cdef bint finite = screen.kind != SEGMENT or isfinite(screen.arc[screen.k - 1])
    cdef Rows rows
    if arena == NULL:
        with gil:
            raise MemoryError
    lay_out_workspace(&work, screen, job, arena)
    work.integer, work.doubt_cost, work.integer_saving = screen.integer, 0, 20000
    while first < job.n and finite:
        count = min(size, job.n - first)
        rows = stage(job, first, count, screen.m, work.staged)
        work.ahead = Prefetch(rows.data + (FEW_AHEAD if screen.few else count * rows.stride), pace)
        finite = search_panel(screen, job, &work, rows, first, count)
        first += count
    free(arena)
    return finite
