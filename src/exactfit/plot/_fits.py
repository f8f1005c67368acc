"""Figures of clusterings, curves and trees."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import checks
from .._core.types import Matrix
from . import _colors
from ._colors import BOUND, FIT, INK
from ._view import View, as_fitted, axes_of, dots, label_axes, view_of
from ._words import add_legend, field, font_size, proof, set_title

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PLACES = np.array([0.5, 0.65, 0.35, 0.8, 0.2])  # along a branch, where its number may stand; the best first
_NUMBER_SPACE = 2.7  # font sizes between two branches' numbers, with some to spare for a layout that shrinks the axes


def clusters(
    X: Matrix, fit: Any, *, names: Sequence[str] | None = None, colorbar: bool = True, ax: "Axes | None" = None
) -> "Axes":
    """Draw the rows in their clusters' colours, with the centres.

    `fit` is a result of `kmeans`, a fitted `ExactKMeans`, or one label a row. `names` names the columns; a
    DataFrame's own are the default. More columns than the axes have, which may be 3-D, are shown on principal
    components. At most 20,000 rows are drawn. A bar names up to ten clusters, unless `colorbar` is false. More
    clusters share the colours, so that neighbours differ.
    """
    labels = np.asarray(checks.unmasked(field(fit, "labels", fit), "labels"))
    view = view_of(*as_fitted(X, names, fit), ax)
    if labels.shape != (view.n,):
        raise ValueError(f"fit must give one label for each of the {view.n} rows, but gives shape {labels.shape}")
    distinct, groups = np.unique(labels, return_inverse=True)
    view.scatter(c=_colors.of_groups(groups[view.rows], view.place(view.shown), len(distinct)))
    centers = field(fit, "centers", field(fit, "cluster_centers", None))
    if centers is not None:
        style = dots(view.ax, 4 * len(centers), most=font_size(view.ax) ** 2)  # a quarter of the rows' ink at most
        style["linewidths"] = np.sqrt(style["s"]) / 16  # the white edge shrinks with the mark
        view.ax.scatter(*view.place(centers).T, marker="X", c=INK, edgecolors="white", zorder=3, **style)
    view.equalize()
    set_title(view.ax, [f"k = {len(distinct):,}", *proof(fit)])
    if colorbar:
        _colors.add_key(view.ax, distinct.tolist(), "cluster")
    return view.ax


def curve(
    X: Matrix, fit: Any, *, names: Sequence[str] | None = None, colorbar: bool = True, ax: "Axes | None" = None
) -> "Axes":
    """Draw a curve over its rows, which are coloured by their position along it. A ring marks the start.

    `fit` is a result of `fit_curve` or a fitted `PrincipalCurve`. A closed curve has cyclic colours. The rest is as
    in `clusters`.
    """
    from ..kernels import project_to_curve

    vertices = field(fit, "vertices", None)
    if vertices is None:
        raise ValueError("fit has no vertices to draw: a curve fitted under a kernel has no coordinates")
    view = view_of(*as_fitted(X, names, fit), ax)
    length = field(fit, "length", 0)
    is_loop = length > 0 and np.array_equal(vertices[0], vertices[-1])
    rows = view.scatter(**_colors.scale(project_to_curve(view.shown, vertices)[0], length if is_loop else None))
    path = view.place(vertices)
    view.ring(path[0])
    view.line(path)
    view.equalize()
    set_title(view.ax, [f"length {length:.4g}", *proof(fit)])
    if colorbar and length > 0:
        _colors.add_scale(view.ax, rows, "position")
    return view.ax


def tree(
    X: Matrix,
    fit: Any,
    *,
    color: str = "position",
    names: Sequence[str] | None = None,
    colorbar: bool = True,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw a tree over its rows. A ring marks the root, and a doubtful branch is dotted.

    `fit` is a result of `fit_tree` or a fitted `PrincipalTree`. `color` is ``"position"`` or ``"branch"``, and says
    what the rows' colours show. Each branch has its number, if there is room for it. The rest is as in `clusters`.
    """
    from ..kernels.segments import Segments
    from ..trees.notes import DOUBTFUL

    if color not in ("position", "branch"):
        raise ValueError(f'color must be "position" or "branch", not {color!r}')
    result = field(fit, "tree", fit)
    if not hasattr(result, "edges"):
        raise ValueError(f"fit must be a result of fit_tree or a fitted PrincipalTree, not {type(fit).__name__}")
    if result.vertices is None:
        raise ValueError("fit has no vertices to draw: a tree fitted under a kernel has no coordinates")
    view = view_of(*as_fitted(X, names, fit), ax)
    position, branch, _ = result.place(view.shown)
    count = len(result.support)
    if color == "position":
        rows = view.scatter(**_colors.scale(position))
    else:
        rows = view.scatter(c=_colors.of_groups(branch, view.place(view.shown), count))

    vertices = view.place(result.vertices)
    branches = [Segments(vertices, result.edges[result.edge_branch == number]) for number in range(count)]
    for own, support in zip(branches, result.support, strict=True):
        # A branch through the root is two paths, so its line is broken wherever two edges do not meet.
        breaks = 2 * np.flatnonzero(own.edges[1:, 0] != own.edges[:-1, 1]) + 2
        path = np.insert(vertices[own.edges.ravel()], breaks, np.nan, axis=0)
        view.line(path, linestyle=":" if support < DOUBTFUL else "-")
    view.ring(vertices[0])
    view.equalize()

    leaves = "1 leaf" if result.leaves == 1 else f"{result.leaves} leaves"
    set_title(view.ax, [leaves, f"length {result.length:.4g}", *proof(result)])
    if colorbar and color == "branch":
        _colors.add_key(view.ax, range(count), "branch")
    elif colorbar and result.length > 0:
        _colors.add_scale(view.ax, rows, "distance from root")
    _number_branches(view, branches, vertices[:1])
    return view.ax


