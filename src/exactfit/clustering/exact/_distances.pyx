"""From a sample's rows or Gram matrix to an instance: distinct points of positive weight, scaled and ordered."""

from libc.math cimport INFINITY, ldexp, sqrt
from libc.string cimport memcmp, memset

from ._pairwise cimport tiles
from ._instance cimport relative_weight

from exactfit._core.gram import PSD_SLACK


cdef double psd_slack = PSD_SLACK


cdef inline int padded(int n) noexcept nogil:
    return (n + 7) & -8


cdef void start_sample(Sample *sample, int rows, const double *weights, double heaviest) noexcept nogil:
    cdef int i
    sample.rows, sample.stride, sample.unit, sample.noise, sample.stretch = rows, padded(rows), 1, 0, 0
    for i in range(rows):
        sample.weight[i] = relative_weight(weights, i, heaviest)


cdef void add_up_distances(Sample *sample, const double *rows, Py_ssize_t m, double scale) noexcept nogil:
    """Differences are taken directly, so an offset costs no accuracy."""
    cdef int stride = sample.stride, i, a, count
    cdef Py_ssize_t start = 0
    memset(sample.distance, 0, stride * stride * sizeof(double))
    memset(sample.columns, 0, min(m, <Py_ssize_t> COLUMNS) * stride * sizeof(double))
    while start < m:
        count = min(m - start, <Py_ssize_t> COLUMNS)
        for i in range(sample.rows):
            for a in range(count):
                sample.columns[a * stride + i] = rows[i * m + start + a] * scale
        tiles.add_distances(sample.columns, count, sample.rows, stride, sample.distance)
        start += count


cdef double radius_squared(const Sample *sample) noexcept nogil:
    """The largest distance from the first weighted row to another: at least a quarter of the largest of all."""
    cdef int i, first = 0
    cdef double largest = 0
    while not sample.weight[first]:
        first += 1
    for i in range(sample.rows):
        largest = max(largest, sample.distance[first * sample.stride + i] if sample.weight[i] else 0)
    return largest


cdef void from_rows(Sample *sample, const double *rows, Py_ssize_t m) noexcept nogil:
    add_up_distances(sample, rows, m, 1)
    if radius_squared(sample) < 1e-240:  # squares may have underflowed
        sample.unit = ldexp(1, -500)
        add_up_distances(sample, rows, m, 1 / sample.unit)


cdef bint is_semidefinite(const double *gram, int n, double size, double slack, double *factor) noexcept nogil:
    """Whether the matrix is symmetric and has a Cholesky factor, both up to a share `slack` of its size."""
    cdef int i, j, a
    cdef double entry
    for i in range(n):
        for j in range(i + 1):
            entry = gram[i * n + j] / size
            if abs(entry - gram[j * n + i] / size) > slack:
                return False
            for a in range(j):
                entry -= factor[i * n + a] * factor[j * n + a]
            if j < i:
                factor[i * n + j] = entry * factor[j * n + j]
            elif entry + slack * sqrt(n) > 0:
                factor[i * n + i] = 1 / sqrt(entry + slack * sqrt(n))
            else:
                return False
    return True


