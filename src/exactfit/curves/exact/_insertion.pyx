"""How much the points that an order leaves out must add to its bound, wherever they are put.

For duals no longer than T, `Chain`'s inequality gives

    loss >= 2 sum u_e . (x_(e+1) - x_e) - 2 L T - sum |u_i - u_(i-1)|^2 / w_i.

Put a point x of weight w into the edge from a to b, and replace that edge's dual u by p from a to x and q from x to b.
A vertex may see the duals on both its sides change, by s and t, and |s - t|^2 <= 2 |s|^2 + 2 |t|^2 parts the two. So
with A = 2 / w_a and B = 2 / w_b, the bound rises by at least the sum, over the edges that get a point, of the *gain*

    2 p . (x - a') + 2 q . (b' - x) - A |p|^2 - B |q|^2 - |p - q|^2 / w - K,

for any p and q no longer than T. The anchors are a' = y_a - A u and b' = y_b + B u, where the duals put a and b at y_a
and y_b, and K makes the gain zero at p = q = u. The best p and q lie in the plane of x - a' and b' - x, whatever the
dimension. Every gap of a `GroupedChain` counts as an edge, with a group's least weight for whichever member is its end.
If only one edge gets a point, no vertex sees two changes, and A and B may be halved.

A full order puts every waiting point into some edge. Skipping all but one in each edge never lengthens the path, so the
order adds at least the sum, over the edges, of the greatest gain of a point in it. `add_up` bounds that for all orders.
"""

cimport cython
from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, sqrt

from ._chain cimport first_edge, last_edge
from ._groups cimport MOST_GAPS, GroupedChain, all_of

import numpy as np

cdef double LEAST_PRICE = 0.01  # of what is missing: a smaller one is not worth a pass over the table


cdef struct Plane:
    double x
    double y


