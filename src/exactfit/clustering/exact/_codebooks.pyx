"""One optimal codebook for each row of a table, by the engine for a line."""

from libc.math cimport INFINITY
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t

import numpy as np

from exactfit._core.stop cimport StopFlag

from ._instance cimport Budget
from ._line cimport LineFit, fit_line, line_room


ctypedef fused real:
    float
    double

ctypedef fused code:
    uint8_t
    uint16_t
    uint32_t


def keys_of(values):
    """Integers that sort as these float32 values do, with each one's column in its low half."""
    cdef const uint32_t[:, ::1] bits = values.view(np.uint32)
    cdef uint64_t[:, ::1] keys = np.empty(values.shape, np.uint64)
    cdef Py_ssize_t row, i, n = bits.shape[1]
    cdef const uint32_t *source
    cdef uint64_t *target
    with nogil:
        for row in range(bits.shape[0]):
            source, target = &bits[row, 0], &keys[row, 0]
            for i in range(n):
                target[i] = <uint64_t>(source[i] ^ (<uint32_t>-(source[i] >> 31) | <uint32_t>0x80000000U)) << 32 | i
    return keys.base


def solve(const real[:, ::1] values, const uint64_t[:, ::1] order, const double[:, :] weights, double slack,
          StopFlag stop, double[:, ::1] codebooks, code[:, ::1] codes, double[:, ::1] sums):
    """The low half of `order` sorts each row. `sums` gets each row's loss and its lower bound, as means."""
    cdef Py_ssize_t row, i, c, n = values.shape[1], k = codebooks.shape[1]
    cdef double[::1] room = np.empty(2 * n + line_room(n))
    cdef double *line = &room[0]
    cdef double *own = line + n
    cdef const uint64_t *columns
    cdef double heaviest, total
    cdef Budget budget = Budget(0, INFINITY, 0, False, <void *> stop)
    cdef LineFit fit
    cdef bint weighted = weights is not None
    with nogil:
        for row in range(values.shape[0]):
            heaviest, total, columns = 0, 0, &order[row, 0]
            for i in range(n):
                line[i] = values[row, <uint32_t> columns[i]]
                if weighted:
                    own[i] = weights[row, <uint32_t> columns[i]]
                    heaviest, total = max(heaviest, own[i]), total + own[i]
            fit = fit_line(line, own if heaviest else NULL, heaviest, n, k, slack, line + 2 * n, &budget)
            total = total / heaviest if heaviest else n
            sums[row, 0], sums[row, 1] = fit.best / total, -1 if fit.underflows else max(fit.bound, 0) / total
            i = 0
            for c in range(k):
                codebooks[row, c] = fit.center[min(c, fit.clusters - 1)]
                while i < n and (c >= fit.clusters - 1 or line[i] < fit.edge[c]):
                    codes[row, <uint32_t> columns[i]] = c
                    i += 1
