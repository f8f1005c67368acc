"""Share each row's weight among small cells by what it is worth to their flatness bounds, at the reach 1.

It steers, and proves nothing. A cell holds its rows on axes of its own, one line of `CELL_ROWS` floats for each axis,
in units of its first radius.
"""

cimport cython
from libc.math cimport exp, fabs, fmax, fmin, sqrt

from exactfit._core.stop cimport StopFlag
from exactfit._core.team cimport Team

import numpy as np


cdef enum:
    ROWS = 32
    MOST_AXES = 24
    LANES = 8
    PIECE_CELLS = 16  # for one thread at a time: some tens of microseconds
    PIECE_ROWS = 128

CELL_ROWS = ROWS

cdef double UNSEEN = 0.01  # the share of a cell's variance that its axes may leave out
cdef double LEAST_PROMISE = 0.1  # of the tail's root: a cell that proves less still moves as if it proved this
cdef double BLEND = 0.2  # of the tail's root: the width over which the lesser of two bounds takes over
cdef double LONGEST_STEP = 1.5  # in the logarithm of a share
cdef double TINY = 1e-12


cdef struct Spread:
    double tail
    double top
    double mean_square
    double mean_fourth


cdef struct Slopes:  # a bound on g(E), and its derivatives by the moments
    double value
    double tail
    double mean_square
    double mean_fourth


