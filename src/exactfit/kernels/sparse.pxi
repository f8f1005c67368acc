# CSR rows. Scores come from the expanded formula in float64, at a cost of k for each stored entry. Where rounding could
# change the winner or spoil its value, the textbook sum decides, over the columns where either side is not zero.


cdef inline void *data_of(cnp.ndarray array) noexcept:
    return cnp.PyArray_DATA(array)


cdef inline Py_ssize_t row_start(const Sparse *X, Py_ssize_t row) noexcept nogil:
    return sparse_index(X.starts, X.narrow, row)


cdef inline Py_ssize_t column_at(const Sparse *X, Py_ssize_t i) noexcept nogil:
    return sparse_index(X.indices, X.narrow, i)


cdef inline void transpose_columns(const floating *targets, Py_ssize_t k, Py_ssize_t m, const Py_ssize_t *columns,
                                   Py_ssize_t used, Py_ssize_t padded, floating *out) noexcept nogil:
    cdef Py_ssize_t band, slot, j
    for band in range(0, used, 128):
        for j in range(k):
            for slot in range(band, min(band + 128, used)):
                out[slot * padded + j] = targets[j * m + columns[slot]]


@cython.final
cdef class SparseSearch:
    """Canonical CSR rows with contiguous float data, and native, C-contiguous targets transposed for them."""

    cdef int kind
    cdef Py_ssize_t k, m
    cdef Sparse X
    cdef Rows targets
    cdef Transposed transposed
    cdef list arrays                # keeps alive what the structs point to
    cdef Sparse listed              # the targets' own non-zero entries, listed on first need
    cdef bint finite                # whether the targets are

    def __init__(self, int kind, cnp.ndarray data, cnp.ndarray indices, cnp.ndarray indptr, cnp.ndarray targets):
        self.kind, self.targets, self.arrays = kind, rows_of(targets), [data, indices, indptr, targets]
        self.k, self.m = cnp.PyArray_DIM(targets, 0), cnp.PyArray_DIM(targets, 1)
        self.X = Sparse(data_of(data), data_of(indices), data_of(indptr), cnp.PyArray_ITEMSIZE(data) == 4,
                        cnp.PyArray_ITEMSIZE(indices) == 4)
        self.transposed.single, self.transposed.padded = self.targets.single, round_up(self.k, tiles.lanes // 2)
        self.transposed.factor, self.transposed.tie = 1 if kind == DOT else -2, 4 * DBL_EPSILON * (self.m + 4)
        self.measure_targets()
        self.transpose(indptr[len(indptr) - 1])

    cdef void *zeros(self, cnp.npy_intp size, int dtype) except NULL:
        self.arrays.append(cnp.PyArray_ZEROS(1, &size, dtype, 0))
        return data_of(self.arrays[len(self.arrays) - 1])

    cdef int measure_targets(self) except -1:
        cdef double *offsets = <double *>self.zeros(self.transposed.padded, cnp.NPY_FLOAT64)
        cdef Py_ssize_t j
        cdef double square
        self.transposed.offsets, self.finite = offsets, True
        for j in range(self.k):
            square = measure_pair(DOT, rows_from(self.targets, j), self.targets, j, self.m)
            offsets[j] = 0 if self.kind == DOT else square
            self.transposed.largest_square = max(self.transposed.largest_square, square)
            self.finite &= isfinite(square)
        for j in range(self.k, self.transposed.padded):
            offsets[j] = INFINITY
        return 0

    cdef int transpose(self, Py_ssize_t entries) except -1:
        """With fewer entries than columns, only the columns that they use are transposed."""
        cdef int32_t *slots = <int32_t *>self.zeros(self.m, cnp.NPY_INT32)
        cdef Py_ssize_t *columns = <Py_ssize_t *>self.zeros(min(entries, self.m) + 1, cnp.NPY_INTP)
        cdef Py_ssize_t i, a, used = 0, padded = self.transposed.padded, size = 4 if self.targets.single else 8
        cdef bint every = self.m < entries, wanted
        for i in range(0 if every else entries):
            slots[column_at(&self.X, i)] = True
        for a in range(self.m):
            wanted = every or slots[a]
            slots[a], columns[used] = used, a
            used += wanted
        cdef char *out = <char *>self.zeros(used * padded * size + 64, cnp.NPY_UINT8)
        out = <char *>carve(&out, 0)
        self.transposed.columns, self.transposed.slots = out, slots
        cdef Rows by_column = self.targets
        by_column.stride = size
        with nogil:
            if every:
                for a in range(0, self.m, 256):
                    tiles.restage(rows_from(by_column, a), self.targets.stride, min(256, self.m - a), self.k,
                                  out + a * padded * size, padded * size)
            elif self.targets.single:
                transpose_columns(<float *>self.targets.data, self.k, self.m, columns, used, padded, <float *>out)
            else:
                transpose_columns(<double *>self.targets.data, self.k, self.m, columns, used, padded, <double *>out)
        return 0

    cdef int list_targets(self) except -1:
        if self.listed.starts != NULL:
            return 0
        cdef Py_ssize_t j, a, place = 0, entries = np.count_nonzero(self.arrays[3])
        cdef double *values = <double *>self.zeros(entries + 1, cnp.NPY_FLOAT64)
        cdef int64_t *columns = <int64_t *>self.zeros(entries + 1, cnp.NPY_INT64)
        cdef int64_t *starts = <int64_t *>self.zeros(self.k + 1, cnp.NPY_INT64)
        for j in range(self.k):
            for a in range(self.m):
                values[place], columns[place] = entry(self.targets, j, a), a
                place += values[place] != 0
            starts[j + 1] = place
        self.listed = Sparse(values, columns, starts, False, False)
        return 0

    cdef double distance_in_order(self, Py_ssize_t i, Py_ssize_t end, Py_ssize_t target) noexcept nogil:
        cdef const Sparse *c = &self.listed
        cdef Py_ssize_t j = row_start(c, target), stop = row_start(c, target + 1), in_x, in_c
        cdef double total = 0, difference
        while i < end or j < stop:
            in_x = column_at(&self.X, i) if i < end else self.m
            in_c = column_at(c, j) if j < stop else self.m
            difference = (sparse_value(&self.X, i) if in_x <= in_c else 0) - (sparse_value(c, j) if in_c <= in_x else 0)
            total += rounded_product(difference, difference)
            i, j = i + (in_x <= in_c), j + (in_c <= in_x)
        return total

    cdef bint is_dense(self, Py_ssize_t target) noexcept nogil:
        """Whether one vector pass over the target is about as quick as a walk along its non-zero entries."""
        cdef Py_ssize_t j, count = 0
        for j in range(64):
            count += entry(self.targets, target, j * self.m // 64) != 0
        return self.m <= 4096 or count >= 4

    cdef double distance_at_once(self, Py_ssize_t start, Py_ssize_t end, Py_ssize_t target,
                                 double *zeros) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(start, end):
            zeros[column_at(&self.X, i)] = sparse_value(&self.X, i)
        cdef double value = measure_pair(DISTANCE, Rows(<char *>zeros, 0, False), self.targets, target, self.m)
        for i in range(start, end):
            zeros[column_at(&self.X, i)] = 0
        return value

    cdef double settle(self, Py_ssize_t row, const double *scores, ptrdiff_t *index, double *zeros) except? -1 nogil:
        """Decide a row from its scores, with a margin for each target. Returns its value."""
        cdef Py_ssize_t candidates = 0, i, j, start = row_start(&self.X, row), end = row_start(&self.X, row + 1)
        cdef double square = 0, limit = INFINITY, best = INFINITY, value
        for i in range(start, end):
            square += sparse_value(&self.X, i) * sparse_value(&self.X, i)
        if not isfinite(square + self.transposed.largest_square):  # the only doubt that DOT has
            return INFINITY
        for j in range(self.k):
            limit = min(limit, scores[j] + self.transposed.tie * (square + self.transposed.offsets[j]))
        for j in range(self.k):
            if scores[j] - self.transposed.tie * (square + self.transposed.offsets[j]) <= limit:
                candidates, index[0] = candidates + 1, j
        if candidates == 1 and self.is_dense(index[0]):
            return self.distance_at_once(start, end, index[0], zeros)
        if self.listed.starts == NULL:
            with gil:
                self.list_targets()
        for j in range(self.k):
            if scores[j] - self.transposed.tie * (square + self.transposed.offsets[j]) <= limit:
                value = self.distance_in_order(start, end, j)
                if value < best:
                    best, index[0] = value, j
        return best

    cpdef bint search(self, Py_ssize_t first, Py_ssize_t end, cnp.ndarray index_array,
                      cnp.ndarray value_array) except -1:
        """Write the index and value of rows [first, end). Returns False, unfinished, on NaN or overflow."""
        cdef cnp.ndarray workspace = np.empty(self.transposed.padded)
        cdef double *scores = <double *>data_of(workspace)
        cdef double *value = <double *>data_of(value_array)
        cdef ptrdiff_t *index = <ptrdiff_t *>data_of(index_array)
        cdef Py_ssize_t row, empty = -1
        cdef double *zeros = NULL
        cdef bint is_empty
        if not self.finite:
            return False
        with nogil:
            tiles.search_sparse(self.kind, &self.X, &self.transposed, first, end, scores, index, value)
            for row in range(first, end):
                if index[row] >= 0:
                    continue
                is_empty = row_start(&self.X, row) == row_start(&self.X, row + 1)
                if is_empty and empty >= 0:
                    index[row], value[row] = index[empty], value[empty]
                    continue
                if zeros == NULL:
                    with gil:
                        dense_row = np.zeros(self.m)
                        zeros = <double *>data_of(dense_row)
                tiles.search_sparse(self.kind, &self.X, &self.transposed, row, row + 1, scores, index, value)
                value[row] = self.settle(row, scores, index + row, zeros)
                if not isfinite(value[row]):
                    with gil:
                        return False
                empty = row if is_empty else empty
        return True
