"""Find each row's best target: screen in low precision, and measure in float64 whatever the screen cannot decide."""

cimport cython
cimport numpy as cnp
from cython cimport floating
from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport INFINITY, NAN, ceil, fabs, frexp, isfinite, isnan, ldexp, sqrt
from libc.stdint cimport INT32_MAX, int32_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from .tiles cimport (DISTANCE, DOT, MAX_BLOCK, MAX_FEW, MAX_LANES, MAX_PANEL, MAX_SLAB, QUANTUM_NORM, SEGMENT, STRIPS,
                     Doubt, Few, Frame, Margin, NearestTiles, Panel, Prefetch, Rows, Slab, Sparse, Transposed, entry,
                     isa_name, nearest_tiles, rows_from, sparse_index, sparse_value)

import numpy as np

cnp.import_array()

cdef const NearestTiles *tiles = nearest_tiles()

include "targets.pxi"
include "dense.pxi"
include "sparse.pxi"

INSTRUCTION_SET = isa_name(tiles.isa).decode()
KIND_DISTANCE, KIND_DOT, KIND_SEGMENT = DISTANCE, DOT, SEGMENT

cdef double ONE_THREAD_CYCLES = 1e6    # below this, starting a thread costs more than it saves
cdef double UNINTERRUPTED_CYCLES = 3e7  # below this, Ctrl-C can wait
cdef double KEEP_GIL_CYCLES = 2e4


cpdef double cycles(Py_ssize_t n, Py_ssize_t m, Py_ssize_t k) noexcept:
    """A rough cost, for cutting work into chunks."""
    return n * (8.0 + m / 2.0 + k * (m + 4.0) / 32)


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
    cdef cnp.ndarray targets, arc

    def __init__(self, int kind, cnp.ndarray targets, Py_ssize_t n, bint single_rows, cnp.ndarray arc=None):
        self.prepare(kind, targets, n, single_rows, arc)

    def __dealloc__(self):
        free(self.arena)

    cdef int prepare(self, int kind, cnp.ndarray targets, Py_ssize_t n, bint single_rows, cnp.ndarray arc) except -1:
        cdef Screen *screen = &self.screen
        screen.kind, screen.k, screen.m = kind, cnp.PyArray_DIM(targets, 0), cnp.PyArray_DIM(targets, 1)
        plan_screen(screen, n)
        self.targets, self.arc, screen.targets = targets, arc, rows_of(targets)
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
        return 0

    cpdef bint search(self, cnp.ndarray X, cnp.ndarray where, cnp.ndarray value) except -1:
        """Write each row's index (or position) and value. Returns False, unfinished, on NaN or overflow."""
        cdef Job job
        cdef bint finite
        job.rows, job.n, job.column_stride = rows_of(X), cnp.PyArray_DIM(X, 0), cnp.PyArray_STRIDE(X, 1)
        job.value = <double *>cnp.PyArray_DATA(value)
        if self.screen.kind == SEGMENT:
            job.position, job.arc = <double *>cnp.PyArray_DATA(where), <double *>cnp.PyArray_DATA(self.arc)
        else:
            job.index = <Py_ssize_t *>cnp.PyArray_DATA(where)
        if cycles(job.n, self.screen.m, self.screen.k) < KEEP_GIL_CYCLES:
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


def search_at_once(int kind, X, targets, n_jobs):
    """The whole call, if its input is clean and native and it needs no threads; otherwise None."""
    if not (is_native(X) and is_native(targets) and cnp.PyArray_IS_C_CONTIGUOUS(targets)):
        return None
    cdef cnp.npy_intp n = cnp.PyArray_DIM(X, 0), m = cnp.PyArray_DIM(X, 1), k = cnp.PyArray_DIM(targets, 0)
    if m != cnp.PyArray_DIM(targets, 1) or m == 0 or n == 0 or not 0 < k <= INT32_MAX:
        return None
    if not (n_jobs is None or type(n_jobs) is int and n_jobs != 0):
        return None
    if cycles(n, m, k) > (UNINTERRUPTED_CYCLES if n_jobs == 1 else ONE_THREAD_CYCLES):
        return None
    cdef DenseTargets packed = DenseTargets.__new__(DenseTargets)
    packed.prepare(kind, targets, n, rows_of(X).single, None)
    index, value = outputs(kind, n)
    return (index, value) if packed.search(X, index, value) else None
