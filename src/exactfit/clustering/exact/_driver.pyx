"""Solve a stack of samples of one shape without the GIL, writing each one's fit into arrays that the caller owns."""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from exactfit._core.stop cimport StopFlag

from ._choice cimport Engine, Workspace, choose, solve, tries_frontier
from ._distances cimport Sample, from_gram, from_rows, pose, start_sample
from ._frontier cimport Frontier, sweep
from ._line cimport LineFit, fit_line, line_room
from ._instance cimport MAX_MEMBERS, MAX_POINTS, UNDERFLOW, Budget, Instance, relative_weight

import numpy as np

from exactfit._solve import rates


cpdef enum Outcome:
    FINISHED    # nothing is left to search
    UNFINISHED  # the fit and the bound are valid
    SKIPPED     # no fit was written: the sample is too large, or its Gram matrix is suspect


cdef struct Answer:
    Outcome outcome
    double best, bound  # sums of squares, with the heaviest weight as 1
    bint underflows     # then `best` is too small, and the clustering may be a poor one


cdef struct Pairwise:
    Sample sample
    Instance instance
    Workspace workspace
    Frontier frontier


@cython.final
cdef class Driver:
    """One thread's workspace, and the sample in hand."""

    cdef readonly double operations  # of the searches so far
    cdef readonly double forecast    # that of the last one's `Instance`
    cdef Py_ssize_t s, m, k
    cdef bint gram
    cdef double tol, rounding       # the latter of a Gram matrix's entries
    cdef Engine engine
    cdef Budget fresh
    cdef double pass_limit
    cdef StopFlag stop
    cdef Pairwise *pairwise
    cdef double[::1] room           # for the line
    cdef Py_ssize_t[::1] rank, anchor
    cdef double[::1] mass
    cdef double *spare              # room for a copy of the model, and a number for each of its centres
    cdef const double *rows
    cdef const double *weights      # NULL for equal ones
    cdef double heaviest, total
    cdef Py_ssize_t *labels

    def __cinit__(self, Py_ssize_t s, Py_ssize_t m, Py_ssize_t k, double rounding, double tol, double effort,
                  double pass_effort, StopFlag stop, Engine engine):
        self.s, self.m, self.k, self.tol, self.engine, self.stop = s, m, k, tol, engine, stop
        self.gram, self.rounding = rounding > 0, rounding
        self.fresh = Budget(0, effort / rates.EXACT(1), 50e3, False, <void *> stop)
        self.pass_limit = pass_effort / rates.EXACT(1)
        self.rank, self.anchor, self.mass = np.empty(k, np.intp), np.empty(k, np.intp), np.empty(k)
        self.spare = <double *> malloc(k * (m + 1) * sizeof(double))
        if not self.spare:
            raise MemoryError
        if m == 1:
            self.room = np.empty(line_room(s))
        if s <= (MAX_MEMBERS if m == 1 else MAX_POINTS):
            self.pairwise = <Pairwise *> malloc(sizeof(Pairwise))
            if not self.pairwise:
                raise MemoryError

    def __dealloc__(self):
        free(self.pairwise)
        free(self.spare)

    cdef inline double weight(self, Py_ssize_t i) noexcept nogil:
        return relative_weight(self.weights, i, self.heaviest)

    cdef void weigh(self) noexcept nogil:
        cdef Py_ssize_t i
        self.heaviest, self.total = 1, self.s
        if self.weights:
            self.heaviest, self.total = 0, 0
            for i in range(self.s):
                self.heaviest = max(self.heaviest, self.weights[i])
                self.total += self.weights[i]

    cdef Answer on_line(self, const double *values, const double *weights) noexcept nogil:
        cdef Budget budget = self.fresh
        budget.limit = INFINITY
        cdef LineFit fit = fit_line(values, weights, self.heaviest, self.s, self.k,
                                    min(self.tol / (100 if self.pairwise else 2), 5e-7), &self.room[0], &budget)
        cdef Py_ssize_t i, low, size, half
        for i in range(self.s):
            low, size = 0, fit.clusters
            while size > 1:
                half = size >> 1
                low += half * (fit.edge[low + half - 1] <= self.rows[i])
                size -= half
            self.labels[i] = low
        return Answer(FINISHED if fit.finished else UNFINISHED, fit.best, fit.bound, fit.underflows)

    cdef Answer on_pairs(self) noexcept nogil:
        cdef Sample *sample = &self.pairwise.sample
        cdef Instance *instance = &self.pairwise.instance
        cdef int i, k = min(self.k, self.s)
        cdef bint finished = True, euclidean = not self.gram
        start_sample(sample, self.s, self.weights, self.heaviest)
        if euclidean:
            from_rows(sample, self.rows, self.m)
        elif not from_gram(sample, self.rows, self.rounding):
            return Answer(SKIPPED, 0, 0, False)
        cdef double certain = 1 - (self.m + self.s + 8) * DBL_EPSILON  # for the rounding of distances and weights
        cdef double optimum = -1
        if tries_frontier(self.engine, self.s, k, euclidean) and not self.fresh.stopped:
            optimum = sweep(&self.pairwise.frontier, sample, k, self.engine == Engine.FRONTIER, instance.label)
        if optimum >= 0:
            for i in range(self.s):
                self.labels[i] = instance.label[i]
            optimum = optimum * sample.unit * sample.unit
            return Answer(FINISHED, optimum, optimum * certain * (1 - 8 * self.s * DBL_EPSILON), False)
        cdef double unit = pose(sample, instance, choose(self.engine, self.s, k, euclidean) != Engine.SPLIT)
        instance.k, instance.budget = k, self.fresh
        instance.pass_limit, instance.forecast = self.pass_limit, 0
        instance.rows, instance.columns = self.rows if euclidean else NULL, self.m
        instance.unit = unit * sample.unit * sample.unit
        instance.slack = max(self.tol - 1e-6, 1e-10)  # the default tolerance would save nothing, so go to the optimum
        if k < instance.n:
            finished = solve(instance, &self.pairwise.workspace, choose(self.engine, instance.n, k, euclidean))
            self.operations += instance.budget.spent
            self.forecast = instance.forecast
        else:
            instance.best = instance.bound = 0
            for i in range(instance.n):
                instance.label[i] = i
        for i in range(self.s):
            self.labels[i] = instance.label[max(sample.point[i], 0)]
        cdef double best = instance.best * unit * sample.unit * sample.unit
        cdef double bound = instance.bound * (certain
                                              - sample.stretch) * unit * sample.unit * sample.unit - sample.noise
        finished = finished and not 0 < best <= sample.noise  # the general solver decides whether to refuse it
        return Answer(FINISHED if finished else UNFINISHED, best, bound, instance.best < UNDERFLOW and k < instance.n)

    cdef Py_ssize_t number_clusters(self) noexcept nogil:
        """Renumber the clusters in order of their first weighted row, and return how many have one."""
        cdef Py_ssize_t i, c, used = 0
        for c in range(self.k):
            self.rank[c], self.mass[c] = -1, 0
        for i in range(self.s):
            if self.weight(i):
                c = self.labels[i]
                if self.rank[c] < 0:
                    self.rank[c], self.anchor[used] = used, i
                    used += 1
                elif self.weights and self.weights[i] > self.weights[self.anchor[self.rank[c]]]:
                    self.anchor[self.rank[c]] = i
                self.mass[self.rank[c]] += self.weight(i)
        for i in range(self.s):
            self.labels[i] = self.rank[self.labels[i]]
        return used

    cdef void write_centers(self, double *centers, Py_ssize_t used) noexcept nogil:
        """Means are measured from the cluster's heaviest row, its anchor, so that an offset costs no accuracy."""
        cdef Py_ssize_t m = self.m, i, c, a
        cdef const double *anchor
        cdef double weight
        memset(centers, 0, used * m * sizeof(double))
        for i in range(self.s):
            c, weight = self.labels[i], self.weight(i)
            anchor = self.rows + self.anchor[c] * m
            for a in range(m):
                centers[c * m + a] += weight * (self.rows[i * m + a] - anchor[a])
        for c in range(used):
            for a in range(m):
                centers[c * m + a] = self.rows[self.anchor[c] * m + a] + centers[c * m + a] / self.mass[c]

    cdef void write_coefficients(self, double *coefficients, Py_ssize_t used) noexcept nogil:
        cdef Py_ssize_t i
        memset(coefficients, 0, used * self.s * sizeof(double))
        for i in range(self.s):
            coefficients[self.labels[i] * self.s + i] = self.weight(i) / self.mass[self.labels[i]]

    cdef double distance_to(self, Py_ssize_t i, const double *center) noexcept nogil:
        """Row i's squared distance to a centre, which under a kernel is a combination of the rows."""
        cdef double total = self.rows[i * self.m + i] if self.gram else 0, product
        cdef Py_ssize_t m = self.m, a, b
        for a in range(m):
            if not self.gram:
                total += (self.rows[i * m + a] - center[a]) * (self.rows[i * m + a] - center[a])
            elif center[a]:
                product = 0
                for b in range(m):
                    product += center[b] * self.rows[a * m + b]
                total += center[a] * (product - 2 * self.rows[i * m + a])
        return total

    cdef double label_rows_left_out(self, const double *centers, Py_ssize_t used, bint on_line) noexcept nogil:
        """Give them their nearest centres, and return what they add to the sum of squares."""
        cdef Py_ssize_t i, c
        cdef double least, distance, total = 0
        for i in range(self.s):
            if self.weight(i):
                continue
            if on_line:
                least = self.distance_to(i, centers + self.labels[i])
            else:
                least = INFINITY
                for c in range(used):
                    distance = self.distance_to(i, centers + c * self.m)
                    if distance < least:
                        least, self.labels[i] = distance, c
            total += self.weights[i] / self.heaviest * max(least, 0)
        return total

    cdef double measure(self, const double *centers) noexcept nogil:
        cdef Py_ssize_t i
        cdef double total = 0
        for i in range(self.s):
            total += self.weight(i) * max(self.distance_to(i, centers + self.labels[i] * self.m),
                                          0) if self.weight(i) else 0
        return total

    cdef Py_ssize_t write_model(self, double *model) noexcept nogil:
        """Centres, or coefficients under a kernel. Returns the number in use."""
        cdef Py_ssize_t used = self.number_clusters()
        if self.gram:
            self.write_coefficients(model, used)
        else:
            self.write_centers(model, used)
        return used

    cdef void repeat_last_center(self, double *model, Py_ssize_t used) noexcept nogil:
        cdef Py_ssize_t c
        for c in range(used, self.k):
            memcpy(model + c * self.m, model + (used - 1) * self.m, self.m * sizeof(double))

    cdef bint rounding_shows(self, const double *centers, Py_ssize_t used, double cost) noexcept nogil:
        """Whether rounding the means to floats may have added more than 1e-13 of this cost about the exact ones."""
        cdef double added = 0
        cdef Py_ssize_t c, a
        if self.gram:
            return False
        for c in range(used):
            for a in range(self.m):
                added += self.mass[c] * (DBL_EPSILON * centers[c * self.m + a]) ** 2
        return added > 1e-13 * cost

    cdef void write_clearances(self, const double *centers, Py_ssize_t used, double *clearance) noexcept nogil:
        """A row within this squared distance of a centre has no nearer one. Under a kernel none is claimed."""
        cdef Py_ssize_t c, other, a
        cdef double apart
        for c in range(used):
            clearance[c] = -INFINITY if self.gram else INFINITY
            for other in range(0 if self.gram else used):
                if other != c:
                    apart = 0
                    for a in range(self.m):
                        apart += (centers[c * self.m + a] - centers[other * self.m + a]) ** 2
                    clearance[c] = min(clearance[c], 0.24 * apart)  # a quarter, less a margin for rounding

    cdef bint move_to_nearest(self, const double *centers, Py_ssize_t used) noexcept nogil:
        """Give each weighted row the label of its nearest centre, and return whether any changed."""
        cdef double *clearance = self.spare + self.k * self.m
        cdef Py_ssize_t i, c
        cdef double least, distance, noise
        cdef bint moved = False
        self.write_clearances(centers, used, clearance)
        for i in range(self.s):
            if not self.weight(i):
                continue
            least = self.distance_to(i, centers + self.labels[i] * self.m)
            if least <= clearance[self.labels[i]]:
                continue
            noise = 8 * self.rounding * self.rows[i * self.m + i] if self.gram else 0
            for c in range(used):
                distance = self.distance_to(i, centers + c * self.m)
                if distance < least - noise:
                    least = distance
                    self.labels[i] = c
                    moved = True
        return moved

    cdef Py_ssize_t renumber_model(self, double *model, Py_ssize_t before) noexcept nogil:
        """Put the `before` centres in the order of their first rows again, and return how many still have one."""
        cdef Py_ssize_t used = self.number_clusters(), c
        memcpy(self.spare, model, before * self.m * sizeof(double))
        for c in range(before):
            if self.rank[c] >= 0:
                memcpy(model + self.rank[c] * self.m, self.spare + c * self.m, self.m * sizeof(double))
        return used

    def solve(self, const double[:, :, ::1] samples, const double[:, ::1] weights, const double[:, ::1] sorted_values,
              const double[:, ::1] sorted_weights, fits):
        """Fill `fits`, but for the gaps. The weights may be None, and the sorted arrays are for samples on a line."""
        cdef double[:, :, ::1] model = fits.model
        cdef Py_ssize_t[:, ::1] labels = fits.labels
        cdef double[::1] loss = fits.loss, inertia = fits.inertia, lower_bound = fits.lower_bound
        cdef unsigned char[::1] outcome = fits.outcome
        cdef bint weighted = weights is not None, on_line, rounded, in_doubt, moved
        cdef bint is_sorted = sorted_values is not None and self.engine in (Engine.AUTO, Engine.LINE)
        cdef Py_ssize_t b, used
        cdef Answer answer
        with nogil:
            for b in range(samples.shape[0]):
                if b % 4 == 0 or self.s > 16:
                    self.fresh.stopped = self.stop.poll()
                self.rows, self.labels = &samples[b, 0, 0], &labels[b, 0]
                self.weights = &weights[b, 0] if weighted else NULL
                self.weigh()
                answer, on_line = Answer(SKIPPED, 0, 0, False), is_sorted
                if on_line:
                    answer = self.on_line(&sorted_values[b, 0], &sorted_weights[b, 0] if weighted else NULL)
                    # Pairs keep more digits when the loss is a tiny share of the variance.
                    on_line = not self.pairwise or (answer.bound >= answer.best * (1 - max(self.tol / 100, 1e-9))
                                                    and not answer.underflows)
                if not on_line and self.pairwise:
                    answer = self.on_pairs()
                outcome[b] = answer.outcome
                if answer.outcome == SKIPPED:
                    loss[b] = lower_bound[b] = 0
                    continue
                used = self.write_model(&model[b, 0, 0])
                # At an optimum every row is with its nearest mean. Short of one, or once rounded, it may not be.
                rounded = self.rounding_shows(&model[b, 0, 0], used, answer.best)
                in_doubt = rounded or answer.outcome == UNFINISHED or self.tol > 1e-6
                moved = in_doubt and self.move_to_nearest(&model[b, 0, 0], used)
                if moved:
                    used = self.renumber_model(&model[b, 0, 0], used)
                self.repeat_last_center(&model[b, 0, 0], used)
                if rounded or moved or answer.underflows:
                    answer.best = self.measure(&model[b, 0, 0])
                if answer.underflows:
                    answer.bound = 0
                if weighted:
                    answer.best += self.label_rows_left_out(&model[b, 0, 0], used, on_line and not moved)
                inertia[b] = answer.best * self.heaviest
                loss[b] = answer.best / (self.total / self.heaviest)
                lower_bound[b] = max(answer.bound, 0) / (self.total / self.heaviest)
