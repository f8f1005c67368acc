# The header describes each of these.
cdef extern from "boxes/boxes.h" nogil:
    enum: BOX_PADDING
    ctypedef struct BoxPoints:
        Py_ssize_t count, stride, axes
        double *price
        double *weight
        double *identity
        double *coordinates
    ctypedef struct BoxScratch:
        double *weight
        double *worst
        double *base
        double *surplus
        double *active
    ctypedef struct BoxTotals:
        double profit, mass, base
    ctypedef struct BoxTiles:
        double screen(const BoxPoints *, const double *, const double *, double, double,
                      const BoxScratch *) noexcept nogil
        BoxTotals weigh(const BoxPoints *, const double *, const double *, double, const BoxScratch *) noexcept nogil
        void add_offsets(const BoxPoints *, const double *, const BoxScratch *, double *) noexcept nogil
    const BoxTiles *box_tiles()
