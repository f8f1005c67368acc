"""What is fitted to a table matches the columns of other tables by name."""

import numpy as np
import pytest

import exactfit as ef

pd = pytest.importorskip("pandas")
FRAME = pd.DataFrame(ef.datasets.sphere(1500, 1, ambient_dim=3, noise=0.003) + np.array([0, 5, 9]), columns=[*"abc"])
TURNED = FRAME[[*"cab"]]


@pytest.mark.parametrize(
    "family", [ef.Points(3), ef.Curves(3), ef.Manifolds(1, 7, 0.9), ef.Manifolds(1, reach=0.5), None]
)
def test_a_witness_keeps_the_names(family):
    result = ef.dimension_test(FRAME) if family is None else ef.manifold_test(FRAME, family, max_loss=9)
    witness = result.witness
    assert witness.columns == tuple("abc")
    np.testing.assert_allclose(witness.project(TURNED), witness.project(FRAME.to_numpy()))
    np.testing.assert_allclose(witness.squared_distance(TURNED), witness.squared_distance(FRAME.to_numpy()))
    with pytest.raises(ValueError, match="lacks the columns 'b'"):
        witness.project(FRAME.rename(columns={"b": "d"}))


@pytest.mark.parametrize("family", [ef.Points(3), ef.Curves(3)])
def test_a_subsample_fit_keeps_the_names(family):
    fit = ef.subsample_fit(FRAME, family, eps=1).fit
    np.testing.assert_array_equal(fit.predict(TURNED), fit.predict(FRAME.to_numpy()))


def test_a_samplers_first_names_hold_for_its_later_rows():
    frames = iter([FRAME, *[TURNED] * 20])
    result = ef.subsample_fit(
        lambda n, rng: next(frames).sample(n, replace=True, random_state=rng), ef.Points(3), eps=1
    )
    assert (result.status, result.fit.columns) == ("confident", tuple("abc"))


def test_a_center_is_matched_by_name():
    ball = {"radius": 1.1, "center": pd.Series({"c": 9, "a": 0, "b": 5})}
    assert ef.manifold_test(FRAME, ef.Points(3), max_loss=9, **ball).center.tolist() == [0, 5, 9]
    assert ef.subsample_fit(FRAME, ef.Points(3), eps=1, **ball).center.tolist() == [0, 5, 9]
