from ._moves cimport Clustering
from ._problem cimport Problem


cdef void guess_prices(Problem *problem, Clustering *clustering, double *price) noexcept nogil
