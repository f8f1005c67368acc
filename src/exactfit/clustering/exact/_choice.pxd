from ._moves cimport Clustering
from ._instance cimport Instance
from ._repair cimport Repair
from ._suffixes cimport Tree
from ._table cimport Table


cpdef enum Engine:
    AUTO, SEARCH, TABLE, SPLIT, LINE, FRONTIER, TIGHT


cdef enum:
    MAX_SPLIT = 14  # points; the table doubles with each, and at this size takes 330 kB


cdef struct Workspace:
    Clustering clustering
    double split_table[5 << (MAX_SPLIT - 1)]
    Tree tree
    Table table
    Repair repair


cdef bint tries_frontier(Engine wanted, int n, int k, bint euclidean) noexcept nogil
cdef Engine choose(Engine wanted, int n, int k, bint euclidean) noexcept nogil
cdef bint solve(Instance *instance, Workspace *workspace, Engine engine) noexcept nogil
