import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import exactfit as ef


def dask_frame(frame):
    return pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=3)


@pytest.mark.parametrize("convert", [pa.table, pa.record_batch, dask_frame])
@pytest.mark.parametrize("n", [50, 5000])
def test_tables_give_the_fit_of_their_array(convert, n, rng):
    frame = pd.DataFrame({"x": rng.choice([-1.0, 1.0], n) + rng.normal(0, 0.01, n), "y": rng.integers(0, 2, n)})
    got, expected = (
        ef.subsample_fit(rows, ef.Points(4), eps=0.5, n_jobs=1) for rows in (convert(frame), frame.to_numpy())
    )
    np.testing.assert_array_equal(got.sample, expected.sample)
    assert got.excess_bound == pytest.approx(expected.excess_bound)


def test_a_null_in_an_arrow_table_is_named():
    with pytest.raises(ValueError, match="NaN in row 2, column 1"):
        ef.subsample_fit(pa.table({"x": [1.0, 2, 3], "y": [1, 2, None]}), ef.Points(1), eps=0.1)


def test_far_more_points_than_rows(rng):
    X = rng.choice([-0.5, 0.5], (3000, 2))
    near = ef.manifold_test(X, ef.Points(10**9), max_loss=0.2, radius=1, stop_early=False, n_jobs=1)
    assert (near.verdict, near.lower, near.witness_loss) == ("near", 0, 0)
    assert ef.manifold_test(rng.random((90, 2)), ef.Points(10**9), max_loss=1e-9, n_jobs=1).verdict == "undecided"
    for source in (X, lambda n, rng: rng.random((n, 2))):
        with pytest.raises(ValueError, match="k is 1,000,000,000"):
            ef.subsample_fit(source, ef.Points(10**9), eps=0.1)