cdef inline float dot(const float *a, const float *b) noexcept nogil:
    """Summed in lanes, which lets the compiler use vectors."""
    cdef float sums[LANES]
    cdef int i, lane
    for lane in range(LANES):
        sums[lane] = 0
    for i in range(ROWS // LANES):
        for lane in range(LANES):
            sums[lane] += a[i * LANES + lane] * b[i * LANES + lane]
    return ((sums[0] + sums[4]) + (sums[1] + sums[5])) + ((sums[2] + sums[6]) + (sums[3] + sums[7]))


cdef inline float weighted_dot(const float *shares, const float *a, const float *b) noexcept nogil:
    cdef float weighted[ROWS]
    cdef int i
    for i in range(ROWS):
        weighted[i] = shares[i] * a[i]
    return dot(weighted, b)


cdef inline void add(float *to, float factor, const float *line) noexcept nogil:
    cdef int i
    for i in range(ROWS):
        to[i] += factor * line[i]


cdef inline void sum_squares(const float *lines, int count, float *squares) noexcept nogil:
    cdef int axis, i
    for i in range(ROWS):
        squares[i] = 0
    for axis in range(count):
        for i in range(ROWS):
            squares[i] += lines[axis * ROWS + i] * lines[axis * ROWS + i]


cdef int own_axes(float *given, int columns, float *lines, int most) noexcept nogil:
    """Gram-Schmidt, always towards the row that is farthest from the axes so far. It returns how many it took."""
    cdef float squares[ROWS]
    cdef float direction[MOST_AXES]
    cdef float left
    cdef int axis, column, i, farthest
    for axis in range(most):
        sum_squares(given, columns, squares)
        left = 0
        farthest = 0
        for i in range(ROWS):
            left += squares[i]
            if squares[i] > squares[farthest]:
                farthest = i
        if left <= UNSEEN * ROWS:
            return axis
        for column in range(columns):
            direction[column] = given[column * ROWS + farthest] / sqrt(squares[farthest])
            add(lines + axis * ROWS, direction[column], given + column * ROWS)
        for column in range(columns):
            add(given + column * ROWS, -direction[column], lines + axis * ROWS)
    return most


cdef inline void centre(float *lines, int rank, const float *shares, double *variances) noexcept nogil:
    cdef float *line
    cdef float mean
    cdef int axis, i
    for axis in range(rank):
        line = lines + axis * ROWS
        mean = dot(shares, line)
        for i in range(ROWS):
            line[i] -= mean
        variances[axis] = weighted_dot(shares, line, line)


cdef inline void rotate(float *first, float *second, float cosine, float sine) noexcept nogil:
    cdef float kept
    cdef int i
    for i in range(ROWS):
        kept = first[i]
        first[i] = cosine * kept + sine * second[i]
        second[i] = cosine * second[i] - sine * kept


cdef inline void sweep(float *lines, int rank, int leading, const float *shares, double *variances) noexcept nogil:
    """One sweep of Jacobi's method, which brings the leading axes nearer to the principal ones, the largest first.

    The axes are kept from one call to the next, and the shares change slowly, so one sweep a call is enough.
    """
    cdef double covariance, half_gap, root, along, across, length
    cdef int a, b
    for a in range(leading):
        for b in range(a + 1, rank):
            covariance = weighted_dot(shares, lines + a * ROWS, lines + b * ROWS)
            half_gap = (variances[a] - variances[b]) / 2
            if fabs(covariance) <= 0.1 * half_gap + TINY and half_gap >= -TINY:  # a turn of under three degrees
                continue
            root = sqrt(half_gap * half_gap + covariance * covariance)
            along = root + half_gap if half_gap > 0 else covariance
            across = covariance if half_gap > 0 else root - half_gap
            length = sqrt(along * along + across * across)
            rotate(lines + a * ROWS, lines + b * ROWS, along / length, across / length)
            variances[a] += root - half_gap
            variances[b] -= root - half_gap


cdef inline double residuals(
    const float *lines, int rank, int dim, const double *variances, float *squares
) noexcept nogil:
    """Write the rows' squared distances from the best plane, and return their mean, the tail.

    Axes whose variance is near the cut count in part. A sharp cut would flip between them from one call to the next.
    """
    cdef double parts[MOST_AXES]
    cdef double cut = fmax(variances[dim - 1] * variances[dim], 0) + TINY if dim else 1 / TINY  # squared
    cdef double tail = TINY, counted = TINY, ratio
    cdef float part
    cdef int axis, i
    for axis in range(rank):
        ratio = variances[axis] * variances[axis] / cut
        parts[axis] = 1 / (1 + (ratio * ratio) * (ratio * ratio))
        counted += parts[axis] * fmax(variances[axis], 0)
        if axis >= dim:
            tail += fmax(variances[axis], 0)
    for i in range(ROWS):
        squares[i] = 0
    for axis in range(rank):
        part = parts[axis] * tail / counted
        for i in range(ROWS):
            squares[i] += part * lines[axis * ROWS + i] * lines[axis * ROWS + i]
    return tail


cdef inline Slopes through_mean(Spread cell) noexcept nogil:
    """Step 4 of `bending` at s = 0."""
    cdef double spread = sqrt(cell.tail), bending = sqrt(cell.mean_fourth)
    return Slopes(value=spread - bending / 2, tail=0.5 / spread, mean_square=0, mean_fourth=-0.25 / bending)


cdef inline Slopes round_cell(Spread cell, double guess) noexcept nogil:
    """Step 4 where step 5 takes over, at s = rms(r) + g(E), by one of Newton's steps from a guess of g(E)."""
    cdef double radius = sqrt(cell.mean_square)
    cdef double s = radius + guess
    cdef double widening = 2 * cell.mean_square + 4 * cell.top
    cdef double spread = sqrt(cell.tail + s * s)
    cdef double bending = sqrt(cell.mean_fourth + (widening + s * s) * s * s)
    cdef double by_s = fmin(s / spread - (widening / 2 + s * s) * s / bending, 0)
    cdef double by_mean_square = by_s / (2 * radius) - s * s * widening / (4 * bending * cell.mean_square)
    cdef double damping = 1 / (1 - by_s)
    return Slopes(
        value=damping * (spread - bending / 2 - by_s * guess),
        tail=damping * 0.5 / spread,
        mean_square=damping * by_mean_square,
        mean_fourth=damping * -0.25 / bending,
    )


cdef inline Slopes lesser(Spread cell) noexcept nogil:
    cdef Slopes near = through_mean(cell)
    cdef Slopes far = round_cell(cell, fmax(near.value, 0))
    cdef double part = fmin(fmax(0.5 + (near.value - far.value) / (BLEND * sqrt(cell.tail)), 0), 1)
    return Slopes(
        value=fmin(near.value, far.value),
        tail=near.tail + part * (far.tail - near.tail),
        mean_square=part * far.mean_square,
        mean_fourth=near.mean_fourth + part * (far.mean_fourth - near.mean_fourth),
    )


cdef double cell_gains(
    float *lines, int rank, int dim, double radius, const double *weights, double *gains
) noexcept nogil:
    cdef float shares[ROWS]
    cdef float squares[ROWS]
    cdef float off_plane[ROWS]
    cdef float fourths[ROWS]
    cdef double variances[MOST_AXES]
    cdef double mass = 0, unit = radius * radius, tail, promise, slope
    cdef int axis, i
    for i in range(ROWS):
        mass += weights[i]
    for i in range(ROWS):
        shares[i] = weights[i] / mass + TINY
    centre(lines, rank, shares, variances)
    sweep(lines, rank, dim + 1, shares, variances)
    tail = residuals(lines, rank, dim, variances, off_plane)
    sum_squares(lines, rank, squares)
    for i in range(ROWS):
        fourths[i] = squares[i] * squares[i]
    cdef Spread cell = Spread(
        tail=unit * tail,
        top=unit * variances[0],
        mean_square=unit * (dot(shares, squares) + TINY),
        mean_fourth=unit * unit * (dot(shares, fourths) + TINY),
    )
    for axis in range(rank):  # a row also moves the mean, from which the fourth powers are taken
        add(fourths, -4 * weighted_dot(shares, squares, lines + axis * ROWS), lines + axis * ROWS)

    cdef Slopes bound = lesser(cell)
    promise = fmax(bound.value, LEAST_PROMISE * sqrt(cell.tail))
    for i in range(ROWS):
        slope = bound.tail * (unit * off_plane[i] - cell.tail)
        slope += bound.mean_square * (unit * squares[i] - cell.mean_square)
        slope += bound.mean_fourth * (unit * unit * fourths[i] - cell.mean_fourth)
        gains[i] = promise * (bound.value + 2 * slope)
    return promise * sqrt(cell.tail)


@cython.final
cdef class Sharing:
    """A *place* is one member of one cell. The radii are the cells' own, and must be positive."""

    cdef const double[:, ::1] points
    cdef const double[::1] weights, radii
    cdef const Py_ssize_t[:, ::1] members
    cdef int dim
    cdef float[:, :, ::1] lines
    cdef int[::1] ranks             # how many of its lines each cell uses
    # Each is in the order in which it is written, so that threads do not write to the same cache lines.
    cdef double[::1] gains          # of each place
    cdef double[::1] shares         # of each place, in the order of `places`
    cdef double[::1] sizes          # a usual size of each cell's gains
    cdef double[::1] unused         # a row that harms all its cells keeps its weight here
    cdef const Py_ssize_t[::1] starts, places  # those of each row
    cdef const Py_ssize_t[::1] turns           # where each place comes in `places`
    cdef double step

    def __init__(self, points, weights, members, radii, int dim, int most_axes):
        if points.shape[1] > MOST_AXES or most_axes > MOST_AXES or members.shape[1] != ROWS:
            raise ValueError("the cells do not have the shape that the kernel was compiled for")
        self.points, self.weights, self.members, self.radii, self.dim = points, weights, members, radii, dim
        self.lines = np.zeros((len(members), most_axes, ROWS), np.float32)
        self.ranks, self.sizes = np.zeros(len(members), np.intc), np.zeros(len(members))
        self.shares, self.gains, self.unused = np.ones(members.size), np.zeros(members.size), np.ones(len(points))
        self.starts, self.places, self.turns = places_by_row(members.ravel(), len(points))

    def run(self, const double[::1] steps, Team team, StopFlag stop):
        """Take these multiplicative steps. Returns the shares, which sum to at most 1 for a row, and the mean rank."""
        cdef Py_ssize_t i, cell_pieces = (self.members.shape[0] + PIECE_CELLS - 1) // PIECE_CELLS
        cdef Py_ssize_t row_pieces = (self.points.shape[0] + PIECE_ROWS - 1) // PIECE_ROWS
        with nogil:
            team.share(localise_cells, <void *> self, cell_pieces)
            self.step = 0
            team.share(move_rows, <void *> self, row_pieces)
            for i in range(steps.shape[0]):
                if stop.poll():
                    break
                self.step = steps[i]
                team.share(price_cells, <void *> self, cell_pieces)
                team.share(move_rows, <void *> self, row_pieces)
        shares = np.take(self.shares, self.turns).reshape(-1, ROWS)
        return shares, np.sum(self.ranks) / max(self.ranks.shape[0], 1)

    cdef void localise(self, Py_ssize_t cell) noexcept nogil:
        cdef float given[MOST_AXES * ROWS]
        cdef const Py_ssize_t *members = &self.members[cell, 0]
        cdef double mean
        cdef Py_ssize_t column, i
        for column in range(self.points.shape[1]):
            mean = 0
            for i in range(ROWS):
                mean += self.points[members[i], column] / <double> ROWS
            for i in range(ROWS):
                given[column * ROWS + i] = (self.points[members[i], column] - mean) / self.radii[cell]
        self.ranks[cell] = own_axes(given, self.points.shape[1], &self.lines[cell, 0, 0], self.lines.shape[1])

    cdef void price(self, Py_ssize_t cell) noexcept nogil:
        """About the derivative of the cell's mass times g(E)^2 by each weight. With at most `dim` axes, it is zero."""
        cdef double weights[ROWS]
        cdef Py_ssize_t i
        if self.ranks[cell] <= self.dim:
            return
        for i in range(ROWS):
            weights[i] = self.shares[self.turns[cell * ROWS + i]] * self.weights[self.members[cell, i]]
        self.sizes[cell] = cell_gains(&self.lines[cell, 0, 0], self.ranks[cell], self.dim, self.radii[cell], weights,
                                      &self.gains[cell * ROWS])

    cdef void move(self, Py_ssize_t row) noexcept nogil:
        """Move the row's weight towards the cells that gain more than its mean from it."""
        cdef Py_ssize_t i, place
        cdef double given = 0, mean_gain = 0, size = 0
        for i in range(self.starts[row], self.starts[row + 1]):
            place = self.places[i]
            given += self.shares[i]
            mean_gain += self.shares[i] * self.gains[place]
            size += self.shares[i] * self.sizes[place // ROWS]
        cdef double rate = self.step * given / fmax(size, 1e-100)
        self.unused[row] *= factor(-rate * mean_gain)
        cdef double total = self.unused[row]
        for i in range(self.starts[row], self.starts[row + 1]):
            place = self.places[i]
            self.shares[i] *= factor(rate * (self.gains[place] - mean_gain))
            total += self.shares[i]
        self.unused[row] /= total
        for i in range(self.starts[row], self.starts[row + 1]):
            self.shares[i] /= total


cdef void localise_cells(void *sharing, Py_ssize_t piece, Py_ssize_t member) noexcept nogil:
    cdef Py_ssize_t cell
    for cell in range(piece * PIECE_CELLS, min((piece + 1) * PIECE_CELLS, (<Sharing> sharing).members.shape[0])):
        (<Sharing> sharing).localise(cell)


cdef void price_cells(void *sharing, Py_ssize_t piece, Py_ssize_t member) noexcept nogil:
    cdef Py_ssize_t cell
    for cell in range(piece * PIECE_CELLS, min((piece + 1) * PIECE_CELLS, (<Sharing> sharing).members.shape[0])):
        (<Sharing> sharing).price(cell)


cdef void move_rows(void *sharing, Py_ssize_t piece, Py_ssize_t member) noexcept nogil:
    cdef Py_ssize_t row
    for row in range(piece * PIECE_ROWS, min((piece + 1) * PIECE_ROWS, (<Sharing> sharing).points.shape[0])):
        (<Sharing> sharing).move(row)


cdef inline double factor(double logarithm) noexcept nogil:
    return exp(min(logarithm, LONGEST_STEP) if logarithm > -LONGEST_STEP else -LONGEST_STEP)


cdef places_by_row(const Py_ssize_t[::1] rows, Py_ssize_t count):
    """Where each row's places begin, all the places in that order, and its inverse; by a counting sort."""
    starts = np.r_[0, np.bincount(rows, minlength=count).cumsum()]
    cdef Py_ssize_t[::1] ends = starts.copy(), places, turns
    cdef Py_ssize_t place
    places, turns = np.empty((2, rows.shape[0]), np.intp)
    for place in range(rows.shape[0]):
        turns[place] = ends[rows[place]]
        places[turns[place]] = place
        ends[rows[place]] += 1
    return starts, places, turns
