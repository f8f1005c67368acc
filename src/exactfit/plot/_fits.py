"""Figures of clusterings, curves and trees."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import checks
from .._core.extras import require
from .._core.types import Matrix
from ._view import BOUND, FIT, LIMIT, as_fitted, axes_of, field, proof, view_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def clusters(X: Matrix, fit: Any, *, names: Sequence[str] | None = None, ax: "Axes | None" = None) -> "Axes":
    """Draw the rows in their clusters' colours, with the centres. More than two columns are shown on principal axes.

    `fit` is a result of `kmeans`, a fitted `ExactKMeans`, or one label a row. `names` names the columns; a
    DataFrame's own are the default. At most 20,000 rows are drawn.
    """
    labels = np.asarray(checks.unmasked(field(fit, "labels", fit), "labels"))
    view = view_of(*as_fitted(X, names, fit), ax)
    if labels.shape != (view.n,):
        raise ValueError(f"fit must give one label for each of the {view.n} rows, but gives shape {labels.shape}")
    distinct, colours = np.unique(labels, return_inverse=True)
    view.scatter(c=_distinct_colours(colours[view.rows], len(distinct)))
    centers = field(fit, "centers", field(fit, "cluster_centers", None))
    if centers is not None:
        x, y = view.place(centers).T
        view.ax.scatter(x, y, marker="X", s=90, c="black", edgecolors="white", zorder=3)
    view.ax.set_title(f"k = {len(distinct)}{proof(fit)}")
    return view.ax


def curve(X: Matrix, fit: Any, *, names: Sequence[str] | None = None, ax: "Axes | None" = None) -> "Axes":
    """Draw a curve over its rows, which are coloured by their position along it. A ring marks the start.

    `fit` is a result of `fit_curve` or a fitted `PrincipalCurve`. The rest is as in `clusters`.
    """
    from ..kernels import project_to_curve

    vertices = field(fit, "vertices", None)
    if vertices is None:
        raise ValueError("fit has no vertices to draw: a curve fitted under a kernel has no coordinates")
    view = view_of(*as_fitted(X, names, fit), ax)
    view.scatter(c=project_to_curve(view.shown, vertices)[0], cmap="viridis")
    path = view.place(vertices)
    view.ax.plot(*path.T, color="white", linewidth=3.6)
    view.ax.plot(*path.T, color=LIMIT, linewidth=1.8, marker="o", markevery=[0], markerfacecolor="white")
    view.ax.set_title(f"length {field(fit, 'length', 0):.4g}{proof(fit)}")
    return view.ax


def tree(
    X: Matrix, fit: Any, *, color: str = "position", names: Sequence[str] | None = None, ax: "Axes | None" = None
) -> "Axes":
    """Draw a tree over its rows. A ring marks the root, each branch has its number, and a doubtful one is dotted.

    `fit` is a result of `fit_tree` or a fitted `PrincipalTree`. `color` is ``"position"`` or ``"branch"``, and says
    what the rows' colours show. The rest is as in `clusters`.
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
    if color == "position":
        view.scatter(c=position, cmap="viridis")
    else:
        view.scatter(c=_distinct_colours(branch, len(result.support)))
    vertices = view.place(result.vertices)
    for number, support in enumerate(result.support):
        own = Segments(vertices, result.edges[result.edge_branch == number])
        # A branch through the root is two paths, so its line is broken wherever two edges do not meet.
        breaks = 2 * np.flatnonzero(own.edges[1:, 0] != own.edges[:-1, 1]) + 2
        path = np.insert(vertices[own.edges.ravel()], breaks, np.nan, axis=0)
        view.ax.plot(*path.T, color="white", linewidth=3.6)
        view.ax.plot(*path.T, color=LIMIT, linewidth=1.8, linestyle=":" if support < DOUBTFUL else "-", zorder=2.5)
        middle = own.points(*own.at(np.array([own.length / 2])))[0]
        box = {"boxstyle": "circle,pad=0.15", "facecolor": "white", "edgecolor": "none"}
        view.ax.text(*middle, str(number), ha="center", va="center", fontsize="small", bbox=box)  # type: ignore[call-arg]
    view.ax.plot(*vertices[:1].T, color=LIMIT, marker="o", markerfacecolor="white", zorder=4)
    view.ax.set_title(f"{result.leaves} leaves, length {result.length:.4g}{proof(result)}")
    return view.ax


def _distinct_colours(labels: np.ndarray, count: int) -> np.ndarray:
    palette = require("matplotlib", "plot", "plotting").colormaps["tab10" if count <= 10 else "tab20"]
    return palette(labels % palette.N)


def loss_path(fits: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Draw loss against k or length, above the band in which the optimum is proven to lie.

    `fits` is a result of `kmeans_path` or `curve_path`, or a sequence of results of `kmeans`, `certify`, `fit_curve`
    or `fit_tree`.
    """
    fits = list(getattr(fits, "fits", fits))
    if not fits:
        raise ValueError("fits is empty")
    by_length = hasattr(fits[0], "max_length")
    size, loss, bound = np.array(sorted((_size(fit), fit.loss, fit.lower_bound) for fit in fits)).T
    ax = axes_of(ax)
    ax.plot(size, loss, "o-", color=FIT, markersize=4, label="best fit found", zorder=3)
    ax.plot(size, bound, "--", color=BOUND, label="proven lower bound")
    ax.fill_between(size, bound, loss, color=BOUND, alpha=0.2, linewidth=0, label="the optimum is in here")
    ax.set(xlabel="length" if by_length else "k", ylabel="mean squared distance", ylim=(0, None))
    ax.locator_params("x", integer=not by_length)
    ax.legend(frameon=False)
    return ax


def _size(fit: Any) -> float:
    if hasattr(fit, "max_length"):
        return fit.max_length
    if hasattr(fit, "k"):
        return fit.k
    return len(fit.coefficients if fit.centers is None else fit.centers)