@cython.final
cdef class Insertion:
    def __init__(self, GroupedChain grouped):
        self.grouped = grouped
        self.anchors_a, self.anchors_b = np.zeros((2, grouped.chain.dim, grouped.duals.shape[0]))

    cdef void start(self, bint alone) noexcept nogil:
        """Take the gaps of the grouped chain, which must have been certified with some tension, as the edges.

        The gains of a point that is put in `alone` are higher, but do not add up.
        """
        cdef double tension = self.grouped.tension, extent = self.grouped.extent, sides = 1 if alone else 2
        cdef double give_a, give_b, present, dual_size
        cdef Py_ssize_t e, d, a, b
        cdef const double *u
        for e in range(self.grouped.gap_count):
            a = self.grouped.gaps[e].group
            b = a + (self.grouped.gaps[e].before == all_of(&self.grouped.groups[a]))
            give_a, give_b = sides * self.grouped.give[a], sides * self.grouped.give[b]
            u = &self.grouped.duals[e, 0]
            present = 0
            for d in range(self.grouped.chain.dim):
                self.anchors_a[d, e] = self.grouped.vertices[a, d] - give_a * u[d]
                self.anchors_b[d, e] = self.grouped.vertices[b, d] + give_b * u[d]
                present += u[d] * (2 * (self.grouped.vertices[b, d] - self.grouped.vertices[a, d])
                                   + (give_a + give_b) * u[d])
            # An inner gap's dual is a sum, whose rounding goes with the size of its terms.
            dual_size = tension + (extent / self.grouped.chain.inverse_weight[a] if a == b else 0)
            self.edges.present[e] = present + 16 * self.grouped.rounding * tension * (
                extent + (give_a + give_b) * dual_size)
            self.edges.give_a[e], self.edges.give_b[e], self.edges.pooled[e] = give_a, give_b, 1 / (give_a + give_b)
            self.edges.reach_a[e] = tension if a >= first_edge(self.grouped.chain) else 0
            self.edges.reach_b[e] = tension if b <= last_edge(self.grouped.chain) + 1 else 0
        self.grouped.chain.work += self.grouped.gap_count * (8 + 2 * self.grouped.chain.dim)

    cdef void try_point(self, const double *x, double weight) noexcept nogil:
        """Set every edge's gain, from the best value common to p and q, then the best p and the best q in turn."""
        cdef double squares[MOST_GAPS]
        cdef double along[MOST_GAPS]
        cdef double across[MOST_GAPS]
        cdef Edges *edges = &self.edges
        cdef Py_ssize_t e, count = self.grouped.gap_count
        cdef double give = 1 / weight, gain, lead, scale_p, scale_q
        cdef Plane lead_q, p, q
        in_plane(x, &self.anchors_a[0, 0], &self.anchors_b[0, 0], self.anchors_a.shape[1], self.grouped.chain.dim,
                 count, squares, along, across)
        for e in range(count):
            lead = sqrt(squares[e])
            lead_q = Plane(along[e] * lead, sqrt(across[e]))
            q = Plane(lead + lead_q.x, lead_q.y)
            q = times(q, within(q, edges.reach_b[e], edges.pooled[e]))
            p = Plane(lead + give * q.x, give * q.y)
            scale_p = within(p, edges.reach_a[e], 1 / (give + edges.give_a[e]))
            p = times(p, scale_p)
            q = Plane(lead_q.x + give * p.x, lead_q.y + give * p.y)
            scale_q = within(q, edges.reach_b[e], 1 / (give + edges.give_b[e]))
            q = times(q, scale_q)
            gain = (2 * (p.x * lead + q.x * lead_q.x + q.y * lead_q.y) - edges.present[e] - edges.give_a[e] * square(p)
                    - edges.give_b[e] * square(q) - give * square(Plane(p.x - q.x, p.y - q.y)))
            edges.gain[e] = gain if gain > 0 else 0  # also if it is not a number
            edges.scale_p[e], edges.scale_q[e] = scale_p, scale_q
        self.grouped.chain.work += count * (14 + 0.7 * self.grouped.chain.dim)

    cdef (double, double) stretches(self, Py_ssize_t e, double weight) noexcept nogil:
        """A guess at those of the two edges that the point last tried would make of edge e."""
        cdef double scale_p = self.edges.scale_p[e], scale_q = self.edges.scale_q[e]
        return (max(1 / scale_p - 1 / weight - self.edges.give_a[e], 0.0) if scale_p else 0,
                max(1 / scale_q - 1 / weight - self.edges.give_b[e], 0.0) if scale_q else 0)

    cdef double add_up(self, double *gains, Py_ssize_t points, double enough) noexcept nogil:
        """What every order adds, from a row of gains for each point. Each is left as what its slot adds beyond that.

        Give a point its least gain as a price, and lower each gain g to max(g, h) - price, where h is that point's gain
        in the same edge, if that is less. The edge that the point goes to has then lost the price at least, and no edge
        has risen. Points are priced in turn, the dearest first, until the total is `enough` or the prices are small.
        """
        cdef double charged[MOST_GAPS]
        cdef double total = 0, price, least
        cdef double *row
        cdef Py_ssize_t i, e, dearest, count = self.grouped.gap_count
        for _ in range(points):
            price, dearest = 0, 0
            for i in range(points):
                row, least = gains + i * count, INFINITY
                for e in range(count):
                    least = min(least, row[e])
                if least > price:
                    price, dearest = least, i
            self.grouped.chain.work += points * count
            if not price > LEAST_PRICE * (enough - total):
                break
            total += price
            for e in range(count):
                charged[e] = gains[dearest * count + e]
            for i in range(points):
                row = gains + i * count
                for e in range(count):
                    row[e] = min(row[e], max(row[e], charged[e]) - price)
            if total >= enough:
                break
        return total


cdef inline void in_plane(const double *x, const double *anchors_a, const double *anchors_b, Py_ssize_t stride,
                          Py_ssize_t dim, Py_ssize_t count, double *squares, double *along,
                          double *across) noexcept nogil:
    """For each edge, |x - a'|^2; and b' - x as a multiple of x - a', with the square of what that leaves."""
    cdef Py_ssize_t e, d
    cdef double lead, rest
    for e in range(count):
        squares[e] = along[e] = across[e] = 0
    for d in range(dim):
        for e in range(count):
            lead = x[d] - anchors_a[d * stride + e]
            squares[e] += lead * lead
            along[e] += lead * (anchors_b[d * stride + e] - x[d])
    for e in range(count):
        along[e] /= squares[e] + DBL_MIN
    for d in range(dim):
        for e in range(count):
            rest = anchors_b[d * stride + e] - x[d] - along[e] * (x[d] - anchors_a[d * stride + e])
            across[e] += rest * rest


cdef inline double square(Plane v) noexcept nogil:
    return v.x * v.x + v.y * v.y


cdef inline Plane times(Plane v, double factor) noexcept nogil:
    return Plane(factor * v.x, factor * v.y)


cdef inline double within(Plane v, double reach, double factor) noexcept nogil:
    """The factor, or a smaller one that takes v no farther than `reach`."""
    return min(factor, reach / sqrt(square(v) + DBL_MIN))
