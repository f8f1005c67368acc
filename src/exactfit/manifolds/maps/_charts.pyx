"""Nearest points on blended charts. `charts.py` says what surface they make."""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.string cimport memcpy, memset

from exactfit._core.dense cimport add_scaled, dot, rescale, squared_distance, subtract

from ._chart cimport Sizes, along, derivatives_at, orthonormalise, point_at

import numpy as np


cdef enum:
    SLIDING_STEPS = 24
    SETTLING_STEPS = 8  # after those, a point only moves onto the surface

cdef double LONGEST_SLIDE = 0.5  # in radii: the charts that were blended for one point say little of any farther off
cdef double HOME_WEIGHT = 1e-9  # so that the weights never sum to zero


@cython.final
cdef class Blender:
    """One thread's workspace. The *home* of a point is the chart with the nearest centre."""

    cdef Sizes sizes
    cdef const double[:, :, ::1] coefficients, tangents, boxes
    cdef const double[::1] radii, thicknesses
    cdef const Py_ssize_t[:, ::1] neighbours
    cdef Py_ssize_t home
    cdef double[::1] shift  # blended: the way to the surface
    cdef double[:, ::1] frame  # blended: orthonormal tangents
    cdef double[::1] offset, image, slide, last_slide, u, inside, terms
    cdef double[:, ::1] derivatives, next_frame

    def __init__(self, charts):
        self.coefficients, self.tangents, self.boxes = charts.coefficients, charts.tangents, charts.boxes
        self.radii, self.thicknesses = charts.radii, charts.thicknesses
        self.neighbours = charts.neighbours
        self.sizes = Sizes(self.tangents.shape[1], self.tangents.shape[2], self.coefficients.shape[1])
        self.shift, self.offset, self.image, self.slide, self.last_slide = np.empty((5, self.sizes.width))
        self.u, self.inside, self.terms = np.empty((3, self.sizes.terms))
        self.frame, self.next_frame, self.derivatives = np.empty((3, self.sizes.dim, self.sizes.width))

    def project(self, const double[:, ::1] rows, const Py_ssize_t[::1] nearest, double tolerance):
        """Each row's nearest point and squared distance.

        `nearest` has each row's nearest centre. A search ends at a step of `tolerance` times its chart's radius.
        """
        found, distances = np.empty((rows.shape[0], self.sizes.width)), np.empty(rows.shape[0])
        cdef double[:, ::1] points = found
        cdef double[::1] squares = distances
        cdef Py_ssize_t i, width = self.sizes.width
        with nogil:
            for i in range(rows.shape[0]):
                self.start(&rows[i, 0], nearest[i], &points[i, 0])
                self.descend(&rows[i, 0], tolerance, &points[i, 0])
                squares[i] = squared_distance(&rows[i, 0], &points[i, 0], width)
        return found, distances

    cdef double locate(self, Py_ssize_t chart, const double *point) noexcept nogil:
        """Set a point's coordinates `u` in a chart and the nearest `inside` its box. Returns their squared distance."""
        cdef Py_ssize_t a
        subtract(&self.offset[0], point, &self.coefficients[chart, 0, 0], self.sizes.width)
        along(self.sizes, &self.tangents[chart, 0, 0], &self.offset[0], &self.u[0])
        for a in range(self.sizes.dim):
            self.inside[a] = min(max(self.u[a], self.boxes[chart, 0, a]), self.boxes[chart, 1, a])
        return squared_distance(&self.u[0], &self.inside[0], self.sizes.dim)

    cdef void start(self, const double *row, Py_ssize_t first, double *point) noexcept nogil:
        """Begin on whichever of the charts about the first comes nearest to the row."""
        cdef Py_ssize_t i, chart, width = self.sizes.width
        cdef double square, least = INFINITY
        self.home = first
        memcpy(point, &self.coefficients[first, 0, 0], width * sizeof(double))
        for i in range(self.neighbours.shape[1]):
            chart = self.neighbours[first, i]
            if self.locate(chart, row) < least:
                point_at(self.sizes, &self.coefficients[chart, 0, 0], &self.inside[0], &self.terms[0], &self.image[0])
                square = squared_distance(row, &self.image[0], width)
                if square < least:
                    self.home, least = chart, square
                    memcpy(point, &self.image[0], width * sizeof(double))
        memcpy(&self.frame[0, 0], &self.tangents[self.home, 0, 0], self.sizes.dim * width * sizeof(double))

    cdef void descend(self, const double *row, double tolerance, double *point) noexcept nogil:
        """Each step moves the point along the normals onto the surface, and slides it along the tangents to the row."""
        cdef Py_ssize_t step, width = self.sizes.width
        cdef double *shift = &self.shift[0]
        cdef double *slide = &self.slide[0]
        cdef double radius, damping = 1
        memset(&self.last_slide[0], 0, width * sizeof(double))
        for step in range(SLIDING_STEPS + SETTLING_STEPS):
            self.blend(point)
            radius = self.radii[self.home]
            self.tangential(shift, slide)
            add_scaled(shift, -1, slide, width)
            if step < SLIDING_STEPS:
                subtract(&self.image[0], row, point, width)
                self.tangential(&self.image[0], slide)
                if dot(slide, &self.last_slide[0], width) < 0:  # a row far outside a bend makes the steps overshoot
                    damping *= 0.6
                memcpy(&self.last_slide[0], slide, width * sizeof(double))
                rescale(slide, min(damping, LONGEST_SLIDE * radius / (sqrt(dot(slide, slide, width)) + 1e-300)), width)
                self.stop_at_edge(point, slide)
                add_scaled(shift, 1, slide, width)
            add_scaled(point, 1, shift, width)
            if dot(shift, shift, width) <= tolerance * tolerance * radius * radius:
                break

    cdef void tangential(self, const double *vector, double *part) noexcept nogil:
        cdef Py_ssize_t a, width = self.sizes.width
        memset(part, 0, width * sizeof(double))
        for a in range(self.sizes.dim):
            add_scaled(part, dot(vector, &self.frame[a, 0], width), &self.frame[a, 0], width)

    cdef void stop_at_edge(self, const double *point, double *slide) noexcept nogil:
        """Change a slide that would leave every box, so that it ends in the nearest."""
        cdef Py_ssize_t i, a, chart, nearest = self.home, width = self.sizes.width
        cdef double *end = &self.image[0]
        cdef double outside, least = INFINITY
        memcpy(end, point, width * sizeof(double))
        add_scaled(end, 1, slide, width)
        for i in range(self.neighbours.shape[1]):
            chart = self.neighbours[self.home, i]
            outside = self.locate(chart, end)
            if outside < least and (i == 0 or dot(&self.offset[0], &self.offset[0], width) < self.radii[chart] ** 2):
                if outside == 0:
                    return
                nearest, least = chart, outside
        self.locate(nearest, end)
        for a in range(self.sizes.dim):
            add_scaled(slide, self.inside[a] - self.u[a], &self.tangents[nearest, a, 0], width)

    cdef void blend(self, const double *point) noexcept nogil:
        """Set `shift`, `frame` and `home` from the charts about a point."""
        cdef Py_ssize_t i, chart, dim = self.sizes.dim, width = self.sizes.width
        cdef const Py_ssize_t *neighbours = &self.neighbours[self.home, 0]
        cdef double square, kernel, total = 0, least = INFINITY
        memset(&self.shift[0], 0, width * sizeof(double))
        memset(&self.next_frame[0, 0], 0, dim * width * sizeof(double))
        for i in range(self.neighbours.shape[1]):
            chart = neighbours[i]
            square = squared_distance(point, &self.coefficients[chart, 0, 0], width)
            if square < least:
                self.home, least = chart, square
            kernel = max(1 - square / self.radii[chart] ** 2, 0) ** 2 + (HOME_WEIGHT if i == 0 else 0)
            if kernel:
                total += self.add_chart(chart, point, kernel)
        rescale(&self.shift[0], 1 / total, width)
        if orthonormalise(self.sizes, &self.next_frame[0, 0]):
            memcpy(&self.frame[0, 0], &self.next_frame[0, 0], dim * width * sizeof(double))

    cdef double add_chart(self, Py_ssize_t chart, const double *point, double kernel) noexcept nogil:
        """Add what one chart makes of the point, and return its weight. That is low for a chart of another sheet."""
        cdef Py_ssize_t a, b, dim = self.sizes.dim, width = self.sizes.width
        cdef const double *coefficients = &self.coefficients[chart, 0, 0]
        cdef double *height = &self.image[0]
        cdef double apart = self.locate(chart, point)
        point_at(self.sizes, coefficients, &self.u[0], &self.terms[0], height)
        add_scaled(height, -1, point, width)
        apart += dot(height, height, width)
        cdef double weight = kernel / (1 + apart / self.thicknesses[chart] ** 2) ** 2
        add_scaled(&self.shift[0], weight, height, width)
        # One step of subspace iteration: the frame so far, as this chart's tangents here.
        derivatives_at(self.sizes, coefficients, &self.u[0], &self.derivatives[0, 0])
        for a in range(dim):
            along(self.sizes, &self.tangents[chart, 0, 0], &self.frame[a, 0], &self.inside[0])
            for b in range(dim):
                add_scaled(&self.next_frame[a, 0], weight * self.inside[b], &self.derivatives[b, 0], width)
        return weight
