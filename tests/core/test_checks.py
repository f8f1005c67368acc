import pandas as pd
import pytest

from exactfit._core import checks

FRAME = pd.DataFrame({"x": [1.0, 2, 3], "w": [1, 1, 5]}, index=[7, 3, 9])


@pytest.mark.parametrize("weights", [FRAME.w[::-1], FRAME.w.reset_index(drop=True)])
def test_a_series_with_another_index_is_refused(weights):
    with pytest.raises(ValueError, match=r"index of sample_weight .* sample_weight\.loc\[X\.index\]"):
        checks.same_index(FRAME, labels=None, sample_weight=weights)


def test_the_same_index_or_none_is_accepted():
    checks.same_index(FRAME, a=FRAME.w, b=FRAME.w[::-1].loc[FRAME.index], c=[1, 2, 3], d=None)
    checks.same_index(FRAME.to_numpy(), sample_weight=FRAME.w[::-1])
