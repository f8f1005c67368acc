"""Linear inequalities on a clustering's matrix Z, which the semidefinite relaxation does not imply.

Put z_ij = Z_ij / sqrt(w_i w_j). It is one over the cluster's weight if i and j share a cluster, and otherwise zero. A
cut is a row (i, j, h) of distinct points, or with a kind in place of h:

    (i, j, h)          z_ij + z_ih - z_jh - z_ii <= 0    if i is with j and with h, then j is with h
    (i, j, PAIR)       z_ij - z_ii <= 0
    (i, j, APART)      z_ij <= 0                         only in a branch that parts i from j
    (i, j, TOGETHER)   z_ii - z_ij <= 0                  only in a branch that joins them

A *star* (i, j, h, g) has a fourth point. If t of the last three are with i, then t (t - 1) / 2 >= t - 1 of their pairs
are together, so

    z_ij + z_ih + z_ig - z_jh - z_jg - z_hg - z_ii <= 0.

In a table that has stars, the other cuts have NO_POINT as their fourth.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs

import numpy as np

NO_CUTS = np.empty((0, 3), np.intp)


def combination(const Py_ssize_t[:, :] cuts, const double[:] multipliers, weights):
    """The sum of the cuts' matrices times these multipliers, and a bound on the Frobenius norm of its rounding."""
    cdef Py_ssize_t n = len(weights), c, t, g
    cdef const double[::1] scales = 1 / np.sqrt(weights)
    lower, sizes = np.zeros((2, n, n))
    cdef double[::1] sums = lower.ravel(), magnitudes = sizes.ravel()
    cdef Py_ssize_t[::1] counts = np.zeros(n, np.intp)
    cdef Terms cut
    with nogil:
        for c in range(cuts.shape[0]):
            g = cuts[c, 3] if cuts.shape[1] > 3 else NO_POINT
            cut = terms(cuts[c, 0], cuts[c, 1], cuts[c, 2], g, &scales[0], n)
            for t in range(cut.count):
                sums[cut.place[t]] += multipliers[c] * cut.entry[t]
                magnitudes[cut.place[t]] += fabs(multipliers[c] * cut.entry[t])
            for t in range(cuts.shape[1]):
                if cuts[c, t] >= 0:
                    counts[cuts[c, t]] += 1
    matrix = lower + lower.T
    np.fill_diagonal(matrix, lower.diagonal())
    summands = np.max(counts)  # no place has more terms than one of its points has cuts
    return matrix, 2 * (summands + 8) * DBL_EPSILON * float(np.linalg.norm(sizes))
