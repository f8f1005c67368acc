# Each row's nearest few centres: bound the last one's score with the screen, then rank what is left in float64.
#
# A row's outputs hold its heap, with the farthest on top, until they are sorted at the end.

cdef enum:
    BATCH = 32  # targets that one row meets before the limit on their distance is tightened


cdef struct Entry:
    double value
    Py_ssize_t index


cdef struct Ranking:
    Rows row
    double *value
    Py_ssize_t *index


cdef inline Ranking ranking_of(const Screen *screen, const Job *job, Rows row, Py_ssize_t number) noexcept nogil:
    return Ranking(row, job.value + number * screen.ranks, job.index + number * screen.ranks)


cdef inline Entry entry_at(const Ranking *ranking, Py_ssize_t place) noexcept nogil:
    return Entry(ranking.value[place], ranking.index[place])


cdef inline void put(const Ranking *ranking, Py_ssize_t place, Entry found) noexcept nogil:
    ranking.value[place], ranking.index[place] = found.value, found.index


cdef bint is_nearer_in_order(const Screen *screen, Rows row, Py_ssize_t first, Py_ssize_t second) noexcept nogil:
    cdef double own = sum_in_order(screen, row, first), other = sum_in_order(screen, row, second)
    return own < other or own == other and first < second


cdef inline bint is_nearer(const Screen *screen, Rows row, Entry first, Entry second) noexcept nogil:
    if fabs(first.value - second.value) > screen.tie * first.value:
        return first.value < second.value
    return is_nearer_in_order(screen, row, first.index, second.index)


cdef inline void replace_top(const Screen *screen, const Ranking *heap, Py_ssize_t size, Entry found) noexcept nogil:
    cdef Py_ssize_t place = 0, child = 1
    while child < size:
        if child + 1 < size:
            child += is_nearer(screen, heap.row, entry_at(heap, child), entry_at(heap, child + 1))
        if not is_nearer(screen, heap.row, found, entry_at(heap, child)):
            break
        put(heap, place, entry_at(heap, child))
        place, child = child, 2 * child + 1
    put(heap, place, found)


cdef inline void append(const Screen *screen, const Ranking *heap, Py_ssize_t place, Entry found) noexcept nogil:
    while place and is_nearer(screen, heap.row, entry_at(heap, (place - 1) >> 1), found):
        put(heap, place, entry_at(heap, (place - 1) >> 1))
        place = (place - 1) >> 1
    put(heap, place, found)


cdef bint admit(const Screen *screen, const Ranking *heap, Py_ssize_t *size, const int32_t *targets, int count,
                double *values) noexcept nogil:
    """Measure these targets, and keep those that are among the nearest so far. Returns whether all were finite."""
    cdef Rows same_row = Rows(heap.row.data, 0, heap.row.single)
    cdef Entry found
    cdef int i
    tiles.measure(DISTANCE, same_row, screen.targets, screen.m, targets, count, values, NULL, NULL)
    for i in range(count):
        found = Entry(values[i], targets[i])
        if not isfinite(found.value):
            return False
        if size[0] < screen.ranks:
            append(screen, heap, size[0], found)
            size[0] += 1
        elif is_nearer(screen, heap.row, found, entry_at(heap, 0)):
            replace_top(screen, heap, screen.ranks, found)
    return True


cdef void sort_heap(const Screen *screen, const Ranking *heap) noexcept nogil:
    cdef Py_ssize_t place
    cdef Entry last
    for place in range(screen.ranks - 1, 0, -1):
        last = entry_at(heap, place)
        put(heap, place, entry_at(heap, 0))
        replace_top(screen, heap, place, last)
    for place in range(1, screen.ranks):  # near ties were ordered by another sum, which can differ in its last bits
        heap.value[place] = max(heap.value[place], heap.value[place - 1])


cdef bint rank_screened(const Screen *screen, const Job *job, Workspace *work, Rows rows, Py_ssize_t first_row,
                        int count) noexcept nogil:
    """Write a panel's outputs. Returns whether every value met was finite."""
    cdef Py_ssize_t[MAX_PANEL] sizes
    cdef int32_t[MAX_PANEL] listed
    cdef Py_ssize_t first = 0
    cdef int targets, row
    cdef Ranking heap
    cdef const Margin *margin = &screen.integer_margin if work.integer else &screen.margin
    memset(sizes, 0, sizeof(sizes))
    while first < screen.k:
        targets = min(screen.slab, screen.k - first)
        score_slab(screen, work, rows, count, first, targets)
        tiles.shortlist(work.scores, targets, first, screen.ranks, margin, work.panel, work.leaders, work.shortlists,
                        listed)
        for row in range(count):
            heap = ranking_of(screen, job, rows_from(rows, row), first_row + row)
            if not admit(screen, &heap, sizes + row, work.shortlists + row * targets, listed[row], work.measured):
                return False
            work.doubt_cost += max(listed[row] - 2 * screen.ranks, 0) * doubt_cycles(screen)
        first += targets
    for row in range(count):
        heap = ranking_of(screen, job, rows_from(rows, row), first_row + row)
        sort_heap(screen, &heap)
    review_integers(screen, work, count)
    return True


cdef int list_rivals(const Screen *screen, const Ranking *heap, Py_ssize_t size, Py_ssize_t first, int count,
                     int32_t *rivals) noexcept nogil:
    """List the targets from `first` on that may enter the heap, and return their number."""
    cdef float[BATCH] rough
    cdef double limit
    cdef int j, listed = 0
    if size < screen.ranks or not (heap.row.single and screen.targets.single):
        for j in range(count):
            rivals[j] = first + j
        return count
    # No term is negative, so each rounding moves the sum by a share of itself. The constant covers underflow.
    limit = heap.value[0] * exp(FLT_EPSILON * (screen.m / 4.0 + 16)) + 1e-30
    tiles.rough_distances(<const float *>heap.row.data, rows_from(screen.targets, first), screen.m, count, rough)
    for j in range(count):
        rivals[listed] = first + j
        listed += not limit < rough[j] < INFINITY
    return listed


cdef bint rank_all(const Screen *screen, const Job *job, Rows rows, Py_ssize_t first_row, int count) noexcept nogil:
    """The same without packed targets."""
    cdef int32_t[BATCH] rivals
    cdef double[BATCH] values
    cdef Py_ssize_t first, size
    cdef int listed, row
    cdef Ranking heap
    for row in range(count):
        heap = ranking_of(screen, job, rows_from(rows, row), first_row + row)
        first = size = 0
        while first < screen.k:
            listed = list_rivals(screen, &heap, size, first, min(<Py_ssize_t>BATCH, screen.k - first), rivals)
            if listed and not admit(screen, &heap, &size, rivals, listed, values):
                return False
            first += BATCH
        sort_heap(screen, &heap)
    return True
