from ._moves cimport Clustering
from ._instance cimport Instance


cdef void guess_prices(Instance *instance, Clustering *clustering, double *price) noexcept nogil
