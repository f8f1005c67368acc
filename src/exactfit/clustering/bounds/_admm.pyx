"""ADMM for the semidefinite relaxation with cuts. It only proposes multipliers, and nothing here is trusted.

It is Douglas and Rachford's splitting between {Z in a box, and the cuts} and {0 <= Z <= I, Ze = e, tr Z = k}. Without
limits on the sizes, the box is Z >= 0. One matrix, the state, holds both iterates: its nearest point in the box is Z,
and Z less the state is N over the penalty. Only its lower triangle is kept. Both projections are inexact, but each
starts from the last step's: the cuts' from their multipliers, and the other from the leading eigenvectors.
"""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memset

import numpy as np

from exactfit._core.stop cimport StopFlag
from exactfit._core.team cimport Team
from ._cuts cimport NO_POINT
from ._pool cimport Box, Pool, has_limits
from ._subspace cimport BAND, STRIP, Product, Subspace, Triangle, bands_in, multiply, padded, real, strips_in

from .spectral import project_off

BAND_ROWS = BAND

cdef double RELAXATION = 1.6  # over-relaxation, within the 1.5 to 1.8 that is usual for ADMM
cdef double STEP_ACCURACY = 0.3, ESTIMATE_ACCURACY = 0.03  # for `Subspace.refine`; a step's error is mended by the next
cdef double NOISE = 8  # about how many roundings of the trace a sum of Ritz values is off by
cdef double LIGHTEST = 1e-12  # points with less than this share of the weight are in no cut

cdef enum:
    SPARE_VECTORS = 5  # followed beyond the rank, so that it can grow; each widens every product
    SWEEPS = 2  # over the cuts in a step: few suffice, since their multipliers carry over


cdef struct Pass:  # over the matrices, a band at a time
    Py_ssize_t n, stride
    bint single
    void *state
    void *objective
    void *matrix
    void *roots         # of the weights
    Box box
    double z_share      # for `reflect`
    Product projection  # for `relax`: its rows from its factor


