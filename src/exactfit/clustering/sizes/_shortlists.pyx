"""Each point's few cheapest centres."""

import numpy as np

ctypedef fused real:
    float
    double


cdef extern from "shortlists/cheapest.h" nogil:
    enum: CHEAPEST_POINTS, CHEAPEST_USUAL, CHEAPEST_LONGEST

    ctypedef struct Costs:
        const void *products
        int single
        Py_ssize_t stride, centers
        const double *offsets
        int length

    ctypedef void (*cheapest_tile)(const Costs *, Py_ssize_t, int, int *) noexcept
    cheapest_tile chosen_cheapest()


cdef cheapest_tile cheapest = chosen_cheapest()

USUAL_LENGTH = CHEAPEST_USUAL
MAX_CENTERS = (1 << 22) - 1


def shortlist(const real[:, ::1] products, const double[::1] norms, prices, const Py_ssize_t[::1] anchors,
              int[:, ::1] centers, double[:, ::1] costs):
    """List each point's anchor, and then the other centres whose cost plus price is least, in `centers` and `costs`.

    `products` has a row for each centre, and a cost is a product plus the centre's norm.
    """
    cdef const double[::1] offsets = np.add(norms, prices)
    cdef Py_ssize_t n = products.shape[1], first = 0, i, slot, length = centers.shape[1]
    cdef Costs table = Costs(&products[0, 0], real is float, n, products.shape[0], &offsets[0], length)
    cdef int[CHEAPEST_LONGEST * CHEAPEST_POINTS] lists
    cdef const int *listed
    assert length <= min(CHEAPEST_LONGEST, products.shape[0])
    with nogil:
        while first < n:
            cheapest(&table, first, min(CHEAPEST_POINTS, n - first), lists)
            for i in range(first, min(first + CHEAPEST_POINTS, n)):
                centers[i, 0], listed = anchors[i], &lists[i - first]
                for slot in range(1, length):
                    listed += CHEAPEST_POINTS * (listed[0] == anchors[i])
                    centers[i, slot] = listed[0]
                    listed += CHEAPEST_POINTS
                for slot in range(length):
                    costs[i, slot] = products[centers[i, slot], i] + norms[centers[i, slot]]
            first += CHEAPEST_POINTS
