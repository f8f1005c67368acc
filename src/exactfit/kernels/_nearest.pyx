"""Find each row's best target: screen in low precision, and measure in float64 whatever the screen cannot decide."""

cimport cython
cimport numpy as cnp
from cython cimport floating
from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport INFINITY, NAN, ceil, exp, fabs, frexp, isfinite, isnan, ldexp, sqrt
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from .tiles cimport (DISTANCE, DOT, MAX_BLOCK, MAX_FEW, MAX_LANES, MAX_PANEL, MAX_SLAB, QUANTUM_NORM, SEGMENT, STRIPS,
                     Doubt, Few, Frame, Margin, NearestTiles, Panel, Prefetch, Rows, Slab, Sparse, Transposed, entry,
                     isa_name, nearest_tiles, rounded_product, rows_from, sparse_index, sparse_value)

import numpy as np

from .._core.checks import is_sparse

cnp.import_array()

cdef const NearestTiles *tiles = nearest_tiles()

include "targets.pxi"
include "dense.pxi"
include "ranks.pxi"
include "sparse.pxi"

INSTRUCTION_SET = isa_name(tiles.isa).decode()
KIND_DISTANCE, KIND_DOT, KIND_SEGMENT = DISTANCE, DOT, SEGMENT

cdef double ONE_THREAD_CYCLES = 1e6    # below this, starting a thread costs more than it saves
cdef double UNINTERRUPTED_CYCLES = 3e7  # below this, Ctrl-C can wait
cdef double KEEP_GIL_CYCLES = 2e4  # below this, regaining the GIL could take longer than the work


cpdef double cycles(Py_ssize_t n, Py_ssize_t m, Py_ssize_t k, Py_ssize_t ranks=1) noexcept:
    """A rough cost, for cutting work into chunks."""
    return n * (8.0 + ranks * m / 2.0 + 100.0 * (ranks - 1) + k * (m + 4.0) / 32)


cpdef double sparse_cycles(Py_ssize_t n, Py_ssize_t entries, Py_ssize_t k) noexcept:
    return (4.0 * n + entries) * (4 + k / 4.0)


cdef inline bint is_native(object value) noexcept:
    """Whether this is a 2-D float array that the tiles can read where it lies."""
    if not cnp.PyArray_CheckExact(value):
        return False
    cdef cnp.ndarray array = <cnp.ndarray>value
    return (cnp.PyArray_NDIM(array) == 2 and cnp.PyArray_TYPE(array) in (cnp.NPY_FLOAT32, cnp.NPY_FLOAT64)
            and cnp.PyArray_ISBEHAVED_RO(array))


cdef inline Rows rows_of(cnp.ndarray array) noexcept:
    return Rows(cnp.PyArray_BYTES(array), cnp.PyArray_STRIDE(array, 0), cnp.PyArray_TYPE(array) == cnp.NPY_FLOAT32)


@cython.final
cdef class DenseTargets:
    """Targets packed for about n rows. They are a native, C-contiguous array; so are the outputs of `search`."""

    cdef Screen screen
    cdef char *arena
    cdef cnp.ndarray targets

    def __init__(self, int kind, cnp.ndarray targets, Py_ssize_t n, bint single_rows, Py_ssize_t ranks):
        self.prepare(kind, targets, n, single_rows, ranks)

    def __dealloc__(self):
        free(self.arena)

    cdef int prepare(self, int kind, cnp.ndarray targets, Py_ssize_t n, bint single_rows, Py_ssize_t ranks) except -1:
        cdef Screen *screen = &self.screen
        screen.kind, screen.k, screen.m = kind, cnp.PyArray_DIM(targets, 0), cnp.PyArray_DIM(targets, 1)
        screen.ranks = ranks
        plan_screen(screen, n)
        self.targets, screen.targets = targets, rows_of(targets)
        self.arena = <char *>malloc(lay_out_screen(screen, NULL))
        if self.arena == NULL:
            raise MemoryError
        lay_out_screen(screen, self.arena)
        if screen.copy_width:
            copy_targets(screen)
        if screen.usable:
            prepare_screen(screen, single_rows)
        if kind == DOT and not screen.usable:
            find_largest_norm(screen)
        if kind == SEGMENT:
            measure_segments(screen)
        return 0

    cpdef jump(self, cnp.ndarray jumps):
        """Break a polyline wherever this contiguous boolean array is true: see `mark_jumps`."""
        mark_jumps(&self.screen, <const unsigned char *>cnp.PyArray_DATA(jumps))

    cpdef bint search(self, cnp.ndarray X, cnp.ndarray where, cnp.ndarray value) except -1:
        """Write each row's index (or position) and value. Returns False, unfinished, on NaN or overflow."""
        cdef Job job
        cdef bint finite
        job.rows, job.n, job.column_stride = rows_of(X), cnp.PyArray_DIM(X, 0), cnp.PyArray_STRIDE(X, 1)
        job.value = <double *>cnp.PyArray_DATA(value)
        if self.screen.kind == SEGMENT:
            job.position = <double *>cnp.PyArray_DATA(where)
        else:
            job.index = <Py_ssize_t *>cnp.PyArray_DATA(where)
        if cycles(job.n, self.screen.m, self.screen.k, self.screen.ranks) < KEEP_GIL_CYCLES:
            return search_dense(&self.screen, &job)
        with nogil:
            finite = search_dense(&self.screen, &job)
        return finite


