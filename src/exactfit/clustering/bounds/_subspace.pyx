"""Follow the leading eigenvectors of a matrix that changes a little at each step. Nothing here is part of a proof.

The first vector is a given direction e, and the others are kept orthogonal to it. At a step, each turns towards its own
residual by the best angle, and Rayleigh and Ritz's method then mixes them. Its small matrix is nearly diagonal, so a
sweep of Jacobi's rotations takes a fraction of LAPACK's time.
"""

cimport cython
from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport copysign, fabs, sqrt
from libc.string cimport memcpy, memset

import numpy as np

from exactfit._core.dense cimport add_scaled, dot, rescale


cdef extern from "subspace/subspace.h" nogil:
    ctypedef struct SubspaceTiles:
        void (*multiply_floats)(const Product *) noexcept nogil
        void (*multiply_doubles)(const Product *) noexcept nogil
        void (*rotate)(double *, Py_ssize_t, Py_ssize_t, const double *, const double *, bint) noexcept nogil

    const SubspaceTiles *subspace_tiles()


cdef const SubspaceTiles *tiles = subspace_tiles()

cdef enum:
    MAX_SWEEPS = 6  # enough for a matrix that is far from diagonal, as the first is
    SHARED_PRODUCT = 100_000  # multiply-adds; a smaller product takes no longer than handing it out

cdef double STEEPEST = 2.5  # the tangent of the widest turn, which keeps the vectors independent of each other
cdef double DEPENDENT = 0.01  # a vector is dropped if less of its squared length is outside the span of those before
cdef double FAR = 1e100  # as a diagonal entry, it sorts e first and dropped vectors last


cdef void multiply(Product product, bint single) noexcept nogil:
    if single:
        tiles.multiply_floats(&product)
    else:
        tiles.multiply_doubles(&product)


cdef struct Job:
    Product product
    bint single
    Py_ssize_t rows  # in a piece


