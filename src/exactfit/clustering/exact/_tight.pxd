from ._instance cimport Instance
from ._moves cimport Clustering
from ._repair cimport Repair
from ._table cimport Table


cdef bint prove_by_prices(Instance *instance, Table *table, Repair *repair, Clustering *clustering) noexcept nogil
