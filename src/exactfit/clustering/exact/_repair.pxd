from ._climbs cimport Climber
from ._instance cimport MAX_POINTS


cdef enum:
    MAX_RIVALS = 256  # a repair that succeeds seldom meets a quarter as many


cdef struct Rival:  # a subset that has been found too cheap
    int size
    double cost
    unsigned char member[MAX_POINTS]


cdef struct Repair:
    Climber climber
    double *price
    double level        # the f of each of the incumbent's clusters
    double tolerance    # by which a rival's may be lower
    double mass[MAX_POINTS]
    int count
    Rival rivals[MAX_RIVALS]


cdef void start_repair(Repair *repair) noexcept nogil
cdef bint meet_rival(Repair *repair) noexcept nogil
cdef bint repair_prices(Repair *repair) noexcept nogil