@cython.final
cdef class Admm:
    cdef readonly double penalty
    cdef public Pool pool, stars    # the former has all the other cuts
    cdef public Py_ssize_t spare    # vectors that are followed beyond the usual ones
    cdef Py_ssize_t k, rank
    cdef Pass matrices
    cdef Subspace subspace, probe   # the latter for estimates
    cdef object gram, weights, state, workspace
    cdef double[::1] shares         # the eigenvalues of the last projection
    cdef void *columns              # and its eigenvectors times those, as rows

    def __init__(self, gram, weights, Py_ssize_t k, double penalty, box, state, vectors):
        """The precision is that of `vectors`, which are for a `Subspace`. `box` is a `Box` as a pair."""
        cdef Py_ssize_t n = len(gram), stride = padded(n)
        self.gram, self.weights, self.k, self.penalty = gram, weights, k, penalty
        self.subspace, self.probe = Subspace(vectors), Subspace(vectors)
        self.pool, self.stars = Pool(weights, stride, self.single, False), Pool(weights, stride, self.single, True)
        self.shares = np.zeros(n)
        self.state = np.zeros((n, stride), vectors.dtype)
        self.state[:, :n] = state
        self.workspace = np.zeros((3 * n + 1, stride), vectors.dtype)
        np.divide(gram, penalty, out=self.workspace[:n, :n], casting="same_kind")
        self.workspace[3 * n, :n] = np.sqrt(weights)
        self.matrices.n, self.matrices.stride, self.matrices.single = n, stride, self.single
        self.matrices.box = Box(box[0], box[1])
        self.matrices.state, self.matrices.objective = start_of(self.state), start_of(self.workspace)
        self.matrices.matrix, self.matrices.roots = start_of(self.workspace[n:]), start_of(self.workspace[3 * n:])
        self.columns = start_of(self.workspace[2 * n:])

    @property
    def single(self):
        return self.subspace.single

    @property
    def width(self):
        return self.subspace.width

    @property
    def cut_count(self):
        """A star counts as two, since it takes about that much time and memory."""
        return self.pool.count + 2 * self.stars.count

    @property
    def nbytes(self):
        """About the memory that a branch takes."""
        return self.state.nbytes + self.subspace.tall.nbytes + self.subspace.small.nbytes + 80 * self.cut_count

    def widened(self):
        """The same in double precision."""
        box = self.matrices.box.least, self.matrices.box.most
        cdef Admm other = Admm(self.gram, self.weights, self.k, self.penalty, box, self.state[:, :self.matrices.n],
                               self.subspace.basis().astype(np.float64))
        other.pool, other.stars = self.pool.widened(), self.stars.widened()
        other.rank, other.shares = self.rank, self.shares.copy()
        return other

    def branch(self, cuts):
        """A copy with these cuts too. It shares its workspace, so only one of the two may step at a time."""
        cdef Admm other = Admm.__new__(Admm)
        other.gram, other.weights, other.k, other.penalty = self.gram, self.weights, self.k, self.penalty
        other.workspace, other.columns, other.probe = self.workspace, self.columns, self.probe
        other.subspace, other.rank, other.shares = Subspace(self.subspace.basis()), self.rank, self.shares.copy()
        other.pool = self.pool.renewed(cuts[np.argsort(cuts[:, 0])].astype(np.intc))
        other.stars = self.stars.renewed(np.empty((0, self.stars.points), np.intc))
        other.state, other.matrices = self.state.copy(), self.matrices
        other.matrices.state = start_of(other.state)
        return other

    def renew_vectors(self, Py_ssize_t count, Team team):
        """Follow this many exact eigenvectors of the matrix that the next step projects."""
        from scipy.linalg import eigh  # which, unlike NumPy's, stays in single precision

        cdef Py_ssize_t n = self.matrices.n
        with nogil:
            self.reflected(1, team)
        matrix = np.tril(self.workspace[n:2 * n, :n])
        matrix = matrix + matrix.T
        direction = np.sqrt(self.weights / self.weights.sum()).astype(matrix.dtype)
        project_off(matrix, direction)
        vectors = eigh(matrix, overwrite_a=True, check_finite=False, driver="evd")[1]
        others = np.delete(np.arange(n), np.abs(direction @ vectors).argmax())[::-1][:count]
        self.subspace = Subspace(np.linalg.qr(np.column_stack([direction, vectors[:, others]]))[0])

    def advance(self, Py_ssize_t steps, Team team, StopFlag stop):
        """Returns the number of steps taken, which is less only if the run has stopped."""
        cdef Py_ssize_t taken = 0
        with nogil:
            while taken < steps and not stop.poll():
                self.step(team)
                taken += 1
        return taken

    cdef int step(self, Team team) except -1 nogil:
        cdef Py_ssize_t _
        cdef Py_ssize_t extra = 2 + self.subspace.width // 8  # more would let the rank grow faster, at a cubic cost
        self.subspace.refine(self.reflected(1, team), extra, STEP_ACCURACY, team)
        self.project_values()
        self.subspace.width = min(self.subspace.width, self.rank + SPARE_VECTORS + self.rank // 8 + self.spare)
        if self.matrices.single:
            write_columns(self, <float *> self.columns)
        else:
            write_columns(self, <double *> self.columns)
        self.matrices.projection = Product(0, self.rank, 0, self.subspace.vectors, self.subspace.stride, 1,
                                           self.columns, self.matrices.stride, NULL, self.matrices.stride, False)
        team.share(relax_band, &self.matrices, bands_in(self.matrices.n))
        for _ in range(SWEEPS):
            self.stars.sweep(self.matrices.state, self.matrices.box)
            self.pool.sweep(self.matrices.state, self.matrices.box)
        return 0

    cdef Triangle reflected(self, double z_share, Team team) noexcept nogil:
        """This share of Z, plus the matrix B of `semidefinite` over the penalty."""
        self.matrices.z_share = z_share
        team.share(reflect_band, &self.matrices, bands_in(self.matrices.n))
        self.pool.subtract_from(self.matrices.matrix)
        self.stars.subtract_from(self.matrices.matrix)
        return Triangle(self.matrices.matrix, self.matrices.stride)

    cdef void project_values(self) noexcept nogil:
        """Set `shares` to the nearest vector to the Ritz values that has entries in [0, 1] and sums to k, with e's 1.

        As a level falls past the values, each gets a share that rises from zero, and is full once it is 1 below.
        """
        cdef const double *values = self.subspace.values
        cdef Py_ssize_t width = self.subspace.width, full = 1, rank = 1, j
        cdef double total = 0, level = -INFINITY, next_level
        while full < width:
            next_level = max(values[full] - 1, values[rank] if rank < width else -INFINITY)
            if rank > full and full + total - (rank - full) * next_level >= self.k:
                level = (full + total - self.k) / (rank - full)
                break
            if rank < width and values[rank] >= next_level:
                total += values[rank]
                rank += 1
            else:
                total -= values[full]
                full += 1
        self.rank, self.shares[0] = rank, 1
        for j in range(1, rank):
            self.shares[j] = min(max(values[j] - level, 0.0), 1.0)

    def estimate(self, Team team):
        """About the bound that the multipliers give. Ritz values stand for B's eigenvalues, so it errs upwards."""
        cdef Py_ssize_t j
        cdef double greatest = 0
        with nogil:
            self.probe.assign(self.subspace)
            self.probe.refine(self.reflected(0, team), 0, ESTIMATE_ACCURACY, team)
            for j in range(min(self.k, self.probe.width)):
                greatest += self.probe.values[j]
        estimate = self.gram.trace() * (1 + NOISE * np.finfo(self.state.dtype).eps.item()) - self.penalty * greatest
        if not has_limits(self.matrices.box):
            return estimate
        if self.matrices.single:
            return estimate + self.penalty * box_term(&self.matrices, <float *> self.matrices.roots)
        return estimate + self.penalty * box_term(&self.matrices, <double *> self.matrices.roots)

    cdef box_multipliers(self):
        """N."""
        state = np.tril(self.state[:, :self.matrices.n]).astype(np.float64)
        state += np.tril(state, -1).T
        Z = np.maximum(state, 0)
        np.fill_diagonal(Z, np.maximum(Z.diagonal(), self.matrices.box.least * self.weights))
        if self.matrices.box.most < INFINITY:
            roots = np.sqrt(self.weights)
            np.minimum(Z, np.outer(self.matrices.box.most * roots, roots), out=Z)
        return self.penalty * (Z - state)

    def multipliers(self):
        """N, the cuts that are not idle, and their multipliers."""
        cuts, multipliers = self.pool.in_use()
        if self.stars.count:
            stars, star_multipliers = self.stars.in_use()
            cuts = np.vstack([np.column_stack([cuts, np.full(len(cuts), NO_POINT)]), stars])
            multipliers = np.concatenate([multipliers, star_multipliers])
        return self.box_multipliers(), cuts, self.penalty * multipliers

    def embedding(self):
        """Rows whose inner products are the z of the last step, for weights that sum to one."""
        shares = self.weights / self.weights.sum()
        scales = (shares > LIGHTEST) / np.sqrt(np.maximum(shares, LIGHTEST))
        rows = self.subspace.basis()[:, :self.rank] * np.sqrt(self.shares[:self.rank]) * scales[:, None]
        return rows.astype(np.float32)


cdef void *start_of(array) except NULL:
    cdef unsigned char[:, ::1] raw = array.view(np.uint8)
    return &raw[0, 0]


cdef void write_columns(Admm admm, real *columns) noexcept nogil:
    cdef const real *vectors = <real *> admm.subspace.vectors
    cdef Py_ssize_t i, j
    for j in range(admm.rank):
        for i in range(admm.matrices.n):
            columns[j * admm.matrices.stride + i] = <real> admm.shares[j] * vectors[i * admm.subspace.stride + j]


cdef inline real in_box(real value, real least, real most) noexcept nogil:
    value = value if value > least else least
    return value if value < most else most


cdef inline real ceiling_of(const Pass *matrices, const real *roots, Py_ssize_t i) noexcept nogil:
    """Times root j, it is the most that Z_ij may be. It is kept finite, since a root may have underflowed."""
    return min(matrices.box.most * roots[i], 1e30) if matrices.box.most < INFINITY else 1e30


cdef double box_term(const Pass *matrices, const real *roots) noexcept nogil:
    """<N, Z> over the penalty."""
    cdef const real *state
    cdef Py_ssize_t i, j
    cdef real most, z, zero = 0
    cdef double total = 0
    for i in range(matrices.n):
        state, most = <real *> matrices.state + i * matrices.stride, ceiling_of(matrices, roots, i)
        for j in range(i):
            z = in_box(state[j], zero, most * roots[j])
            total += 2 * z * (z - state[j])
        z = in_box(state[i], <real> matrices.box.least * roots[i] * roots[i], most * roots[i])
        total += z * (z - state[i])
    return total


cdef void reflect_band(void *shared, Py_ssize_t index, Py_ssize_t _member) noexcept nogil:
    cdef const Pass *matrices = <Pass *> shared
    cdef Py_ssize_t first = BAND * (bands_in(matrices.n) - 1 - index), i  # the longest rows go first
    for i in range(first, min(first + BAND, matrices.n)):
        if matrices.single:
            reflect(matrices, <float *> matrices.roots, i)
        else:
            reflect(matrices, <double *> matrices.roots, i)


cdef inline void reflect(const Pass *matrices, const real *roots, Py_ssize_t i) noexcept nogil:
    cdef const real *state = <real *> matrices.state + i * matrices.stride
    cdef const real *objective = <real *> matrices.objective + i * matrices.stride
    cdef real *row = <real *> matrices.matrix + i * matrices.stride
    cdef real most = ceiling_of(matrices, roots, i), times = 1 + matrices.z_share, zero = 0
    cdef real least = matrices.box.least * roots[i]
    cdef Py_ssize_t j
    for j in range(i):
        row[j] = (times * in_box(state[j], zero, most * roots[j]) - state[j]) + objective[j]
    row[i] = ((times * in_box(state[i], least * roots[i], most * roots[i]) - state[i]) + objective[i]) / 2
    memset(row + i + 1, 0, (min(i // STRIP * STRIP + STRIP, matrices.n) - i - 1) * sizeof(real))


cdef void relax_band(void *shared, Py_ssize_t index, Py_ssize_t _member) noexcept nogil:
    cdef const Pass *matrices = <Pass *> shared
    cdef Py_ssize_t band = bands_in(matrices.n) - 1 - index, strip, first
    for strip in range(strips_in(band, matrices.n)):
        first = band * BAND + strip * STRIP
        if matrices.single:
            relax(matrices, <float *> matrices.roots, first)
        else:
            relax(matrices, <double *> matrices.roots, first)


cdef inline void relax(const Pass *matrices, const real *roots, Py_ssize_t first) noexcept nogil:
    """Move a strip of the state by the difference between the projection and Z."""
    cdef Product strip = matrices.projection
    cdef Py_ssize_t i, j
    cdef real *state
    cdef const real *target
    cdef real most, least, relaxation = RELAXATION, zero = 0
    strip.height = min(STRIP, matrices.n - first)
    strip.width = first + strip.height
    strip.a = <const real *> strip.a + first * strip.a_down
    strip.c = <real *> matrices.matrix + first * matrices.stride
    multiply(strip, real is float)
    for i in range(first, strip.width):
        state, target = <real *> matrices.state + i * matrices.stride, <real *> matrices.matrix + i * matrices.stride
        most, least = ceiling_of(matrices, roots, i), matrices.box.least * roots[i]
        for j in range(i):
            state[j] += relaxation * (target[j] - in_box(state[j], zero, most * roots[j]))
        state[i] += relaxation * (target[i] - in_box(state[i], least * roots[i], most * roots[i]))
