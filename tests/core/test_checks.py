import numpy as np
import pandas as pd
import pytest

import exactfit as ef
from exactfit._core import checks

FRAME = pd.DataFrame({"x": [1.0, 2, 3], "w": [1, 1, 5]}, index=[7, 3, 9])


@pytest.mark.parametrize("weights", [FRAME.w[::-1], FRAME.w.reset_index(drop=True)])
def test_a_series_with_another_index_is_refused(weights):
    with pytest.raises(ValueError, match=r"index of sample_weight .* sample_weight\.loc\[X\.index\]"):
        checks.same_index(FRAME, labels=None, sample_weight=weights)


def test_the_same_index_or_none_is_accepted():
    checks.same_index(FRAME, a=FRAME.w, b=FRAME.w[::-1].loc[FRAME.index], c=[1, 2, 3], d=None)
    checks.same_index(FRAME.to_numpy(), sample_weight=FRAME.w[::-1])


class Labelled:
    """Like xarray's DataArray, it has Dask's methods whether or not it holds a Dask array."""

    __dask_graph__ = map_blocks = None

    def __array__(self, dtype=None, copy=None):
        return FRAME.to_numpy()


class Tensor:
    __dlpack__, __dlpack_device__ = FRAME.to_numpy(copy=True).__dlpack__, np.empty(0).__dlpack_device__


@pytest.mark.parametrize("X", [Labelled(), Tensor()])
def test_other_libraries_arrays_are_read_as_arrays(X):
    assert ef.kmeans(X, 2).centers.tolist() == [[1.5, 1], [3, 5]]
    assert ef.nearest_center(X, [[3, 4], [0, 0]])[0].tolist() == [1, 1, 0]
