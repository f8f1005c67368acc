"""Shortest paths by Dijkstra's method, without the GIL, which SciPy's keeps."""

from libc.math cimport INFINITY

import numpy as np


cdef struct Entry:
    double distance
    Py_ssize_t node


def distances_from(Py_ssize_t first, double[:, ::1] out, const Py_ssize_t[::1] starts, const Py_ssize_t[::1] neighbours,
                   const double[::1] lengths, double limit):
    """Fill a row of `out` for each node from `first` on. The graph is a CSR matrix. Beyond `limit`, it is infinite."""
    cdef unsigned char[::1] room = np.empty((lengths.shape[0] + 1) * sizeof(Entry), np.uint8)
    cdef Entry *heap = <Entry *> &room[0]
    cdef Entry nearest
    cdef Py_ssize_t row, edge, size
    cdef double distance
    with nogil:
        out[:, :] = INFINITY
        for row in range(out.shape[0]):
            heap[0], size, out[row, first + row] = Entry(0, first + row), 1, 0
            while size:
                nearest, size = heap[0], size - 1
                sink(heap, size, heap[size])
                if nearest.distance > out[row, nearest.node]:  # a shorter way has come since
                    continue
                for edge in range(starts[nearest.node], starts[nearest.node + 1]):
                    distance = nearest.distance + lengths[edge]
                    if distance < out[row, neighbours[edge]] and distance <= limit:
                        out[row, neighbours[edge]] = distance
                        lift(heap, size, Entry(distance, neighbours[edge]))
                        size += 1


cdef inline void lift(Entry *heap, Py_ssize_t place, Entry entry) noexcept nogil:
    while place and entry.distance < heap[(place - 1) >> 1].distance:
        heap[place] = heap[(place - 1) >> 1]
        place = (place - 1) >> 1
    heap[place] = entry


cdef inline void sink(Entry *heap, Py_ssize_t size, Entry entry) noexcept nogil:
    """From the top."""
    cdef Py_ssize_t place = 0, child = 1
    while child < size:
        child += child + 1 < size and heap[child + 1].distance < heap[child].distance
        if not heap[child].distance < entry.distance:
            break
        heap[place] = heap[child]
        place, child = child, 2 * child + 1
    heap[place] = entry
