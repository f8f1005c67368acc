import numpy as np
import pandas as pd
import pytest
import sklearn
from matplotlib.figure import Figure
from scipy import sparse

import exactfit as ef


@pytest.fixture
def ax():
    return Figure().add_subplot()


def test_clusters_are_drawn_where_they_lie(ax, rng):
    frame = pd.DataFrame(rng.standard_normal((12, 2)), columns=["cost in $^$", "y"])
    fit = ef.kmeans(frame, 3)
    assert ef.plot.clusters(frame, fit, ax=ax) is ax
    ax.figure.draw_without_rendering()
    assert sorted(ax.collections[0].get_offsets().tolist()) == sorted(frame.to_numpy().tolist())
    np.testing.assert_array_equal(ax.collections[1].get_offsets(), fit.centers)
    assert "proven optimal" in ax.get_title()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_principal_axes_keep_a_flat_curves_length(ax, form, rng):
    X = form(ef.datasets.embed(rng.standard_normal((10, 2)), 30))
    model = ef.PrincipalCurve(4.0).fit(X)
    path = ef.plot.curve(X, model, ax=ax).lines[-1].get_xydata()
    assert np.linalg.norm(np.diff(path, axis=0), axis=1).sum() == pytest.approx(model.length_)


@pytest.mark.parametrize("color", ["position", "branch"])
def test_a_tree_is_drawn_whole_with_its_doubtful_branch_dotted(ax, color):
    X = ef.datasets.tree(400, 1, noise=0.04)[0]
    model = ef.PrincipalTree(leaves=4, root=[-0.65, 0], prove=False).fit(X)
    branches = ef.plot.tree(X, model, color=color, ax=ax).lines[1:-1:2]
    lengths = [np.nansum(np.linalg.norm(np.diff(line.get_xydata(), axis=0), axis=1)) for line in branches]
    assert sum(lengths) == pytest.approx(model.length_)
    assert [line.get_linestyle() == ":" for line in branches] == (model.tree_.support < 0.75).tolist()
    assert ":" in [line.get_linestyle() for line in branches]
    assert [text.get_text() for text in ax.texts] == list("01234")


@pytest.mark.parametrize("X", [[[1.0]], [[1.0], [2], [5]], [[0.0, 1, 2], [3, 4, 5]], np.ones((5, 4))])
def test_degenerate_tables(ax, X):
    ef.plot.clusters(X, ef.kmeans(X, 2), ax=ax)
    ef.plot.curve(X, ef.fit_curve(X, 1.0), ax=ax)
    ef.plot.tree(X, ef.fit_tree(X, 1.0, leaves=3), ax=ax)
    assert len(ax.collections[0].get_offsets()) == len(X)


def test_scikit_learns_output_setting_changes_no_figure(rng):
    X = ef.datasets.sphere(300, 1, ambient_dim=5, noise=0.01)
    for draw, model in [
        (ef.plot.clusters, ef.ExactKMeans(3, prove=False).fit(X)),
        (ef.plot.curve, ef.PrincipalCurve(3.0, prove=False).fit(X)),
        (ef.plot.surface, ef.PrincipalManifold(prove=False).fit(X)),
        (ef.plot.coordinates, ef.PrincipalManifold(prove=False).fit(X)),
    ]:
        expected = draw(X, model, ax=Figure().add_subplot())
        with sklearn.config_context(transform_output="pandas"):
            drawn = draw(X, model, ax=Figure().add_subplot())
        np.testing.assert_array_equal(drawn.collections[0].get_offsets(), expected.collections[0].get_offsets())


@pytest.mark.parametrize("fit", [lambda X: ef.kmeans(X, 1), ef.ExactKMeans(1).fit])
def test_columns_are_matched_to_the_fit_by_name(ax, fit):
    frame = pd.DataFrame({"x": [0.0, 2], "y": [50.0, 50]})
    ef.plot.clusters(frame[["y", "x"]], fit(frame), names=["height", "width"], ax=ax)
    assert ax.collections[0].get_offsets().mean(axis=0).tolist() == ax.collections[1].get_offsets()[0].tolist()
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("width", "height")


