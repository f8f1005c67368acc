"""The steps of `_programme`: reflected primal-dual hybrid gradients with Halpern's anchor.

A step multiplies by the matrix and by its transpose. Held by columns, both take one pass: a column's product with the
masses moves its height, which is then added to the rows. Each band of columns has row sums of its own, and those are
added in a fixed order, so the result does not depend on the threads.
"""

from libc.string cimport memset

import numpy as np

from exactfit._core.stop cimport StopFlag
from exactfit._core.team cimport Team

cdef enum:
    MOST_BANDS = 16        # one each for 16 threads; each band's sums must travel to another core
    BAND_ENTRIES = 10_000  # about ten microseconds, which is worth handing to a thread
    ROW_SLICE = 512        # of the bands' sums, added up at a time


cdef struct Step:
    Py_ssize_t places, bands
    const int *starts
    const int *rows
    const float *values
    const Py_ssize_t *borders  # of the bands
    const float *profit
    const float *primal
    const float *anchor
    const double *dual
    const double *mass
    float *single_mass
    float *point
    float *heights
    float *sums                # [band][place]
    double *moved
    float pull                 # of the anchor


def take_steps(matrix, const float[::1] profit, const float[::1] primal, const double[::1] dual,
               const float[::1] anchor, const double[::1] anchor_mass, const Py_ssize_t[::1] pools, int steps,
               Team team, StopFlag stop):
    """The heights and masses after so many steps from the anchors. `matrix` is CSC, and `pools` has their borders."""
    cdef const int[::1] starts = matrix.indptr.astype(np.intc, copy=False)
    cdef const int[::1] rows = matrix.indices.astype(np.intc, copy=False)
    cdef const float[::1] values = matrix.data
    cdef Py_ssize_t i, pool, places = matrix.shape[0], bands = min(matrix.nnz // BAND_ENTRIES + 1, MOST_BANDS)
    # A column costs about as much as four of its entries.
    costs = matrix.indptr + 4 * np.arange(matrix.shape[1] + 1)
    cdef const Py_ssize_t[::1] borders = costs.searchsorted(np.linspace(0, costs.max(), bands + 1))
    cdef float[::1] point = np.array(anchor), heights = np.array(anchor)
    cdef float[::1] single_mass = np.array(anchor_mass, np.float32)
    cdef float[::1] sums = np.empty(bands * places, np.float32)
    cdef double[::1] mass = np.array(anchor_mass), new_mass = np.array(anchor_mass), moved = np.empty(places)
    cdef Py_ssize_t[::1] active = np.empty(places, np.intp)
    cdef Step job = Step(places, bands, &starts[0], &rows[0], &values[0], &borders[0], &profit[0], &primal[0],
                         &anchor[0], &dual[0], &mass[0], &single_mass[0], &point[0], &heights[0], &sums[0],
                         &moved[0], 0)
    cdef int step
    cdef double level, pull
    with nogil:
        for step in range(steps):
            if stop.poll():
                break
            job.pull = pull = 1.0 / (step + 2)
            team.share(move_heights, &job, bands)
            team.share(move_masses, &job, (places + ROW_SLICE - 1) // ROW_SLICE)
            for pool in range(pools.shape[0] - 1):
                level = simplex_level(&moved[0], &dual[0], pools[pool], pools[pool + 1], &active[0])
                for i in range(pools[pool], pools[pool + 1]):
                    new_mass[i] = max(moved[i] - level * dual[i], 0.0)
            for i in range(places):
                mass[i] = (2 * new_mass[i] - mass[i]) * (1 - pull) + anchor_mass[i] * pull
                single_mass[i] = mass[i]
    return np.asarray(heights), np.asarray(new_mass)


cdef void move_heights(void *shared, Py_ssize_t band, Py_ssize_t _member) noexcept nogil:
    cdef const Step *job = <Step *> shared
    cdef float *sums = job.sums + band * job.places
    cdef const int *rows = job.rows
    cdef const float *values = job.values
    cdef Py_ssize_t column, entry
    cdef float height, reflected
    memset(sums, 0, job.places * sizeof(float))
    for column in range(job.borders[band], job.borders[band + 1]):
        height = job.point[column] + job.primal[column] * (job.profit[column] - charge(job, column))
        height = job.heights[column] = min(max(height, <float>0), <float>1)
        reflected = 2 * height - job.point[column]
        job.point[column] = reflected + job.pull * (job.anchor[column] - reflected)
        if reflected:
            for entry in range(job.starts[column], job.starts[column + 1]):
                sums[rows[entry]] += values[entry] * reflected


cdef inline float charge(const Step *job, Py_ssize_t column) noexcept nogil:
    """The column's product with the masses. Two partial sums let the additions overlap."""
    cdef Py_ssize_t entry = job.starts[column], end = job.starts[column + 1]
    cdef float even = 0, odd = 0
    while entry + 1 < end:
        even += job.values[entry] * job.single_mass[job.rows[entry]]
        odd += job.values[entry + 1] * job.single_mass[job.rows[entry + 1]]
        entry += 2
    if entry < end:
        even += job.values[entry] * job.single_mass[job.rows[entry]]
    return even + odd


cdef void move_masses(void *shared, Py_ssize_t part, Py_ssize_t _member) noexcept nogil:
    cdef const Step *job = <Step *> shared
    cdef Py_ssize_t band, i, first = part * ROW_SLICE, end = min(first + ROW_SLICE, job.places)
    for band in range(1, job.bands):
        for i in range(first, end):
            job.sums[i] += job.sums[band * job.places + i]
    for i in range(first, end):
        job.moved[i] = job.mass[i] + job.dual[i] * job.sums[i]


cdef double simplex_level(const double *values, const double *steps, Py_ssize_t first, Py_ssize_t end,
                          Py_ssize_t *active) noexcept nogil:
    """The level at which the positive parts of `values - level * steps` sum to 1, by Michelot's method."""
    cdef Py_ssize_t i, kept, count = end - first
    cdef double level, total, total_steps
    for i in range(count):
        active[i] = first + i
    while True:
        total = total_steps = 0
        for i in range(count):
            total += values[active[i]]
            total_steps += steps[active[i]]
        level, kept = (total - 1) / total_steps, 0
        for i in range(count):
            active[kept] = active[i]
            kept += values[active[i]] > level * steps[active[i]]
        if kept == count or kept == 0:
            return level
        count = kept
