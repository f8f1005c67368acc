"""The thread limit of Accelerate, the BLAS of NumPy's and SciPy's wheels on macOS, which threadpoolctl cannot set.

Apple documents `BLASSetThreading` for macOS 15 and later. It chooses between one thread and as many as Accelerate
likes, for later calls to BLAS and LAPACK on the calling thread. Earlier systems read only VECLIB_MAXIMUM_THREADS.
"""

import ctypes
import sys

_FRAMEWORK = "/System/Library/Frameworks/Accelerate.framework/Accelerate"
_MULTI_THREADED, _SINGLE_THREADED = 0, 1  # enum BLAS_THREADING, in vecLib's thread_api.h


class Accelerate:
    """It has the two members of threadpoolctl's controllers that `blas` uses. A limit of 0 is none."""

    def __init__(self, library: ctypes.CDLL) -> None:
        self._library = library

    @property
    def num_threads(self) -> int:
        return 1 if self._library.BLASGetThreading() == _SINGLE_THREADED else 0

    def set_num_threads(self, limit: int) -> None:
        self._library.BLASSetThreading(_SINGLE_THREADED if limit == 1 else _MULTI_THREADED)


def controllers() -> list[Accelerate]:
    """One where Accelerate has a limit to set, and otherwise none."""
    library = ctypes.CDLL(_FRAMEWORK) if sys.platform == "darwin" else None
    return [Accelerate(library)] if library and hasattr(library, "BLASSetThreading") else []
