"""Cover rows with charts of one radius, each fitted by robust local regression.

The first rows that no chart covers yet are seeds. A few linear fits bring a centre from one down onto the rows' ridge,
and two regressions then give the chart. The rows are in random order, so the first few in a ball are a sample of it.

Seeds that are far apart seldom cover each other, so a *wave* of them is fitted at once, on any number of threads.
"""

cimport cython
from libc.math cimport INFINITY, pow, sqrt
from libc.string cimport memcpy, memmove, memset

from exactfit._core.dense cimport add_scaled, cholesky, dot, rescale, solve_factored, squared_distance, subtract
from exactfit._core.stop cimport StopFlag
from exactfit._core.team cimport Team

from ..maps._chart cimport Sizes, along, derivatives_at, monomials, orthonormalise, point_at

import numpy as np


cdef enum:
    WAVE = 32  # seeds at most: two for each of 16 threads
    CANDIDATES = 128  # rows that are looked at to fill a wave
    CENTERINGS = 4
    CENTERING_ROWS = 64  # place a centre to an eighth of the noise
    POWER_STEPS = 3  # each multiplies a tangent's error by a third at most, in any chart that will be kept
    SCREENING_AXES = 3  # the leading axes rule out most rows as members of a ball

MOST_THREADS = WAVE

cdef double APART = 0.7  # in radii, between the seeds of a wave; a chart of a surface covers rows out to 0.5
cdef double SETTLED = 0.15  # a centre that moved by less than this share of the radius stays
cdef double OUTLYING = 20  # a squared residual of so many medians has a quarter of its weight: 3 sigma in one normal
cdef double FAR_MEMBER = 8  # the same for a squared distance from the members' middle; an even spread reaches 4
cdef double COUNTED = 0.25  # a member with less of its weight than this does not extend the chart
cdef double COVERED = 0.25  # the share of a chart's volume whose rows seed no other; about eight charts then overlap
cdef double PATCH = 0.85  # the share of the radius out to which rows are projected; a regression is poor at its rim
cdef double RIDGE = 1e-6  # settles the terms that a degenerate neighbourhood leaves open


@cython.final
cdef class Covering:
    """A chart takes the rows within `radius` of its centre, or the nearest `least` if those are more."""

    cdef const double[:, ::1] points
    cdef double apart_square
    cdef Team team
    cdef list fits                  # one for each seed of a wave
    cdef void *wave[WAVE]           # the same, for use without the GIL
    cdef Py_ssize_t taken, fitted   # of the wave
    cdef Py_ssize_t first_open      # every row before it is covered
    cdef unsigned char[::1] covered
    cdef tuple arguments            # of a `LocalFit`
    cdef readonly Py_ssize_t scanned, visited, widened  # rows, members, and charts that needed more than the radius

    def __init__(self, points, masses, Py_ssize_t dim, Py_ssize_t terms, double radius, Py_ssize_t least, Team team):
        self.points, self.apart_square, self.team = points, (APART * radius) ** 2, team
        self.covered = np.zeros(len(points), np.uint8)
        self.fits, self.arguments = [], (points, masses, dim, terms, radius, least)

    @property
    def complete(self):
        return self.first_open == self.covered.shape[0]

    def next_chart(self, StopFlag stop, const double[:, ::1] others, Py_ssize_t wanted):
        """One more chart, which holds until the next call; or None once every row is covered or the run has stopped.

        Its spreads are those of `others`; once those have been None, they must stay so. No more charts than are still
        `wanted` are fitted ahead.
        """
        cdef LocalFit fit
        while not (self.complete or stop.poll()):
            if self.taken == self.fitted:
                self.fit_wave(others, min(wanted, <Py_ssize_t> WAVE))
            fit = self.fits[self.taken]
            self.taken += 1
            self.scanned += fit.scanned
            self.visited += fit.visited
            if not self.covered[fit.seed]:
                self.accept(fit)
                if fit.is_fitted:
                    return fit
        return None

    cdef fit_wave(self, const double[:, ::1] others, Py_ssize_t most):
        cdef Py_ssize_t seed = self.first_open
        cdef LocalFit fit
        self.taken = self.fitted = 0
        for _ in range(CANDIDATES):
            if self.is_apart(seed):
                if self.fitted == len(self.fits):
                    self.fits.append(LocalFit(*self.arguments))
                fit = self.fits[self.fitted]
                fit.seed, fit.others, fit.probes = seed, others, others is not None
                self.wave[self.fitted] = <void *> fit
                self.fitted += 1
            seed = self.next_open(seed + 1)
            if self.fitted == most or seed == self.covered.shape[0]:
                break
        with nogil:
            self.team.share(fit_one, self.wave, self.fitted)

    cdef bint is_apart(self, Py_ssize_t row) noexcept:
        """From the wave's seeds so far. If the last wave's charts were wider than the radius, so are the gaps."""
        cdef Py_ssize_t i
        cdef LocalFit fit
        for i in range(self.fitted):
            fit = self.fits[i]
            if squared_distance(&self.points[row, 0], &self.points[fit.seed, 0], self.points.shape[1]) < max(
                    self.apart_square, APART * APART * fit.ball_square):
                return False
        return True

    cdef void accept(self, LocalFit fit) noexcept:
        cdef Py_ssize_t i
        for i in range(fit.middle_count):
            self.covered[fit.middle[i]] = True
        self.covered[fit.seed] = True
        self.first_open = self.next_open(self.first_open)
        self.widened += fit.is_widened

    cdef Py_ssize_t next_open(self, Py_ssize_t row) noexcept:
        while row < self.covered.shape[0] and self.covered[row]:
            row += 1
        return row