cdef bint from_gram(Sample *sample, const double *gram, double rounding) noexcept nogil:
    """Return whether the matrix is positive semidefinite. Each entry is off by `rounding` times the diagonal's size.

    A squared distance is then off by 2 `rounding` times the sum of its two diagonal entries. That is charged to both
    rows if they are close, and otherwise as a share of the distance. A distance that comes out negative is charged too.
    """
    cdef int n = sample.rows, stride = sample.stride, i, j
    cdef double size = 0, product, distance
    cdef double shift[MAX_POINTS]
    for i in range(n):
        size, shift[i] = max(size, abs(gram[i * n + i])), 0
    if not is_semidefinite(gram, n, size if size else 1e-300, max(psd_slack, 2 * rounding), sample.ordered):
        return False
    memset(sample.distance, 0, stride * stride * sizeof(double))
    for i in range(n):
        for j in range(i):
            product = (gram[i * n + j] + gram[j * n + i]) / 2
            distance = (gram[i * n + i] - product) + (gram[j * n + j] - product)
            sample.distance[i * stride + j] = sample.distance[j * stride + i] = max(distance, 0)
            if sample.weight[i] and sample.weight[j] and 4 * distance < gram[i * n + i] + gram[j * n + j]:
                shift[i] = max(shift[i], 2 * rounding * gram[i * n + i] - min(distance, 0) / 2)
                shift[j] = max(shift[j], 2 * rounding * gram[j * n + j] - min(distance, 0) / 2)
    sample.stretch = 8 * rounding
    for i in range(n):
        sample.noise += sample.weight[i] * shift[i]
    return True


cdef int merge_duplicates(Sample *sample, int *row_of, double *weight) noexcept nogil:
    """Equal points share a cluster in some optimum. Return how many distinct ones have weight."""
    cdef int i, j, twin, n = 0
    cdef const double *row
    for i in range(sample.rows):
        row, twin = sample.distance + i * sample.stride, -1
        if sample.weight[i]:
            for j in range(n):
                if row[row_of[j]] == 0 and not memcmp(row, sample.distance + row_of[j] * sample.stride,
                                                      sample.rows * sizeof(double)):
                    twin = j
            if twin < 0:
                twin, row_of[n], weight[n] = n, i, 0
                n += 1
            weight[twin] += sample.weight[i]
        sample.point[i] = twin
    return n


cdef void farthest_first(const Sample *sample, const int *row_of, const double *weight, int n,
                         int *order) noexcept nogil:
    """Each point is the farthest, by weight, from those before it. Then early decisions cost the most."""
    cdef double apart[MAX_POINTS]
    cdef const double *row = sample.distance + row_of[0] * sample.stride
    cdef int i, place, farthest = 0
    cdef double largest
    for i in range(n):
        order[i], apart[i] = i, INFINITY
        farthest = i if weight[i] * row[row_of[i]] > weight[farthest] * row[row_of[farthest]] else farthest
    for place in range(n - 1):
        order[place], order[farthest], apart[farthest] = order[farthest], order[place], apart[place]
        row = sample.distance + row_of[order[place]] * sample.stride
        largest = -1
        for i in range(place + 1, n):
            apart[i] = min(apart[i], weight[order[i]] * row[row_of[order[i]]])
            farthest = i if apart[i] > largest else farthest
            largest = max(largest, apart[i])


cdef double pose(Sample *sample, Instance *instance, bint spread) noexcept nogil:
    """Set the instance's points, farthest first if `spread`. Return the unit of its distances, in the sample's."""
    cdef int row_of[MAX_POINTS]
    cdef int order[MAX_POINTS]
    cdef int place[MAX_POINTS]
    cdef double weight[MAX_POINTS]
    cdef int n = merge_duplicates(sample, row_of, weight), stride = padded(n), i, j
    cdef double unit = max(radius_squared(sample), 1e-300), scale = 1 / unit
    cdef const double *row
    if spread:
        farthest_first(sample, row_of, weight, n, order)
    for i in range(n):
        j = order[i] if spread else i
        place[j], order[i], instance.weight[i] = i, row_of[j], weight[j]
        instance.row[i] = order[i]
    for i in range(sample.rows):
        sample.point[i] = place[sample.point[i]] if sample.point[i] >= 0 else -1
    for i in range(n, stride):
        instance.weight[i], order[i] = 0, order[0]
    for i in range(n):
        row = sample.distance + order[i] * sample.stride
        for j in range(stride):
            sample.ordered[i * stride + j] = row[order[j]] * scale
    instance.n, instance.stride, instance.distance = n, stride, sample.ordered
    return unit
