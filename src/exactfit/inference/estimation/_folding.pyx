"""Add up a dense table's columns with signs, along its rows. SciPy's product would first transpose the table."""

import numpy as np


def folded(const double[:, :] rows, const int[::1] targets, const double[::1] signs, Py_ssize_t width):
    """Column j, times ``signs[j]``, goes to column ``targets[j]``."""
    result = np.zeros((rows.shape[0], width))
    cdef double[:, ::1] sums = result
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(rows.shape[0]):
            for j in range(rows.shape[1]):
                sums[i, targets[j]] += signs[j] * rows[i, j]
    return result
