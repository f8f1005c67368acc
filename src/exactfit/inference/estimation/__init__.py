"""An estimate of the intrinsic dimension of some rows. Nothing here is proven.

`_sample` draws rows. `_reading` cleans them (`_cloud`), measures them about some of their number, the *probes*
(`_growth`, `_spectra`), and weighs the candidate dimensions (`_choice`). `_strata` finds parts of different dimensions,
and `_local` gives each row its own. `estimate` is the entry for other calls of the library.
"""

from ._estimate import Estimated, estimate, estimate_dimension
from ._result import DimensionEstimate

__all__ = ["DimensionEstimate", "Estimated", "estimate", "estimate_dimension"]
