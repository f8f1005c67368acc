from ._instance cimport MAX_MEMBERS, Column, Members, Instance


cdef enum:
    MAX_ROWS = MAX_MEMBERS + 1
    POOL = 16 * MAX_MEMBERS  # room for the kept and the new columns of `_table`, and k more


cdef struct Basic:
    Column column       # for a subset
    int row, sign       # for the slack of one side of the box; `sign` is 0 for a subset
    double amount


cdef struct Master:
    int rows            # one a point, and one that counts clusters
    int count
    double center[MAX_ROWS]
    double reach[MAX_ROWS]  # each side of the box, for a radius of 1
    double dual[MAX_ROWS + 3]
    Basic basis[MAX_ROWS]
    double inverse[MAX_ROWS * MAX_ROWS]     # transposed: row r is the basis's solution for unit vector r
    Column pool[POOL]


cdef void start_master(Master *master, const Instance *instance) noexcept nogil
cdef void trim_pool(Master *master, int size) noexcept nogil
cdef bint round_master(const Master *master, const Instance *instance, int *label) noexcept nogil
cdef double slack_in_use(const Master *master) noexcept nogil
cdef double solve_master(Master *master, Instance *instance, double radius) noexcept nogil