cdef inline Product rows_of(const Job *job, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    cdef Product part = job.product
    cdef Py_ssize_t size = sizeof(float) if job.single else sizeof(double)
    part.height = min(count, part.height - first)
    part.a = <const char *> part.a + first * part.a_down * size
    part.c = <char *> part.c + first * part.c_down * size
    return part


cdef void multiply_rows(void *shared, Py_ssize_t index, Py_ssize_t _member) noexcept nogil:
    cdef const Job *job = <Job *> shared
    multiply(rows_of(job, index * job.rows, job.rows), job.single)


cdef void multiply_triangle(void *shared, Py_ssize_t band, Py_ssize_t _member) noexcept nogil:
    """One band of (L + L') B."""
    cdef const Job *job = <Job *> shared
    cdef Py_ssize_t n = job.product.height, size = sizeof(float) if job.single else sizeof(double), strip, first
    cdef Product part
    for strip in range(strips_in(band, n)):
        first = band * BAND + strip * STRIP
        part = rows_of(job, first, STRIP)
        part.depth = first + part.height
        multiply(part, job.single)
        part.a = <const char *> part.a + first * size
        part.b = <const char *> part.b + first * part.b_down * size
        part.a_down, part.a_across = 1, part.a_down
        part.depth, part.adds = n - first, True
        multiply(part, job.single)


cdef void share_product(Product product, bint single, Team team) noexcept nogil:
    cdef Py_ssize_t strips = SHARED_PRODUCT // (STRIP * product.depth * product.width) + 1
    cdef Job job = Job(product, single, STRIP * strips)
    team.share(multiply_rows, &job, (product.height + job.rows - 1) // job.rows)


@cython.final
cdef class Subspace:
    def __init__(self, vectors):
        """Orthonormal columns, of which e is the first, in the precision to work in."""
        self.n, self.single = len(vectors), vectors.dtype == np.float32
        self.reserve(vectors.shape[1])
        self.width = vectors.shape[1]
        self.tall[0, :, :self.width] = vectors

    def basis(self):
        return self.tall[0, :, :self.width]

    cdef int reserve(self, Py_ssize_t width) except -1:
        """Jacobi's rounds need a margin around the small matrices."""
        old = self.tall
        self.stride = padded(width + SUBSPACE_PADDING // 2 + 2)
        self.tall = np.zeros((4, self.n, self.stride), np.float32 if self.single else np.float64)
        if old is not None:
            self.tall[0, :, :self.width] = old[0, :, :self.width]
        self.small, self.order = np.zeros((6, self.stride, self.stride)), np.empty(self.stride, np.intp)
        cdef unsigned char[:, :, ::1] tall = self.tall.view(np.uint8)
        cdef double[:, :, ::1] small = self.small
        self.vectors, self.images = &tall[0, 0, 0], &tall[1, 0, 0]
        self.residuals, self.residual_images = &tall[2, 0, 0], &tall[3, 0, 0]
        self.mixture, self.overlaps, self.spare = &small[0, 0, 0], &small[1, 0, 0], &small[2, 0, 0]
        self.reduced, self.rotation = &small[3, 1, 1], &small[4, 1, 1]
        self.values, self.own, self.other = &small[5, 0, 0], &small[5, 1, 1], &small[5, 2, 1]
        self.lengths, self.quotients = &small[5, 3, 0], &small[5, 4, 0]
        return 0

    cdef int assign(self, Subspace source) except -1 nogil:
        """Take the vectors of another with as many rows and the same precision."""
        cdef Py_ssize_t i, size = sizeof(float) if self.single else sizeof(double)
        make_room(self, source.width)
        self.width = source.width
        for i in range(self.n):
            memcpy(<char *> self.vectors + i * self.stride * size, <char *> source.vectors + i * source.stride * size,
                   self.width * size)
        return 0

    cdef int refine(self, Triangle matrix, Py_ssize_t extra, double accuracy, Team team) except -1 nogil:
        """One step, in which up to `extra` residuals join the vectors. The caller may then lower `width`.

        The rotations end once the small matrix's entries off the diagonal have fallen by the factor `accuracy`.
        """
        extra = min(extra, self.n - self.width)
        make_room(self, self.width + extra)
        if self.single:
            step(self, <float *> self.mixture, matrix, extra, accuracy, team)
        else:
            step(self, <double *> self.mixture, matrix, extra, accuracy, team)
        return 0


cdef inline int make_room(Subspace self, Py_ssize_t width) except -1 nogil:
    if width + SUBSPACE_PADDING // 2 + 2 > self.stride:
        with gil:
            self.reserve(width)
    return 0


cdef void step(Subspace self, real *mixture, Triangle matrix, Py_ssize_t extra, double accuracy,
               Team team) noexcept nogil:
    cdef Py_ssize_t stride = self.stride, i, j, given
    apply(self, matrix, self.vectors, self.images, team)
    find_residuals(self, mixture, team)
    apply(self, matrix, self.residuals, self.residual_images, team)
    turn(self, mixture, extra)

    given = self.width
    inner_products(self, mixture, self.vectors, self.overlaps, team)
    inner_products(self, mixture, self.images, self.reduced, team)
    whiten(self)
    diagonalise(self, accuracy)
    rank_values(self)
    for i in range(given):
        for j in range(self.width):
            mixture[i * stride + j] = self.rotation[self.order[j] * stride + i]
    share_product(Product(self.n, given, self.width, self.vectors, stride, 1, mixture, stride, self.images, stride,
                          False), self.single, team)
    memcpy(self.vectors, self.images, self.n * stride * sizeof(real))


cdef void apply(Subspace self, Triangle matrix, const void *vectors, void *images, Team team) noexcept nogil:
    cdef Job job = Job(Product(self.n, self.n, self.width, matrix.entries, matrix.stride, 1, vectors, self.stride,
                               images, self.stride, False), self.single, BAND)
    team.share(multiply_triangle, &job, bands_in(self.n))


cdef void inner_products(Subspace self, real *mixture, const void *others, double *result, Team team) noexcept nogil:
    """Those of the vectors with the others, in `mixture` and again in `result`."""
    cdef Py_ssize_t stride = self.stride, i, j
    share_product(Product(self.width, self.n, self.width, self.vectors, 1, stride, others, stride, mixture, stride,
                          False), self.single, team)
    for i in range(self.width):
        for j in range(self.width):
            result[i * stride + j] = mixture[i * stride + j]


cdef void find_residuals(Subspace self, real *mixture, Team team) noexcept nogil:
    """The images' parts outside the span of the vectors.

    They are projected twice. What rounding leaves of the span would be most of a small residual, and a vector that
    turned towards that could cancel itself.
    """
    memcpy(self.residuals, self.images, self.n * self.stride * sizeof(real))
    project_residuals(self, mixture, self.reduced, team)
    project_residuals(self, mixture, self.spare, team)


cdef void project_residuals(Subspace self, real *mixture, double *parts, Team team) noexcept nogil:
    cdef Py_ssize_t stride = self.stride, i, j
    inner_products(self, mixture, self.residuals, parts, team)
    for i in range(self.width):
        for j in range(self.width):
            mixture[i * stride + j] = -mixture[i * stride + j]
    share_product(Product(self.n, self.width, self.width, self.vectors, stride, 1, mixture, stride, self.residuals,
                          stride, True), self.single, team)


cdef void turn(Subspace self, real *mixture, Py_ssize_t extra) noexcept nogil:
    """Turn each vector to the best in its plane with its residual, and add the longest residuals as new vectors."""
    cdef Py_ssize_t stride = self.stride, width = self.width, i, j, longest
    cdef real *squares = mixture
    cdef real *products = mixture + stride
    cdef real *cosines = mixture + 2 * stride
    cdef real *sines = mixture + 3 * stride
    cdef real *vectors = <real *> self.vectors
    cdef real *images = <real *> self.images
    cdef const real *residuals = <real *> self.residuals
    cdef const real *residual_images = <real *> self.residual_images
    cdef double noise = 10 * (FLT_EPSILON if real is float else DBL_EPSILON), length, half, tangent, scale
    memset(mixture, 0, 2 * stride * sizeof(real))
    for i in range(self.n):
        for j in range(width):
            squares[j] += residuals[i * stride + j] * residuals[i * stride + j]
            products[j] += residuals[i * stride + j] * residual_images[i * stride + j]
    for j in range(width):
        length = sqrt(squares[j])
        cosines[j], sines[j], self.lengths[j] = 1, 0, 0
        if j and length > noise * (sqrt(dot(self.reduced + j * stride, self.reduced + j * stride, width)) + 1e-3):
            half = (self.reduced[j * stride + j] - products[j] / squares[j]) / 2
            tangent = min((sqrt(half * half + squares[j]) - half) / length, STEEPEST)
            cosines[j] = 1 / sqrt(1 + tangent * tangent)
            sines[j], self.lengths[j] = tangent * cosines[j] / length, length
    for i in range(self.n):
        for j in range(width):
            vectors[i * stride + j] = cosines[j] * vectors[i * stride + j] + sines[j] * residuals[i * stride + j]
        for j in range(width):
            images[i * stride + j] = cosines[j] * images[i * stride + j] + sines[j] * residual_images[i * stride + j]
    while self.width < width + extra:
        longest = 0
        for j in range(width):
            longest = j if self.lengths[j] > self.lengths[longest] else longest
        if not longest:
            return
        scale, self.lengths[longest] = 1 / self.lengths[longest], 0
        for i in range(self.n):
            vectors[i * stride + self.width] = scale * residuals[i * stride + longest]
            images[i * stride + self.width] = scale * residual_images[i * stride + longest]
        self.width += 1


cdef void whiten(Subspace self) noexcept nogil:
    """Set `rotation` to the inverse of the overlaps' Cholesky factor, and change `reduced` to that orthonormal basis.

    It is Gram and Schmidt's method on the coefficients. A dropped vector gets a row of zeros.
    """
    cdef Py_ssize_t stride = self.stride, width = self.width, i, j
    cdef double *row
    cdef const double *overlaps
    cdef double left, part
    memset(self.rotation - stride - 1, 0, (width + 2) * stride * sizeof(double))
    for i in range(width):
        row, overlaps = self.rotation + i * stride, self.overlaps + i * stride
        row[i], left = 1, overlaps[i]
        for j in range(i):
            part = dot(self.rotation + j * stride, overlaps, j + 1)
            add_scaled(row, -part, self.rotation + j * stride, j + 1)
            left -= part * part
        rescale(row, 1 / sqrt(left) if left > DEPENDENT else 0, i + 1)
    multiply(Product(width, width, width, self.rotation, stride, 1, self.reduced, stride, self.spare, stride, False),
             False)
    for i in range(width):
        for j in range(width):
            self.overlaps[i * stride + j] = self.rotation[j * stride + i]
    multiply(Product(width, width, width, self.spare, stride, 1, self.overlaps, stride, self.reduced, stride, False),
             False)
    self.values[0] = self.reduced[0]
    for i in range(width):
        self.reduced[i] = self.reduced[i * stride] = 0
        memset(self.reduced + i * stride + width, 0, (stride - width) * sizeof(double))
        if not self.rotation[i * stride + i]:
            self.reduced[i * stride + i] = -FAR
    self.reduced[0] = FAR
    memset(self.reduced + width * stride - 1, 0, stride * sizeof(double))


cdef double off_diagonal(Subspace self) noexcept nogil:
    """The sum of the squares below the diagonal."""
    cdef Py_ssize_t i
    cdef double total = 0
    for i in range(self.width):
        total += dot(self.reduced + i * self.stride, self.reduced + i * self.stride, i)
    return total


cdef void diagonalise(Subspace self, double accuracy) noexcept nogil:
    """Each round rotates disjoint pairs of neighbours and swaps them, so that every pair meets once in a sweep."""
    cdef double enough = accuracy * accuracy * off_diagonal(self)
    cdef Py_ssize_t stride = self.stride, _, round, first, size
    for _ in range(MAX_SWEEPS):
        for round in range(self.width):
            first = -(round & 1)  # in odd rounds the first row is paired with the margin
            size = self.width - first
            choose_rotations(self, first)
            tiles.rotate(self.reduced + first * (stride + 1), stride, size, self.own + first, self.other + first, True)
            tiles.rotate(self.rotation + first * stride, stride, size, self.own + first, self.other + first, False)
        if off_diagonal(self) <= enough:
            return


cdef inline void choose_rotations(Subspace self, Py_ssize_t first) noexcept nogil:
    cdef Py_ssize_t stride = self.stride, p
    cdef double coupling, half, longer, scale
    self.own[first] = self.own[0] = self.own[self.width - 1] = self.own[self.width] = 1
    self.other[first] = self.other[0] = self.other[self.width - 1] = self.other[self.width] = 0
    for p in range(-first, self.width - 1, 2):
        coupling = self.reduced[(p + 1) * stride + p]
        half = (self.reduced[(p + 1) * (stride + 1)] - self.reduced[p * (stride + 1)]) / 2
        longer = copysign(fabs(half) + sqrt(half * half + coupling * coupling) + 1e-100, half)
        scale = 1 / sqrt(longer * longer + coupling * coupling)
        self.other[p] = self.other[p + 1] = longer * scale
        self.own[p], self.own[p + 1] = coupling * scale, -coupling * scale


cdef void rank_values(Subspace self) noexcept nogil:
    """Put the diagonal in falling order, and leave out the dropped vectors."""
    cdef Py_ssize_t i, place, kept = 0
    cdef double value
    for i in range(self.width):
        value, place = self.reduced[i * (self.stride + 1)], kept
        if not value > -FAR / 2:
            continue
        while place and self.quotients[place - 1] < value:
            self.quotients[place], self.order[place] = self.quotients[place - 1], self.order[place - 1]
            place -= 1
        self.quotients[place], self.order[place] = value, i
        kept += 1
    self.width = kept
    memcpy(self.values + 1, self.quotients + 1, (kept - 1) * sizeof(double))