def _number_branches(view: View, branches: list[Any], root: np.ndarray) -> None:
    """Each number takes the first place on its branch that is clear of the root and of the numbers before it."""
    from ._ticks import on_page

    view.ax.apply_aspect()
    size = 0.8 * view.ax.xaxis.label.get_fontsize()
    taken = on_page(view.ax, root)
    box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "edgecolor": INK, "linewidth": 0.5}
    for number, own in enumerate(branches):
        places = own.points(*own.at(own.length * _PLACES))
        spots = on_page(view.ax, places)
        is_clear = np.linalg.norm(spots[:, None] - taken, axis=2).min(axis=1) >= _NUMBER_SPACE * size
        if is_clear.any():
            first = is_clear.argmax()
            taken = np.vstack([taken, spots[first]])
            view.ax.text(*places[first], str(number), ha="center", va="center", size=size, bbox=box, zorder=5)


def loss_path(fits: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Draw loss against k or length, above the band in which the optimum is proven to lie, if there is a proof.

    `fits` is a result of `kmeans_path` or `curve_path`, or a sequence of results of `kmeans`, `certify`, `fit_curve`
    or `fit_tree`.
    """
    fits = list(getattr(fits, "fits", fits))
    if not fits:
        raise ValueError("fits is empty")
    ax = axes_of(ax)
    from . import _ticks

    by_length = hasattr(fits[0], "max_length")
    size, loss, bound = np.array(sorted((_size(fit), fit.loss, fit.lower_bound) for fit in fits)).T
    ax.plot(size, loss, "o-", color=FIT, markersize=4, label="best fit found", zorder=3)
    label_axes(ax, ["length" if by_length else "k", "mean squared distance"])
    _ticks.numbers(ax.xaxis, integer=not by_length)
    if bound.any():
        ax.plot(size, bound, "--", marker="_", color=BOUND, label="lower bound")
        ax.fill_between(size, bound, loss, color=BOUND, alpha=0.2, linewidth=0, label="optimum")
    ax.set_ylim(0, None)
    if bound.any():
        add_legend(ax)
    return ax


def _size(fit: Any) -> float:
    if hasattr(fit, "max_length"):
        return fit.max_length
    if hasattr(fit, "k"):
        return fit.k
    return len(fit.coefficients if fit.centers is None else fit.centers)