cpdef tuple outputs(int kind, cnp.npy_intp n):
    """Large outputs share one allocation: glibc then reuses its pages from call to call, and page faults would cost
    as much as the search."""
    cdef int where_type = cnp.NPY_FLOAT64 if kind == SEGMENT else cnp.NPY_INTP
    if n < 4096:
        return cnp.PyArray_EMPTY(1, &n, where_type, 0), cnp.PyArray_EMPTY(1, &n, cnp.NPY_FLOAT64, 0)
    where, value = np.empty((2, n))
    return where.view(cnp.PyArray_DescrFromType(where_type))[:n], value


cdef bint is_native_csr(X) except -1:
    if not (is_sparse(X) and X.format == "csr" and X.ndim == 2 and X.has_canonical_format):
        return False
    cdef cnp.ndarray data = X.data, indices = X.indices, indptr = X.indptr
    return (cnp.PyArray_TYPE(data) in (cnp.NPY_FLOAT32, cnp.NPY_FLOAT64) and cnp.PyArray_ISCARRAY_RO(data)
            and cnp.PyArray_ISCARRAY_RO(indices) and cnp.PyArray_ISCARRAY_RO(indptr)
            and cnp.PyArray_TYPE(indices) == cnp.PyArray_TYPE(indptr))


def search_at_once(int kind, X, targets, n_jobs, Py_ssize_t ranks=1, jumps=None):
    """The whole call, with flat outputs, if its input is clean and native and it needs no threads; otherwise None."""
    cdef bint dense = is_native(X)
    cdef Py_ssize_t n, m, k
    if not (is_native(targets) and cnp.PyArray_IS_C_CONTIGUOUS(targets)):
        return None
    if dense:
        n, m = cnp.PyArray_DIM(X, 0), cnp.PyArray_DIM(X, 1)
    elif kind != SEGMENT and ranks == 1 and is_native_csr(X):
        n, m = X.shape
    else:
        return None
    k = cnp.PyArray_DIM(targets, 0)
    if m != cnp.PyArray_DIM(targets, 1) or min(n, m, k) == 0 or max(m, k) > INT32_MAX or ranks > k:
        return None
    if not (n_jobs is None or type(n_jobs) is int and n_jobs != 0):
        return None
    cdef double cost = cycles(n, m, k, ranks) if dense else sparse_cycles(n, len(X.data), k)
    if cost > (UNINTERRUPTED_CYCLES if n_jobs == 1 else ONE_THREAD_CYCLES):
        return None
    where, value = outputs(kind, n * ranks)
    if not dense:
        sparse = SparseSearch(kind, X.data, X.indices, X.indptr, targets)
        return (where, value) if sparse.search(0, n, where, value) else None
    cdef DenseTargets packed = DenseTargets.__new__(DenseTargets)
    packed.prepare(kind, targets, n, rows_of(X).single, ranks)
    if jumps is not None:
        packed.jump(jumps)
    return (where, value) if packed.search(X, where, value) else None
