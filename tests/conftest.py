import contextlib
import os
import signal

import numpy as np
import pytest

from exactfit._core import blas


@pytest.fixture(autouse=True, scope="session")
def ctrl_c_is_heard():
    """A process that was started in the background inherits an ignored SIGINT."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def blas_is_released():
    """A hold that outlived its call would keep the user's BLAS on one thread for good."""
    before = blas._process_limit._holders
    yield
    assert blas._process_limit._holders == before


@pytest.fixture
def symlink():
    """Windows lets few users make one, and Wine only pretends to."""

    def make(target, link):
        with contextlib.suppress(OSError):
            os.symlink(target, link)
        if not os.path.islink(link):
            pytest.skip("symbolic links cannot be made here")

    return make


@pytest.fixture
def rng():
    return np.random.default_rng(0)