cdef void fit_one(void *wave, Py_ssize_t index, Py_ssize_t member) noexcept nogil:
    (<LocalFit> (<void **> wave)[index]).fit()


@cython.final
cdef class LocalFit:
    """The workspace for one chart, and the chart that it last fitted."""

    cdef Sizes sizes
    cdef const double[:, ::1] points
    cdef const double[::1] masses
    cdef double radius_square, ball_square  # as asked, and of the ball that was last gathered
    cdef Py_ssize_t least, count, seed
    cdef Py_ssize_t[::1] members, closest
    cdef Py_ssize_t[::1] middle  # the rows that the chart covers
    cdef Py_ssize_t middle_count
    cdef const double[:, ::1] others  # held-out rows, if it `probes`
    cdef bint probes, is_fitted, is_widened
    cdef double[::1] closest_squares, center, offset, image, terms
    cdef double[::1] residuals, trust, scratch  # for each member
    cdef double[:, ::1] coordinates, normal, spread
    cdef readonly double[:, ::1] coefficients, tangents, box
    cdef readonly double extent  # the farthest that a member lies from the centre, along the tangents
    cdef readonly double scatter  # the members' median squared residual
    cdef readonly double tangential, normal_spread  # as `measure_spreads` leaves them
    cdef Py_ssize_t scanned, visited

    def __init__(self, points, masses, Py_ssize_t dim, Py_ssize_t terms, double radius, Py_ssize_t least):
        n, width = points.shape
        self.points, self.masses, self.sizes = points, masses, Sizes(dim, width, terms)
        self.radius_square, self.least = radius * radius, min(least, n)
        self.middle, self.members, self.closest = np.empty(n, np.intp), np.empty(n, np.intp), np.empty(least, np.intp)
        self.closest_squares, self.terms = np.empty(least), np.empty(terms)
        self.center, self.offset, self.image = np.empty((3, width))
        self.residuals, self.trust, self.scratch = np.empty((3, n))
        self.coordinates, self.normal, self.box = np.empty((n, dim)), np.empty((terms, terms)), np.empty((2, dim))
        self.tangents, self.spread = np.empty((2, dim, width))
        self.coefficients = np.empty((terms, width))

    cdef void fit(self) noexcept nogil:
        self.scanned = self.visited = self.middle_count = 0
        self.is_widened = False
        self.is_fitted = self.fit_chart(&self.points[self.seed, 0])
        if self.is_fitted and self.probes:
            self.measure_spreads()

    cdef void measure_spreads(self) noexcept nogil:
        """How other rows in the chart's ball spread along a tangent, on average, and along its widest normal.

        Both are sums of squares, in units of the ball. Where a chart only follows noise they are about equal.
        """
        cdef Py_ssize_t i, width = self.sizes.width, dim = self.sizes.dim
        cdef double *widest = &self.spread[0, 0]
        cdef double tangential = 0, normal = 0
        self.widest_normal(widest)
        for i in range(self.others.shape[0]):
            if squared_distance(&self.others[i, 0], &self.center[0], width) <= self.ball_square:
                self.residual_of(&self.others[i, 0], &self.coordinates[0, 0])
                tangential += dot(&self.coordinates[0, 0], &self.coordinates[0, 0], dim) / dim
                normal += pow(dot(&self.offset[0], widest, width), 2)
        self.scanned += self.others.shape[0]
        self.tangential, self.normal_spread = tangential / self.ball_square, normal / self.ball_square

    cdef bint fit_chart(self, const double *seed) noexcept nogil:
        cdef Py_ssize_t width = self.sizes.width
        cdef int _round
        cdef bint settled = False
        memcpy(&self.center[0], seed, width * sizeof(double))
        for _round in range(CENTERINGS):
            self.gather(max(CENTERING_ROWS, 2 * self.least))
            if not (self.fit_plane() and self.regress()):
                return False
            self.foot_of(seed, &self.image[0])
            settled = squared_distance(&self.image[0], &self.center[0], width) < SETTLED * SETTLED * self.ball_square
            memcpy(&self.center[0], &self.image[0], width * sizeof(double))
            if settled:
                break
        derivatives_at(self.sizes, &self.coefficients[0, 0], &self.coordinates[0, 0], &self.tangents[0, 0])
        if not orthonormalise(self.sizes, &self.tangents[0, 0]):
            return False
        if self.count > self.least or not settled:
            self.gather(self.points.shape[0])
        self.is_widened = self.ball_square > self.radius_square
        self.start_from_plane(&self.center[0])
        if not (self.regress() and self.regress()):
            return False
        self.cover()
        return True

    cdef void gather(self, Py_ssize_t most) noexcept nogil:
        """The first `most` rows of the ball about the centre."""
        cdef Py_ssize_t i = 0, width = self.sizes.width, last = self.least - 1, count = 0
        cdef Py_ssize_t screening = min(width, <Py_ssize_t> SCREENING_AXES)
        cdef const double *center = &self.center[0]
        cdef double square, bound = INFINITY
        self.closest_squares[:] = INFINITY
        for i in range(self.points.shape[0]):
            square = squared_distance(&self.points[i, 0], center, screening)
            if square > bound:
                continue
            square += squared_distance(&self.points[i, 0] + screening, center + screening, width - screening)
            if square <= self.radius_square:
                self.members[count] = i
                count += 1
                if count == most:
                    break
            if count < self.least and square < self.closest_squares[last]:
                self.keep_closest(i, square)
            bound = self.radius_square if count >= self.least else max(self.radius_square, self.closest_squares[last])
        self.scanned += i + 1
        self.count, self.ball_square = count, self.radius_square
        if count < self.least:
            self.count, self.ball_square = self.least, self.closest_squares[last]
            memcpy(&self.members[0], &self.closest[0], self.least * sizeof(Py_ssize_t))
        self.visited += self.count

    cdef void keep_closest(self, Py_ssize_t row, double square) noexcept nogil:
        cdef Py_ssize_t place = self.least - 1
        while place and self.closest_squares[place - 1] > square:
            self.closest[place] = self.closest[place - 1]
            self.closest_squares[place] = self.closest_squares[place - 1]
            place -= 1
        self.closest[place], self.closest_squares[place] = row, square

    cdef inline const double *member(self, Py_ssize_t i) noexcept nogil:
        return &self.points[self.members[i], 0]

    cdef void set_trust(self, double outlying) noexcept nogil:
        """The share of each member's weight that it keeps, from its `residuals` against their median."""
        cdef Py_ssize_t i
        memcpy(&self.scratch[0], &self.residuals[0], self.count * sizeof(double))
        self.scatter = median(&self.scratch[0], self.count)
        cdef double root, scale = outlying * self.scatter + 1e-6 * self.ball_square
        for i in range(self.count):
            root = 1 + (self.residuals[i] / scale) * (self.residuals[i] / scale)
            self.trust[i] = 1 / (root * root)

    cdef bint fit_plane(self) noexcept nogil:
        """Make the chart the plane of the members' leading axes, through their robust mean."""
        cdef Py_ssize_t i, a, _round, dim = self.sizes.dim, width = self.sizes.width
        cdef double *mean = &self.coefficients[0, 0]
        cdef double *offset = &self.offset[0]
        cdef double total
        self.trust[:self.count] = 1
        for _round in range(3):
            if _round:
                for i in range(self.count):
                    self.residuals[i] = squared_distance(self.member(i), mean, width)
                self.set_trust(FAR_MEMBER)
            memset(mean, 0, width * sizeof(double))
            total = 0
            for i in range(self.count):
                add_scaled(mean, self.trust[i], self.member(i), width)
                total += self.trust[i]
            rescale(mean, 1 / total, width)
        if not self.guess_tangents(mean):
            return False
        for _round in range(POWER_STEPS):
            self.spread[:, :] = 0
            for i in range(self.count):
                subtract(offset, self.member(i), mean, width)
                for a in range(dim):
                    add_scaled(&self.spread[a, 0], self.trust[i] * dot(offset, &self.tangents[a, 0], width), offset,
                               width)
            memcpy(&self.tangents[0, 0], &self.spread[0, 0], dim * width * sizeof(double))
            if not orthonormalise(self.sizes, &self.tangents[0, 0]):
                return False
        self.start_from_plane(mean)
        return True

    cdef bint guess_tangents(self, const double *mean) noexcept nogil:
        """Each points to the trusted member that is farthest from those before it."""
        cdef Py_ssize_t i, a, farthest, width = self.sizes.width
        cdef Sizes so_far = self.sizes
        for a in range(self.sizes.dim):
            farthest = 0
            for i in range(self.count):
                if self.trust[i] * self.residuals[i] > self.trust[farthest] * self.residuals[farthest]:
                    farthest = i
            subtract(&self.tangents[a, 0], self.member(farthest), mean, width)
            so_far.dim = a + 1
            if not orthonormalise(so_far, &self.tangents[0, 0]):
                return False
            for i in range(self.count):
                subtract(&self.offset[0], self.member(i), mean, width)
                self.residuals[i] -= pow(dot(&self.offset[0], &self.tangents[a, 0], width), 2)
        return True

    cdef void measure_extent(self) noexcept nogil:
        """Set the box and the extent of the members that count."""
        cdef Py_ssize_t i, a, dim = self.sizes.dim
        cdef double *u
        cdef double farthest = 0
        self.box[:, :] = 0
        for i in range(self.count):
            u = &self.coordinates[i, 0]
            if self.trust[i] >= COUNTED:
                farthest = max(farthest, dot(u, u, dim))
                for a in range(dim):
                    self.box[0, a] = min(self.box[0, a], u[a])
                    self.box[1, a] = max(self.box[1, a], u[a])
        self.extent = sqrt(farthest)

    cdef void foot_of(self, const double *row, double *foot) noexcept nogil:
        """The chart's point under a row, within the box. Its coordinates take the first member's place."""
        cdef Py_ssize_t a
        cdef double *u = &self.coordinates[0, 0]
        subtract(&self.offset[0], row, &self.coefficients[0, 0], self.sizes.width)
        along(self.sizes, &self.tangents[0, 0], &self.offset[0], u)
        for a in range(self.sizes.dim):
            u[a] = min(max(u[a], self.box[0, a]), self.box[1, a])
        point_at(self.sizes, &self.coefficients[0, 0], u, &self.terms[0], foot)

    cdef void start_from_plane(self, const double *origin) noexcept nogil:
        """Make the chart the plane of the tangents through a point."""
        memmove(&self.coefficients[0, 0], origin, self.sizes.width * sizeof(double))
        self.coefficients[1:, :] = 0
        memcpy(&self.coefficients[1, 0], &self.tangents[0, 0], self.sizes.dim * self.sizes.width * sizeof(double))
        self.measure_members()

    cdef double residual_of(self, const double *row, double *u) noexcept nogil:
        """Write a row's coordinates, leave its height above the chart in `offset`, and return that height's square."""
        subtract(&self.offset[0], row, &self.coefficients[0, 0], self.sizes.width)
        along(self.sizes, &self.tangents[0, 0], &self.offset[0], u)
        point_at(self.sizes, &self.coefficients[0, 0], u, &self.terms[0], &self.image[0])
        subtract(&self.offset[0], row, &self.image[0], self.sizes.width)
        return dot(&self.offset[0], &self.offset[0], self.sizes.width)

    cdef void measure_members(self) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.count):
            self.residuals[i] = self.residual_of(self.member(i), &self.coordinates[i, 0])
        self.set_trust(OUTLYING)

    cdef bint regress(self) noexcept nogil:
        """Fit the coefficients to the members, under Epanechnikov's kernel in their coordinates."""
        cdef Py_ssize_t i, term, dim = self.sizes.dim, width = self.sizes.width, terms = self.sizes.terms
        cdef double *values = &self.terms[0]
        cdef double *origin = &self.spread[0, 0]
        cdef double *u
        cdef double weight
        memcpy(origin, &self.coefficients[0, 0], width * sizeof(double))
        self.measure_extent()
        if not self.extent > 0:
            return False
        cdef double rim = pow(self.extent * (1 + 1.0 / self.count), 2)  # beyond the last member, which then counts too
        self.coefficients[:, :] = 0
        self.normal[:, :] = 0
        for i in range(self.count):
            u = &self.coordinates[i, 0]
            weight = self.masses[self.members[i]] * self.trust[i] * max(1 - dot(u, u, dim) / rim, 0)
            monomials(self.sizes, u, values)
            subtract(&self.offset[0], self.member(i), origin, width)
            for term in range(terms):
                add_scaled(&self.normal[term, 0], weight * values[term], values, term + 1)
                add_scaled(&self.coefficients[term, 0], weight * values[term], &self.offset[0], width)
        for term in range(1 + dim, terms):
            self.normal[term, term] += RIDGE * self.normal[0, 0] * rim * rim
        if not cholesky(&self.normal[0, 0], terms, terms):
            return False
        solve_factored(&self.normal[0, 0], terms, terms, &self.coefficients[0, 0], width)
        add_scaled(&self.coefficients[0, 0], 1, origin, width)
        self.measure_members()
        return True

    cdef void cover(self) noexcept nogil:
        """List the rows in the chart's middle. Its box gets room for rows just beyond the last ones."""
        cdef Py_ssize_t i, a, dim = self.sizes.dim
        cdef double middle = pow(COVERED, 2.0 / dim) * self.extent * self.extent
        cdef double room = self.extent / self.count
        for i in range(self.count):
            if self.trust[i] >= COUNTED and dot(&self.coordinates[i, 0], &self.coordinates[i, 0], dim) <= middle:
                self.middle[self.middle_count] = self.members[i]
                self.middle_count += 1
        for a in range(dim):
            self.box[0, a] = max(self.box[0, a] - 4 * room, -PATCH * self.extent)
            self.box[1, a] = min(self.box[1, a] + 4 * room, PATCH * self.extent)

    cdef void widest_normal(self, double *direction) noexcept nogil:
        """The leading axis of some of the members' residuals, by power iteration from the first."""
        cdef Py_ssize_t i, _round, width = self.sizes.width
        cdef double *total = &self.center[0]
        self.residual_of(self.member(0), &self.coordinates[0, 0])
        memcpy(direction, &self.offset[0], width * sizeof(double))
        for _round in range(POWER_STEPS):
            memset(total, 0, width * sizeof(double))
            for i in range(min(self.count, <Py_ssize_t> CENTERING_ROWS)):
                self.residual_of(self.member(i), &self.coordinates[i, 0])
                add_scaled(total, self.trust[i] * dot(&self.offset[0], direction, width), &self.offset[0], width)
            memcpy(direction, total, width * sizeof(double))
            rescale(direction, 1 / (sqrt(dot(direction, direction, width)) + 1e-300), width)
        memcpy(&self.center[0], &self.coefficients[0, 0], width * sizeof(double))


cdef double median(double *values, Py_ssize_t count) noexcept nogil:
    """Hoare's selection, which reorders the values."""
    cdef Py_ssize_t low = 0, high = count - 1, middle = count // 2, i, j
    cdef double pivot
    while low < high:
        pivot, i, j = values[middle], low, high
        while i <= j:
            while values[i] < pivot:
                i += 1
            while values[j] > pivot:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i += 1
                j -= 1
        if j < middle:
            low = i
        if middle < i:
            high = j
    return values[middle]
