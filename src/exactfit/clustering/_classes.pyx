"""Jenks's classes of one short column, in a single call to the engine for a line."""

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdlib cimport free, malloc

from exactfit._core.stop cimport StopFlag

from .exact._instance cimport Budget
from .exact._line cimport LineFit, fit_line, line_room

cnp.import_array()

cdef StopFlag NEVER = StopFlag()  # a short column takes less time than anyone would wait to stop it


cdef inline cnp.ndarray vector(cnp.npy_intp size, int kind):
    return cnp.PyArray_EMPTY(1, &size, kind, 0)


def classes_of(const double[:] column, const double[:] weights, Py_ssize_t k, double slack, double largest):
    """The centres, the labels, and the loss and its bound as means. A share `slack` of the loss need not be proven.

    It gives None for what needs more care: a value beyond `largest` or NaN, under k distinct ones, or an underflow.
    """
    cdef Py_ssize_t i, n = column.shape[0]
    for i in range(n):
        if not -largest <= column[i] <= largest:
            return None
    cdef cnp.ndarray ordered = vector(n, cnp.NPY_DOUBLE), order
    cdef double *line = <double *> cnp.PyArray_DATA(ordered)
    cdef double *room = <double *> malloc((n + line_room(n)) * sizeof(double))  # the first n are for the weights
    cdef double heaviest = 0, total = 0
    cdef const cnp.npy_intp *places
    cdef Budget budget = Budget(0, INFINITY, 0, False, <void *> NEVER)
    cdef LineFit fit
    if room == NULL:
        raise MemoryError("there is no room to find the classes")
    try:
        for i in range(n):
            line[i] = column[i]
        if weights is None:
            cnp.PyArray_Sort(ordered, 0, cnp.NPY_QUICKSORT)
        else:
            order = cnp.PyArray_ArgSort(ordered, 0, cnp.NPY_QUICKSORT)
            places = <cnp.npy_intp *> cnp.PyArray_DATA(order)
            for i in range(n):
                line[i], room[i] = column[places[i]], weights[places[i]]
                heaviest, total = max(heaviest, room[i]), total + room[i]
        with nogil:
            fit = fit_line(line, room if heaviest else NULL, heaviest, n, k, slack, room + n, &budget)
        if fit.underflows or fit.clusters < k:
            return None
        total = total / heaviest if heaviest else n
        return centers_of(&fit), labels_of(column, &fit), fit.best / total, max(fit.bound, 0) / total
    finally:
        free(room)


cdef centers_of(const LineFit *fit):
    cdef cnp.ndarray centers = vector(fit.clusters, cnp.NPY_DOUBLE)
    cdef Py_ssize_t c
    for c in range(fit.clusters):
        (<double *> cnp.PyArray_DATA(centers))[c] = fit.center[c]
    return centers


cdef labels_of(const double[:] column, const LineFit *fit):
    """The number of edges that each value reaches, by a bisection with no branch to mispredict."""
    cdef cnp.ndarray result = vector(column.shape[0], cnp.NPY_INTP)
    cdef cnp.npy_intp *labels = <cnp.npy_intp *> cnp.PyArray_DATA(result)
    cdef Py_ssize_t i, label, left, half
    for i in range(column.shape[0]):
        label, left = 0, fit.clusters
        while left > 1:
            half = left // 2
            label += half * (column[i] >= fit.edge[label + half - 1])
            left -= half
        labels[i] = label
    return result


def summary(const double[:] column, const double[:] weights, const Py_ssize_t[::1] labels, const double[::1] centers):
    """The least value and each class's greatest, and the variance between the classes' centres."""
    cdef Py_ssize_t i, c, k = centers.shape[0]
    cdef cnp.ndarray result = vector(k + 1, cnp.NPY_DOUBLE), held = vector(k, cnp.NPY_DOUBLE)
    cdef double *breaks = <double *> cnp.PyArray_DATA(result)
    cdef double *masses = <double *> cnp.PyArray_DATA(held)
    cdef double least = INFINITY, heaviest = 0, total = 0, mean = 0, between = 0
    for i in range(column.shape[0]):
        least, heaviest = min(least, column[i]), 1 if weights is None else max(heaviest, weights[i])
    breaks[0] = least
    for c in range(k):
        breaks[c + 1], masses[c] = least, 0
    for i in range(column.shape[0]):
        breaks[labels[i] + 1] = max(breaks[labels[i] + 1], column[i])
        masses[labels[i]] += 1 if weights is None else weights[i] / heaviest
    for c in range(k):
        total += masses[c]
    for c in range(k):
        mean += masses[c] / total * centers[c]
    for c in range(k):
        between += masses[c] / total * (centers[c] - mean) * (centers[c] - mean)
    return result, between
