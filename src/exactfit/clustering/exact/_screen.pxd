from ._instance cimport MAX_POINTS, Instance
from ._subsets cimport Subsets


cdef extern from "screen/screen.h" nogil:
    ctypedef struct ScreenForm:
        int n, stride
        float shrink
        const float *weight
        const float *alone
        const float *pair
        const float *release


cdef struct Screen:
    Subsets *subsets
    ScreenForm form
    double scale, margin
    double leeway                   # of the threshold over the minimum, in a listing
    int member[MAX_POINTS]          # of the set in hand
    int lowest[MAX_POINTS]          # and of the one that set the minimum
    int lowest_size
    double attraction[MAX_POINTS]   # half of the sum of each point's negative Q with the suffix
    float weight[MAX_POINTS]
    float alone[MAX_POINTS]
    float pair[MAX_POINTS * MAX_POINTS]
    float release[MAX_POINTS * MAX_POINTS]
    float nodes[2 * (MAX_POINTS + 1) * MAX_POINTS]  # two rows for each depth


cdef bint can_screen(const Instance *instance) noexcept nogil
cdef void set_screen(Screen *screen, Subsets *subsets) noexcept nogil
cdef bint screen_subsets(Screen *screen) noexcept nogil