def test_loss_paths(ax):
    X = [[0, 0], [4, 0]]
    ef.plot.loss_path([ef.kmeans(X, k) for k in (2, 1)], ax=ax)
    ef.plot.loss_path(ef.curve_path(X, [0, 2]), ax=ax)
    np.testing.assert_allclose(ax.lines[0].get_xydata(), [[1, 4], [2, 0]])
    np.testing.assert_allclose(ax.lines[3].get_xydata(), [[0, 4], [2, 1]], rtol=1e-5)


def test_the_interval_and_its_threshold(ax, rng):
    test = ef.manifold_test(rng.choice([-0.9, 0.9], (2000, 1)), ef.Points(1), max_loss=0.2, radius=1)
    bar, limit = ef.plot.interval(test, ax=ax).lines
    assert list(bar.get_xdata()) == [test.lower, test.upper]
    assert set(limit.get_xdata()) == {0.2}


@pytest.mark.parametrize(("dim", "projection"), [(1, None), (1, "3d"), (2, None), (2, "3d")])
def test_a_manifolds_lines_lie_on_it(dim, projection):
    X, ax = ef.datasets.sphere(1500, dim, radius=2), Figure().add_subplot(projection=projection)
    ef.plot.surface(X, ef.PrincipalManifold(dim).fit(X), names=["$^$"] * 3, ax=ax)
    radii = np.concatenate(
        [np.linalg.norm(line.get_data_3d() if projection else line.get_data(), axis=0) for line in ax.lines]
    )
    assert radii.max() == pytest.approx(2, rel=0.05)
    assert radii.min() > 1.98 or (dim, projection) == (2, None)
    ax.figure.draw_without_rendering()


def test_a_union_with_a_free_piece_is_drawn_whole(ax, rng):
    turns = 2.1 * rng.integers(3, size=300)
    fork = rng.random((300, 1)) * np.c_[np.cos(turns), np.sin(turns)] + [5, 0]
    X = np.r_[ef.datasets.sphere(400, 1, rng=rng), fork] + rng.normal(0, 0.01, (700, 2))
    fit = ef.fit_manifold(X, 1)
    ring, arms = (np.array(line.get_data()).T for line in ef.plot.surface(X, fit, ax=ax).lines)
    np.testing.assert_allclose(np.linalg.norm(ring, axis=1), 1, atol=0.02)
    assert len(arms) == 300
    assert ax.get_title().startswith("union of 2, no proven reach\nloss")
    assert "gap" not in ax.get_title()
    pieces = ef.plot.coordinates(X, fit, ax=Figure().add_subplot()).collections
    assert [len(each.get_offsets()) for each in pieces] == [400, 300]


def test_coordinates_and_the_dimensions_band(ax):
    X = ef.datasets.sphere(2000, 1, noise=0.003)
    test = ef.dimension_test(X)
    assert list(ef.plot.dimension(test, ax=ax).lines[-1].get_ydata()) == [1, 1]
    drawn = ef.plot.coordinates(X, test.witness, values=X[:, 0], ax=Figure().add_subplot()).collections[0].get_offsets()
    np.testing.assert_allclose(np.sort(drawn[:, 0]), np.sort(test.witness.transform(X)[:, 0]))


def test_an_estimate_is_drawn_against_scale_alone_or_under_the_proven_band(ax):
    X = np.random.default_rng(0).random((400, 6))
    estimate, test = ef.estimate_dimension(X), ef.dimension_test(X, work_limit=0.3)
    drawn = ef.plot.dimension(estimate, ax=ax).lines[0].get_xydata()
    np.testing.assert_array_equal(drawn, np.c_[estimate.scales, estimate.by_scale])
    assert not ax.patches
    [band] = ef.plot.dimension(test, ax=Figure().add_subplot()).patches
    assert (round(band.get_y()), round(band.get_y() + band.get_height())) == (test.lower, test.upper)
    assert f"at least {test.lower}" in band.get_label()
    ef.plot.dimension(
        ef.estimate_dimension(np.ones((30, 2))), ax=Figure().add_subplot()
    ).figure.draw_without_rendering()


def test_a_path_of_clusterings(ax):
    ef.plot.loss_path(ef.clustering.kmeans_path([[0, 0], [0, 2], [8, 0], [8, 2]], [4, 1, 2]), ax=ax)
    assert ax.lines[0].get_xydata().tolist() == [[1, 17], [2, 1], [4, 0]]
    assert ax.get_xlabel() == "k"
