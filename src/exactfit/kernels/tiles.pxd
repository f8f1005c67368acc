from libc.stdint cimport int32_t


cdef extern from "nearest/tiles.h" nogil:
    enum:
        STRIPS, MAX_LANES, MAX_PANEL, MAX_BLOCK, MAX_SLAB, MAX_FEW, QUANTUM_NORM, DISTANCE, DOT, SEGMENT

    ctypedef struct Rows:
        const char *data
        ptrdiff_t stride
        int single

    ctypedef struct Frame:
        double scale
        const double *shift
        const float *single_shift

    ctypedef struct Prefetch:
        const char *next
        ptrdiff_t pace

    ctypedef struct Slab:
        const float *strips
        ptrdiff_t strip_stride
        const float *units
        const float *offsets
        int count

    ctypedef struct Margin:
        float cross, square, direct, largest, slope, base

    ctypedef struct Panel:
        float norms[MAX_PANEL]
        float units[MAX_PANEL]
        float corner[MAX_PANEL]
        int32_t winner[MAX_PANEL]

    ctypedef struct Few:
        const double *targets
        int count
        ptrdiff_t width, stride
        double tie, largest_norm

    ctypedef struct Sparse:
        const void *values
        const void *indices
        const void *starts
        int single, narrow

    ctypedef struct Transposed:
        const char *columns
        const int32_t *slots
        const double *offsets
        ptrdiff_t padded
        int single
        double factor, tie, largest_square

    ctypedef struct Doubt:
        int32_t row, target

    ctypedef struct NearestTiles:
        int isa, lanes, integer_products
        void restage(Rows, ptrdiff_t, int, ptrdiff_t, char *, ptrdiff_t) nogil
        void pack(Rows, int, int, ptrdiff_t, int, const Frame *, float *, float *, Prefetch *) nogil
        void quantize(const float *, int, const float *, float *, float *) nogil
        void products(const float *, ptrdiff_t, int, const Slab *, Panel *, float *, Prefetch *) nogil
        void segments(const float *, int, const Margin *, Panel *, float *) nogil
        int select(const float *, int, ptrdiff_t, int, const Margin *, Panel *, Doubt *) nogil
        void shortlist(const float *, int, ptrdiff_t, int, const Margin *, const Panel *, float *, int32_t *,
                       int32_t *) nogil
        void measure(int, Rows, Rows, ptrdiff_t, const int32_t *, int, double *, double *, Prefetch *) nogil
        void measure_few(int, Rows, int, const Few *, int32_t *, double *, Prefetch) nogil
        void rough_distances(const float *, Rows, ptrdiff_t, int, float *) nogil
        void search_sparse(int, const Sparse *, const Transposed *, ptrdiff_t, ptrdiff_t, double *, ptrdiff_t *,
                           double *) nogil

    const NearestTiles *nearest_tiles()
    const char *isa_name(int)
    double rounded_product(double, double)
    ptrdiff_t sparse_index(const void *, int, ptrdiff_t)
    double sparse_value(const Sparse *, ptrdiff_t)


cdef inline double entry(Rows rows, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    cdef const char *start = rows.data + row * rows.stride
    return (<const float *>start)[column] if rows.single else (<const double *>start)[column]


cdef inline Rows rows_from(Rows rows, Py_ssize_t first) noexcept nogil:
    rows.data += first * rows.stride
    return rows
