"""Is there one vector v of the unit ball with v . x_i >= high_i on some points and -v . x_i >= low_i on others?

Write the constraints as A v >= b. The dual active-set method of Goldfarb and Idnani finds the shortest solution; its
iterates only grow in length, so it stops as soon as one leaves the ball. Its multipliers a >= 0 then have
b . a > |A'a|, while any solution in the ball has b . a <= v . A'a <= |A'a|. Both answers are checked against the points
themselves, so a poor factorisation can widen the bracket on a count but cannot make it wrong.
"""

cimport cython
from libc.math cimport hypot, sqrt
from libc.string cimport memcpy, memset


cdef double LONGEST_STEP = 1e13     # a dual step this long is a ray: the constraints contradict each other


cdef inline double dot(const double *a, const double *b, int width) noexcept nogil:
    """`width` is a multiple of 4."""
    cdef double s0 = 0, s1 = 0, s2 = 0, s3 = 0
    cdef int j
    for j in range(0, width, 4):
        s0 += a[j] * b[j]
        s1 += a[j + 1] * b[j + 1]
        s2 += a[j + 2] * b[j + 2]
        s3 += a[j + 3] * b[j + 3]
    return (s0 + s2) + (s1 + s3)


cdef inline void add_multiple(double *target, double factor, const double *source, int width) noexcept nogil:
    cdef int j
    for j in range(width):
        target[j] += factor * source[j]


cdef inline void rotate(double *a, double *b, double cosine, double sine) noexcept nogil:
    a[0], b[0] = cosine * a[0] + sine * b[0], cosine * b[0] - sine * a[0]


cdef inline void clear(ActiveSet *state, int width) noexcept nogil:
    state.count = 0
    memset(state.vector, 0, width * sizeof(double))


cdef inline void copy(ActiveSet *target, const ActiveSet *source, int width) noexcept nogil:
    target.count = source.count
    memcpy(target.point, source.point, source.count * sizeof(int))
    memcpy(target.sign, source.sign, source.count * sizeof(double))
    memcpy(target.multiplier, source.multiplier, source.count * sizeof(double))
    memcpy(target.vector, source.vector, width * sizeof(double))
    memcpy(target.basis, source.basis, source.count * width * sizeof(double))
    memcpy(target.triangle, source.triangle, source.count * width * sizeof(double))


