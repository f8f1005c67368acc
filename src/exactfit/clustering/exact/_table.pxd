from ._master cimport Master
from ._moves cimport Clustering
from ._instance cimport Column, Instance
from ._subsets cimport Subsets


cdef enum:
    LIST_ROOM = 1 << 19  # columns; pages that are never reached take no memory


cdef struct Table:
    Subsets subsets
    Master master
    Column listed[LIST_ROOM]


cdef bint price_and_cover(Instance *instance, Table *table, Clustering *clustering) noexcept nogil
