"""Type aliases for signatures."""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Matrix: TypeAlias = Any  # anything array-like, or any SciPy sparse format
Seed: TypeAlias = Any  # anything that numpy.random.default_rng takes
Kernel: TypeAlias = Literal["precomputed"] | Callable[[Any, Any], Any] | None