@cython.final
cdef class Separator:
    """Decides the constraints with `shift` added to every target, and accepts a miss of half of it.

    With a positive shift every yes is certain, and `doubtful` is set once a no is not. With a negative shift every no
    is certain.
    """

    def __init__(self, const double[:, ::1] points, const double[::1] high, const double[::1] low, double shift):
        if points.shape[0] > MAX_POINTS or points.shape[1] > MAX_POINTS or points.shape[1] % 4:
            raise ValueError("the points must fit a mask, with their coordinates padded to a multiple of 4")
        self.points, self.n, self.width = points, points.shape[0], points.shape[1]
        self.shift, self.slack = shift, abs(shift) / 2
        cdef int i
        for i in range(self.n):
            self.high_target[i], self.low_target[i] = high[i] + shift, low[i] + shift

    def vector(self, Mask high, Mask low):
        """The shortest vector that serves these points, or None."""
        clear(&self.trial, self.width)
        if not self.solve(&self.trial, Pattern(high, low)):
            return None
        return [self.trial.vector[j] for j in range(self.width)]

    cdef bint separate(self, Pattern wanted, Pattern *proof) noexcept nogil:
        """On a yes, `proof` is all that the vector serves. On a no, it is a part of `wanted` that nothing serves.

        Many questions in a row share their high points, so each starts from the solution for those alone.
        """
        cdef ActiveSet *state = &self.base
        cdef bint solved = True
        if wanted.high != self.base_high:
            if not within(self.base_high, wanted.high):
                clear(state, self.width)
            solved = self.solve(state, Pattern(wanted.high, 0))
            self.base_high = wanted.high
        if solved:
            state = &self.trial
            copy(state, &self.base, self.width)
            if self.solve(state, wanted):
                proof[0] = self.satisfied(state.vector)
                proof.high |= wanted.high
                proof.low |= wanted.low
                return True
        cdef bint certain = self.refutes(state, proof)
        if not solved:
            clear(&self.base, self.width)
            self.base_high = 0
        if certain:
            return False
        self.doubtful, proof[0] = True, wanted
        return self.shift < 0

    cdef bint solve(self, ActiveSet *state, Pattern wanted) noexcept nogil:
        """Bring in the most violated constraint until there is none, or until the vector leaves the ball."""
        cdef double worst, violation, sign
        cdef Mask rest
        cdef int i, _attempt
        for _attempt in range(8 * self.n + 8):
            worst, rest = self.slack, wanted.high | wanted.low
            self.work += (size(rest) + 4 * state.count + 8) * (self.width + 8)
            while rest:
                i = lowest(rest)
                rest &= rest - 1
                sign = 1 if wanted.high & bit(i) else -1
                violation = ((self.high_target[i] if sign > 0 else self.low_target[i])
                             - sign * dot(&self.points[i, 0], state.vector, self.width))
                if violation > worst:
                    worst, state.point[state.count], state.sign[state.count] = violation, i, sign
            if worst == self.slack:
                return True
            if not self.enter(state, worst):
                return False
        return False

    cdef bint enter(self, ActiveSet *state, double violation) noexcept nogil:
        """Raise the multiplier of the constraint in slot `count` until it is met, dropping those that reach zero."""
        cdef double decrease[MAX_POINTS]
        cdef double room, step
        cdef int j, slot, leaving, width = self.width
        state.multiplier[state.count] = 0
        while True:
            slot = state.count
            room = self.orthogonalise(state, slot)
            memcpy(decrease, &state.triangle[slot * width], slot * sizeof(double))
            for j in range(slot - 1, -1, -1):
                decrease[j] /= state.triangle[j * width + j]
                add_multiple(decrease, -decrease[j], &state.triangle[j * width], j)
            step = violation / room if room * LONGEST_STEP > violation else LONGEST_STEP
            leaving = -1
            for j in range(slot):
                if decrease[j] * step > state.multiplier[j]:
                    step, leaving = state.multiplier[j] / decrease[j], j
            for j in range(slot):
                state.multiplier[j] = max(state.multiplier[j] - step * decrease[j], 0.0)
            state.multiplier[slot] += step
            add_multiple(state.vector, step, &state.basis[slot * width], width)
            if (step == LONGEST_STEP or not dot(state.vector, state.vector, width) <= 1
                    or (leaving < 0 and slot == width)):
                state.count += 1
                return False
            if leaving < 0:
                break
            violation = max(violation - step * room, 0.0)
            self.drop(state, leaving)
        state.triangle[slot * width + slot] = sqrt(room)
        room = 1 / sqrt(room)
        for j in range(width):
            state.basis[slot * width + j] *= room
        state.count += 1
        return True

    cdef double orthogonalise(self, ActiveSet *state, int slot) noexcept nogil:
        """Split the slot's normal into a column of R and a remainder, and return the remainder's squared length."""
        cdef int j, _pass, width = self.width
        cdef double *remainder = &state.basis[slot * width]
        cdef double *column = &state.triangle[slot * width]
        cdef double along[MAX_POINTS]
        cdef double before, room
        for j in range(width):
            remainder[j], column[j] = state.sign[slot] * self.points[state.point[slot], j], 0
        room = dot(remainder, remainder, width)
        for _pass in range(2):      # the second pass restores orthogonality where the first cancelled
            for j in range(slot):
                along[j] = dot(&state.basis[j * width], remainder, width)
            for j in range(slot):
                column[j] += along[j]
                add_multiple(remainder, -along[j], &state.basis[j * width], width)
            before, room = room, dot(remainder, remainder, width)
            if room > 0.1 * before:
                break
        return room

    cdef void drop(self, ActiveSet *state, int slot) noexcept nogil:
        """Remove an active constraint, and make R triangular again by Givens rotations."""
        cdef int i, j, width = self.width
        cdef double length, cosine, sine
        cdef double *triangle = state.triangle
        for j in range(slot, state.count):
            state.point[j], state.sign[j] = state.point[j + 1], state.sign[j + 1]
            state.multiplier[j] = state.multiplier[j + 1]
            memcpy(&triangle[j * width], &triangle[(j + 1) * width], width * sizeof(double))
        state.count -= 1
        self.work += 6 * (state.count - slot + 2) * (width + 8)
        for j in range(slot, state.count):
            length = hypot(triangle[j * width + j], triangle[j * width + j + 1])
            cosine, sine = triangle[j * width + j] / length, triangle[j * width + j + 1] / length
            for i in range(j, state.count):
                rotate(&triangle[i * width + j], &triangle[i * width + j + 1], cosine, sine)
            for i in range(width):
                rotate(&state.basis[j * width + i], &state.basis[(j + 1) * width + i], cosine, sine)

    cdef Pattern satisfied(self, const double *vector) noexcept nogil:
        cdef Pattern served = Pattern(0, 0)
        cdef double value
        cdef int i
        self.work += self.n * (self.width + 8)
        for i in range(self.n):
            value = dot(&self.points[i, 0], vector, self.width)
            served.high |= <Mask>(self.high_target[i] - value <= self.slack) << i
            served.low |= <Mask>(self.low_target[i] + value <= self.slack) << i
        return served

    cdef bint refutes(self, ActiveSet *state, Pattern *support) noexcept nogil:
        """Whether the multipliers have b . a > |A'a| even with the true targets lowered by the slack."""
        cdef double combination[MAX_POINTS]
        cdef double gain = 0, target
        cdef int i, j
        memset(combination, 0, self.width * sizeof(double))
        support[0] = Pattern(0, 0)
        for j in range(state.count):
            i = state.point[j]
            if state.sign[j] > 0:
                target, support.high = self.high_target[i], support.high | bit(i)
            else:
                target, support.low = self.low_target[i], support.low | bit(i)
            gain += state.multiplier[j] * (target - self.shift - self.slack)
            add_multiple(combination, state.sign[j] * state.multiplier[j], &self.points[i, 0], self.width)
        return gain > sqrt(dot(combination, combination, self.width))
