"""`kmeans_path` against enumeration."""

import numpy as np
import pytest
from labelings import optimal_loss, optimal_loss_on_line
from scipy import sparse

from exactfit.clustering import kmeans_path


@pytest.mark.parametrize("form", ["dense", "sparse", "kernel"])
def test_each_fit_is_optimal_and_in_the_order_given(form, rng):
    X, weights, ks = rng.normal(size=(8, 3)), rng.integers(3, size=8) + np.arange(8) // 2, [4, 1, 3, 2, 3]
    given = {"dense": X, "sparse": sparse.csr_array(X), "kernel": X @ X.T}[form]
    path = kmeans_path(given, ks, sample_weight=weights, kernel="precomputed" if form == "kernel" else None)
    optima = np.array([optimal_loss(X, k, weights) for k in ks])
    assert path.ks.tolist() == ks
    assert set(path.status) == {"optimal"}
    assert (path.lower_bound <= optima + 1e-14).all()
    assert path.loss == pytest.approx(optima)
    assert [len(fit.coefficients if form == "kernel" else fit.centers) for fit in path.fits] == ks


@pytest.mark.parametrize("direction", [[1.0], [0.6, 0.8]])
def test_many_rows_on_any_threads(direction, rng):
    values = rng.normal(size=200)
    one, two = (kmeans_path(np.outer(values, direction), range(1, 8), tol=1e-4, n_jobs=threads) for threads in (1, 2))
    optima = np.array([optimal_loss_on_line(values, k) for k in range(1, 8)])
    assert (one.lower_bound <= optima * (1 + 1e-12)).all()
    assert one.loss == pytest.approx(optima, rel=1e-4)
    assert (one.loss == two.loss).all()
    assert (one.lower_bound == two.lower_bound).all()


@pytest.mark.parametrize("limit", [{"time_limit": 0}, {"work_limit": 0}, {"work_limit": 0.2}, {"prove": False}])
def test_nothing_rises_with_k_however_small_the_budget(limit, rng):
    path = kmeans_path(rng.normal(size=(300, 20)), range(2, 12), **limit)
    assert (np.diff(path.loss) <= 0).all()
    assert (np.diff(path.lower_bound) <= 0).all()
    assert "optimal" not in path.status


def test_more_clusters_than_distinct_rows():
    path = kmeans_path([[0, 0], [0, 0], [2, 0], [2, 0]], (k for k in (1, 2, 3, 6)))
    assert path.loss.tolist() == [1, 0, 0, 0]
    assert path.fits[-1].centers.shape == (6, 2)


@pytest.mark.parametrize("ks", [3, [], "12", [0, 1], [2.5], [[1, 2]]])
def test_bad_ks_are_refused(ks):
    with pytest.raises((ValueError, TypeError), match="k"):
        kmeans_path(np.eye(4), ks)


def test_frames_keep_their_columns_and_must_share_an_index():
    pandas = pytest.importorskip("pandas")
    X = pandas.DataFrame(np.eye(4), columns=list("abcd"))
    assert kmeans_path(X, [2]).fits[0].columns == tuple("abcd")
    with pytest.raises(ValueError, match="index"):
        kmeans_path(X, [2], sample_weight=pandas.Series([1, 2, 3, 4], index=[3, 2, 1, 0]))


def test_a_path_prints_its_table():
    path = kmeans_path([[0], [2], [9], [11]], [1, 2])
    assert [line.split()[:2] for line in repr(path).splitlines()] == [["k", "loss"], ["1", "21.25"], ["2", "1"]]
    assert repr(path).endswith("optimal")
    assert "<th>1</th><td>21.25</td>" in path._repr_html_()
