# CSR rows. Scores come from the expanded formula in float64, at a cost of k for each stored entry. Where rounding could
# change the winner or spoil its value, the textbook sum decides, over the columns where either side is not zero.

cdef double VALUE_ACCURACY = 1e-3   # a distance below this share of |x|^2 + |c|^2 has lost digits


cdef struct SparseRow:
    const double *values
    const ptrdiff_t *columns
    Py_ssize_t count


cdef double sparse_distance(SparseRow x, SparseRow c) noexcept nogil:
    cdef Py_ssize_t i = 0, j = 0
    cdef double total = 0, difference
    cdef bint in_x, in_c
    while i < x.count or j < c.count:
        in_x = j == c.count or (i < x.count and x.columns[i] <= c.columns[j])
        in_c = i == x.count or (j < c.count and c.columns[j] <= x.columns[i])
        difference = (x.values[i] if in_x else 0) - (c.values[j] if in_c else 0)
        total += difference * difference
        i, j = i + in_x, j + in_c
    return total


@cython.final
cdef class SparseTargets:
    """Finite, C-contiguous float64 targets, transposed for sparse rows."""

    cdef int kind
    cdef Py_ssize_t k, m
    cdef const double[:, ::1] targets
    cdef double[:, ::1] transposed
    cdef double[::1] squares, norms
    cdef double[::1] values         # the targets' own non-zero entries, listed on first need
    cdef ptrdiff_t[::1] columns, starts
    cdef bint listed
    cdef cython.pymutex lock

    def __init__(self, int kind, targets):
        self.kind, self.targets, self.k, self.m = kind, targets, targets.shape[0], targets.shape[1]
        self.transposed = np.zeros((self.m, round_up(self.k, tiles.lanes // 2)))
        self.squares, self.starts = np.zeros(self.k), np.zeros(self.k + 1, np.intp)
        with nogil:
            self.transpose()
        self.norms = np.sqrt(self.squares)
        np.cumsum(self.starts, out=np.asarray(self.starts))
        self.values, self.columns = np.empty(self.starts[self.k] + 1), np.empty(self.starts[self.k] + 1, np.intp)

    cdef void transpose(self) noexcept nogil:
        """Also sums each target's squares in column order, and counts its non-zero entries."""
        cdef Py_ssize_t band, a, j
        cdef double value
        for band in range(0, self.k, 8):
            for a in range(self.m):
                for j in range(band, min(band + 8, self.k)):
                    value = self.transposed[a, j] = self.targets[j, a]
                    self.squares[j] += value * value
                    self.starts[j + 1] += value != 0

    cdef SparseRow target(self, Py_ssize_t j) noexcept nogil:
        cdef Py_ssize_t i, a, place = 0
        with self.lock:
            for i in range(0 if self.listed else self.k):
                for a in range(self.m):
                    self.values[place], self.columns[place] = self.targets[i, a], a
                    place += self.targets[i, a] != 0
            self.listed = True
        return SparseRow(&self.values[self.starts[j]], &self.columns[self.starts[j]],
                         self.starts[j + 1] - self.starts[j])

    cdef double sum_in_order(self, SparseRow x, Py_ssize_t j) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t i
        if self.kind == DISTANCE:
            return sparse_distance(x, self.target(j)) if x.count else self.squares[j]
        for i in range(x.count):
            total += x.values[i] * self.transposed[x.columns[i], j]
        return total

    cdef double search_row(self, SparseRow x, double *scores, Py_ssize_t *index) noexcept nogil:
        cdef Py_ssize_t i, j, candidates = 0
        cdef double square = 0, limit = INFINITY, best = INFINITY, value
        cdef bint distance = self.kind == DISTANCE
        cdef double rounding = 4 * DBL_EPSILON * ((self.m if distance else x.count) + 4)
        for i in range(x.count):
            square += x.values[i] * x.values[i]
        cdef double norm = sqrt(square), error
        tiles.sparse_products(x.values, x.columns, x.count, &self.transposed[0, 0], self.transposed.shape[1], scores)
        for j in range(self.k):  # leaves the least that each value could be
            error = rounding * (square + self.squares[j] if distance else norm * self.norms[j])
            value = square + self.squares[j] - 2 * scores[j] if distance else scores[j]
            scores[j] = value - error
            if value + error < limit:
                limit, best, index[0] = value + error, value, j
        for j in range(self.k):
            candidates += scores[j] <= limit
        if candidates == 1 and (not distance or best > VALUE_ACCURACY * (square + self.squares[index[0]])):
            return best
        best = INFINITY
        for j in range(self.k):
            if scores[j] <= limit:
                value = self.sum_in_order(x, j)
                if value < best:
                    best, index[0] = value, j
        return best

    def search(self, const double[::1] values, const ptrdiff_t[::1] columns, const ptrdiff_t[::1] starts,
               Py_ssize_t[::1] index, double[::1] value):
        """Write the index and value of each finite row, whose entries begin at `starts[row] - starts[0]`."""
        cdef double[::1] scores = np.empty(self.transposed.shape[1])
        cdef Py_ssize_t row, start
        with nogil:
            for row in range(index.shape[0]):
                start = starts[row] - starts[0]
                value[row] = self.search_row(SparseRow(&values[start], &columns[start], starts[row + 1] - starts[row]),
                                             &scores[0], &index[row])
