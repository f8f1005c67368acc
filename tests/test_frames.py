"""Names of columns and rows are kept and honoured."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.cluster import KMeans

import exactfit as ef

FRAME = pd.DataFrame(ef.datasets.sphere(200, 1, noise=0.01) * [3, 1], columns=["<b>x $1 $2", "y"])
TURNED = FRAME.iloc[:, ::-1]
FITS = {
    "kmeans": lambda X, **more: ef.kmeans(X, 3, **more),
    "curve": lambda X, **more: ef.fit_curve(X, 5.0, prove=False, **more),
    "manifold": lambda X, **more: ef.fit_manifold(X, 1, **more),
}


@pytest.mark.parametrize("call", FITS)
def test_results_match_columns_by_name(call):
    fit = FITS[call](FRAME)
    assert fit.columns == tuple(FRAME.columns)
    for other in TURNED, TURNED.assign(more="text"), pa.table(TURNED):
        np.testing.assert_array_equal(fit.predict(other), fit.predict(FRAME.to_numpy()))
    with pytest.raises(ValueError, match="lacks the columns 'y'"):
        fit.predict(FRAME.rename(columns={"y": "z"}))
    assert "&lt;b&gt;x <span>$</span>1" in fit._repr_html_()
    assert "<b>" not in fit._repr_html_()


@pytest.mark.parametrize(
    "call", [*FITS.values(), ef.ExactKMeans(2).fit, ef.PrincipalCurve().fit, ef.PrincipalManifold().fit]
)
def test_weights_in_another_order_are_refused(call):
    with pytest.raises(ValueError, match="index of sample_weight"):
        call(FRAME, sample_weight=FRAME["y"].abs()[::-1])


def test_pins_and_centres_are_aligned():
    assert ef.fit_curve(FRAME, 5.0, start=TURNED.iloc[7], prove=False).vertices[0].tolist() == FRAME.iloc[7].tolist()
    assert ef.nearest_center(FRAME, TURNED[:9])[0][:9].tolist() == list(range(9))


def test_exact_kmeans_takes_the_place_of_kmeans():
    theirs = KMeans(4, init="random", n_init=3, max_iter=50, random_state=0).fit(FRAME)
    assert ef.ExactKMeans(**theirs.get_params()).fit(FRAME).inertia_ <= theirs.inertia_ * (1 + 1e-12)
    best = ef.ExactKMeans(4).fit(FRAME).cluster_centers_[[2, 0, 3, 1]]
    for init in pd.DataFrame(best, columns=FRAME.columns).iloc[:, ::-1], lambda X, k, random_state: best:
        model = ef.ExactKMeans(4, init=init, n_init=1).fit(FRAME)
        np.testing.assert_allclose(model.cluster_centers_, best)
        assert model.n_iter_ == 1
