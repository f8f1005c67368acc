import io
import pickle
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
import sklearn
from figure_checks import faults, outlines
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
    branches = ef.plot.tree(X, model, color=color, ax=ax).lines[:-1]
    lengths = [np.nansum(np.linalg.norm(np.diff(line.get_xydata(), axis=0), axis=1)) for line in branches]
    assert sum(lengths) == pytest.approx(model.length_)
    assert [line.get_linestyle() == ":" for line in branches] == (model.tree_.support < 0.75).tolist()
    assert ":" in [line.get_linestyle() for line in branches]
    for text in ax.texts:
        assert model.tree_.place([text.get_position()]).branch == int(text.get_text())
    assert len(ax.texts) >= 4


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
    bar, limit = ef.plot.interval(test, ax=ax).lines[:2]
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
    assert ax.get_title().startswith("union of 2, no proven reach, loss")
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
    assert f"at least {test.lower}" in band.axes.get_title()
    ef.plot.dimension(
        ef.estimate_dimension(np.ones((30, 2))), ax=Figure().add_subplot()
    ).figure.draw_without_rendering()


def test_a_path_of_clusterings(ax):
    ef.plot.loss_path(ef.clustering.kmeans_path([[0, 0], [0, 2], [8, 0], [8, 2]], [4, 1, 2]), ax=ax)
    assert ax.lines[0].get_xydata().tolist() == [[1, 17], [2, 1], [4, 0]]
    assert ax.get_xlabel() == "k"


def title(ax):
    return ax.get_title().replace("\n", ", ")


def bar_of(ax):
    [bar] = [other for other in ax.figure.axes if other is not ax]
    return bar


@pytest.fixture(scope="module")
def drawings():
    """For each name: the function, its arguments, and the kind of axes."""
    rng = np.random.default_rng(0)
    names = ["median household income before tax in $ (2019) $^$", "a_long_name_with_no_spaces_in_it_" * 4, "z"]
    frame = pd.DataFrame(rng.normal(5e8, 1e6, (300, 3)), columns=names)
    words = np.array(["setosa", "$versicolor$", "virginica"])[rng.integers(3, size=300)]
    clustering = ef.kmeans(frame, 10, prove=False)
    ring, cells = ef.datasets.sphere(300, 1, noise=0.03), ef.datasets.tree(600, 2, ambient_dim=8, noise=0.02)[0]
    tiny = 1e-7 * ring
    tree, ball = ef.fit_tree(cells, prove=False), ef.datasets.sphere(600, 2)
    sphere, rings = ef.fit_manifold(ball, 2, topology="sphere"), np.r_[ring, ring + 3]
    union = ef.fit_manifold(rings, 1)
    families = ef.Points(1), ef.Curves(0.25), ef.Manifolds(1, 2.5, 0.3)
    return {
        "long names": (ef.plot.clusters, (frame.iloc[:, :2], words), None),
        "long names in space": (ef.plot.clusters, (frame, clustering), "3d"),
        "ten clusters": (ef.plot.clusters, (frame, clustering), None),
        "small numbers": (ef.plot.curve, (tiny, ef.fit_curve(tiny, closed=True, prove=False)), None),
        "a tree": (ef.plot.tree, (cells, tree), None),
        "a tree in space": (ef.plot.tree, (cells, tree), "3d"),
        "a sphere": (ef.plot.surface, (ball, sphere), "3d"),
        "angles": (ef.plot.coordinates, (ball, sphere), None),
        "a union": (ef.plot.surface, (rings, union), None),
        "its coordinates": (ef.plot.coordinates, (rings, union), None),
        "a path": (ef.plot.loss_path, (ef.kmeans_path(frame[:12], range(1, 6)),), None),
        "an estimate": (ef.plot.dimension, (ef.estimate_dimension(rng.random((300, 30))),), None),
        "a dimension": (ef.plot.dimension, (ef.dimension_test(ring, work_limit=0.3),), None),
        "tests": (
            ef.plot.interval,
            ([ef.manifold_test(ring, f, max_loss=0.1, work_limit=0.1) for f in families],),
            None,
        ),
    }


@pytest.mark.parametrize(("size", "panels"), [((7, 2.3), 3), ((3.4, 2.8), 1), ((6.4, 4.8), 1)])
def test_no_text_touches_another_or_leaves_the_page(drawings, size, panels):
    found = {}
    for name, (draw, arguments, projection) in drawings.items():
        if name == "long names in space" and panels > 1:  # they would leave no room for the box
            continue
        figure = Figure(size, layout="constrained")
        for place in range(panels):
            draw(*arguments, ax=figure.add_subplot(1, panels, place + 1, projection=projection))
        found[name] = faults(figure)
    assert {name: each for name, each in found.items() if each} == {}


def test_the_check_on_texts_finds_faults(ax):
    for place in 0.5, 0.51, 2:
        ax.text(place, 0.5, "word")
    assert faults(ax.figure) == ["'word' is cut off", "'word' touches 'word'"]


def test_a_space_has_equal_axes_and_its_ticks_follow_the_point_of_view(drawings):
    draw, arguments, _ = drawings["a tree in space"]
    ax = draw(*arguments, ax=Figure((4, 3.4), layout="constrained").add_subplot(projection="3d"))
    units = np.ptp([ax.get_xlim(), ax.get_ylim(), ax.get_zlim()], axis=1) / ax.get_box_aspect()
    np.testing.assert_allclose(units, units[0])
    for view in (12, -78), (25, 35):
        ax.view_init(*view)
        for text in ax.texts:  # branches' numbers are placed for the first view
            text.set_visible(False)
        assert faults(ax.figure) == []


