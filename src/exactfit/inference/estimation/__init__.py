"""An estimate of the intrinsic dimension of some rows. Nothing here is proven.

`_cloud` prepares the rows, `_profile` measures them about some probes at each scale, `_choice` weighs the candidate
dimensions, and `_strata` finds parts of different dimensions. `estimate` is the entry for other calls of the library.
"""

from ._estimate import Estimated, estimate, estimate_dimension
from ._result import DimensionEstimate

__all__ = ["DimensionEstimate", "Estimated", "estimate", "estimate_dimension"]