def test_a_legend_hides_nothing(drawings):
    for name in "a path", "a dimension", "its coordinates", "tests":
        draw, arguments, _ = drawings[name]
        ax = draw(*arguments, ax=Figure((3.4, 2.8), layout="constrained").add_subplot())
        ax.figure.draw_without_rendering()
        highest = ax.transData.transform(ax.dataLim.get_points())[:, 1].max()
        assert highest < ax.get_legend().get_window_extent().y0, name


def test_a_title_gives_a_gap_only_where_something_is_proven():
    X = [[0.0, 0], [1, 0], [5, 0]]
    fit = ef.kmeans(X, 2)
    for status, gap, words in [
        ("optimal", 0, ", proven optimal"),
        ("optimal", 0.02, ", gap 2%"),
        ("time_limit", 0.994, ", gap 99.4%"),
        ("time_limit", 0.9996, ""),
        ("work_limit", 1, ""),
        ("stalled", np.nan, ""),
        ("unproven", 1, ""),
    ]:
        ax = ef.plot.clusters(X, replace(fit, status=status, gap=gap), ax=Figure().add_subplot())
        assert title(ax) == "k = 2, loss 0.1667" + words


def test_a_path_without_proofs_has_no_band(ax, rng):
    ef.plot.loss_path(ef.kmeans_path(rng.random((300, 4)), [2, 3], prove=False), ax=ax)
    assert (len(ax.lines), len(ax.collections)) == (1, 0)


def test_colours_come_round_just_where_the_positions_do(drawings):
    ring = ef.datasets.sphere(300, 1, noise=0.03)
    circle = ef.fit_manifold(ring, 1)
    for draw, arguments, options, period in [
        (ef.plot.curve, (ring, loop := ef.fit_curve(ring, closed=True, prove=False)), {}, loop.length),
        (ef.plot.surface, (ring, circle), {}, 2 * np.pi),
        (ef.plot.coordinates, (ring, circle), {"values": np.arange(300), "period": 24}, 24),
        (ef.plot.curve, (ring, ef.fit_curve(ring, 3, prove=False)), {}, None),
        (ef.plot.surface, drawings["a sphere"][1], {}, None),
    ]:
        ax = draw(*arguments, **options, ax=Figure().add_subplot())
        dots = ax.collections[0]
        first, last = dots.to_rgba(np.array(dots.get_clim()))
        assert np.allclose(first, last, atol=0.01) == (period is not None)
        assert period is None or (dots.get_clim() == (0, period) and dots.get_array().max() < period)
        assert bar_of(ax).get_ylim() == dots.get_clim()
        assert bar_of(ax).get_ylabel()
    with pytest.raises(ValueError, match="period must be"):
        ef.plot.coordinates(ring, circle, values=ring[:, 0], period=0)


def test_the_key_names_each_colour(ax):
    X, labels = np.array([[0.0, 0], [1, 1], [2, 0]]), np.array(["c", "a", "b"])
    dots = ef.plot.clusters(X, labels, ax=ax).collections[0]
    key = bar_of(ax)
    colors = {label.get_text(): key.collections[-1].to_rgba(label.get_position()[1]) for label in key.get_yticklabels()}
    np.testing.assert_allclose([colors[labels[int(x)]] for x, _ in dots.get_offsets()], dots.get_facecolors())
    assert len(ef.plot.clusters(X, labels, colorbar=False, ax=Figure().add_subplot()).figure.axes) == 1


def test_neighbours_among_many_clusters_differ_in_colour(ax, rng):
    X = rng.permutation(np.indices((12, 12)).reshape(2, -1).T)
    dots = ef.plot.clusters(X, np.arange(144), ax=ax).collections[0]
    places, colors = dots.get_offsets(), dots.get_facecolors()
    are_neighbours = np.abs(places[:, None] - places).max(axis=2) == 1
    assert not (colors[:, None] == colors).all(axis=2)[are_neighbours].any()


def test_names_stay_text(ax):
    names = ["$^$ <b>&", "100%\x00_"]
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ef.plot.clusters(pd.DataFrame(np.eye(2), columns=names), ["$a$", "\\b"], ax=ax)
        ax.figure.savefig(file := io.StringIO(), format="svg")
    assert {"$^$ <b>&", "100% _", "$a$", "\\b"} <= set(ElementTree.fromstring(file.getvalue()).itertext())


@pytest.mark.parametrize("kind", ["pdf", "svg"])
def test_a_vector_file_of_many_rows_is_small(ax, kind, rng):
    turns = 2.1 * rng.integers(3, size=20_000)
    X = rng.random((20_000, 1)) * np.c_[np.cos(turns), np.sin(turns)] + rng.normal(0, 0.02, (20_000, 2))
    ef.plot.surface(X, ef.fit_manifold(X[:500], 1, topology="free"), ax=ax)
    ax.figure.savefig(file := io.BytesIO(), format=kind)
    assert file.tell() < 150_000


def test_a_figure_pickles_and_may_share_its_axes(drawings):
    figure = Figure((7, 3), layout="constrained")
    draw, arguments, _ = drawings["a union"]
    for ax in figure.subplots(1, 2, sharex=True, sharey=True):
        draw(*arguments, ax=ax)
    copy = pickle.loads(pickle.dumps(figure))
    assert [words for words, _ in outlines(copy)] == [words for words, _ in outlines(figure)]
