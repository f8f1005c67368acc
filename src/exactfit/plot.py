"""Figures of fits and tests, in matplotlib. Each function draws on `ax`, or on a new figure, and returns the axes."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ._core import checks
from ._core.extras import require
from ._core.results import status_in_words
from ._core.types import Floats, Matrix

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["clusters", "curve", "interval", "loss_path"]

_MOST_POINTS = 20_000
_MOST_ENTRIES = 10_000_000
_FIT, _BOUND, _LIMIT = "#1f5fa8", "#d9822b", "#b0202a"


def clusters(X: Matrix, fit: Any, *, names: Sequence[str] | None = None, ax: "Axes | None" = None) -> "Axes":
    """Draw the rows in their clusters' colours, with the centres. More than two columns are shown on principal axes.

    `fit` is a result of `kmeans`, a fitted `ExactKMeans`, or one label a row. `names` names the columns; a
    DataFrame's own are the default. At most 20,000 rows are drawn.
    """
    labels = np.asarray(checks.unmasked(_field(fit, "labels", fit), "labels"))
    view = _View(X, names, ax)
    if labels.shape != (view.n,):
        raise ValueError(f"fit must give one label for each of the {view.n} rows, but gives shape {labels.shape}")
    distinct, colours = np.unique(labels, return_inverse=True)
    palette = require("matplotlib", "plot", "plotting").colormaps["tab10" if len(distinct) <= 10 else "tab20"]
    view.scatter(c=palette(colours[view.rows] % palette.N))
    centers = _field(fit, "centers", _field(fit, "cluster_centers", None))
    if centers is not None:
        x, y = view.place(centers).T
        view.ax.scatter(x, y, marker="X", s=90, c="black", edgecolors="white", zorder=3)
    view.ax.set_title(f"k = {len(distinct)}{_proof(fit)}")
    return view.ax


def curve(X: Matrix, fit: Any, *, names: Sequence[str] | None = None, ax: "Axes | None" = None) -> "Axes":
    """Draw a curve over its rows, which are coloured by their position along it. A ring marks the start.

    `fit` is a result of `fit_curve` or a fitted `PrincipalCurve`. The rest is as in `clusters`.
    """
    from .kernels import project_to_curve

    vertices = _field(fit, "vertices", None)
    if vertices is None:
        raise ValueError("fit has no vertices to draw: a curve fitted under a kernel has no coordinates")
    view = _View(X, names, ax)
    view.scatter(c=project_to_curve(view.shown, vertices)[0], cmap="viridis")
    path = view.place(vertices)
    view.ax.plot(*path.T, color="white", linewidth=3.6)
    view.ax.plot(*path.T, color=_LIMIT, linewidth=1.8, marker="o", markevery=[0], markerfacecolor="white")
    view.ax.set_title(f"length {_field(fit, 'length', 0):.4g}{_proof(fit)}")
    return view.ax


def loss_path(fits: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Draw loss against k or length, above the band in which the optimum is proven to lie.

    `fits` is a result of `curve_path`, or a sequence of results of `kmeans`, `certify` or `fit_curve`.
    """
    fits = list(getattr(fits, "fits", fits))
    if not fits:
        raise ValueError("fits is empty")
    by_length = hasattr(fits[0], "max_length")
    size, loss, bound = np.array(sorted((_size(fit), fit.loss, fit.lower_bound) for fit in fits)).T
    ax = _axes(ax)
    ax.plot(size, loss, "o-", color=_FIT, markersize=4, label="best fit found", zorder=3)
    ax.plot(size, bound, "--", color=_BOUND, label="proven lower bound")
    ax.fill_between(size, bound, loss, color=_BOUND, alpha=0.2, linewidth=0, label="the optimum is in here")
    ax.set(xlabel="length" if by_length else "k", ylabel="mean squared distance", ylim=(0, None))
    ax.locator_params("x", integer=not by_length)
    ax.legend(frameon=False)
    return ax


def interval(test: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Draw the interval of a `manifold_test`, or of each in a sequence, against its `max_loss`."""
    tests = list(test) if isinstance(test, Sequence) else [test]
    ax = _axes(ax, figsize=(7, 1.5 + 0.6 * len(tests)))
    right = 1.15 * max(x for t in tests for x in (t.lower, t.upper, t.max_loss) if math.isfinite(x)) or 1.0
    for row, t in enumerate(tests):
        end, first = min(t.upper, right), row == 0
        ax.plot([t.lower, end], [row, row], color=_FIT, linewidth=7, solid_capstyle="butt", marker="|", markersize=14,
                markevery=None if math.isfinite(t.upper) else [0], clip_on=False,
                label=f"best loss, at {100 * (1 - t.delta):.6g}% confidence" if first else None)
        if math.isinf(t.upper):
            ax.plot(end, row, ">", color=_FIT, markersize=14, clip_on=False)
        ax.plot([t.max_loss] * 2, [row - 0.4, row + 0.4], "--", color=_LIMIT, label="max_loss" if first else None)
    ax.set_yticks(range(len(tests)), [f"{t.family}\n{t.verdict}" for t in tests], parse_math=False)
    ax.set(xlabel="mean squared distance", xlim=(0, right), ylim=(len(tests) - 0.4, -0.6))
    ax.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
    return ax


class _View:
    """A plane to draw rows on: their own columns if there are at most two, and otherwise their principal axes."""

    def __init__(self, X: Matrix, names: Sequence[str] | None, ax: "Axes | None") -> None:
        names = getattr(X, "columns", None) if names is None else names
        table = checks.table(X)
        self.n, m = table.shape
        most = _MOST_POINTS if checks.is_sparse(table) else min(_MOST_POINTS, max(_MOST_ENTRIES // m, 1000))
        self.rows = np.random.default_rng(0).choice(self.n, min(self.n, most), replace=False)
        self.shown = checks.points(table[self.rows])
        self.ax, self._pca = _axes(ax), None
        titles = [f"column {j + 1}" for j in range(min(m, 2))] if names is None else [str(name) for name in names]
        if m > 2 and len(self.rows) > 2:
            from sklearn.decomposition import PCA

            with np.errstate(invalid="ignore"):
                self._pca = PCA(2, svd_solver="arpack" if checks.is_sparse(table) else "randomized",
                                random_state=0).fit(self.shown)
            titles = [f"principal axis {j + 1} ({share:.0%} of the variance)"
                      for j, share in enumerate(np.nan_to_num(self._pca.explained_variance_ratio_))]
        self.ax.set_xlabel(titles[0], parse_math=False)
        self._flat = m == 1
        if self._flat:
            self.ax.set_yticks([])
        else:
            self.ax.set_ylabel(titles[1], parse_math=False)
            self.ax.set_aspect("equal", adjustable="datalim")

    def place(self, points: Any) -> Floats:
        if self._pca is not None:
            return self._pca.transform(points)
        plane = checks.points(points[:, :2], dense=True)
        return np.c_[plane, np.zeros(len(plane))] if self._flat else plane

    def scatter(self, **colours: Any) -> None:
        points = self.place(self.shown)
        if self._flat:
            points[:, 1] = np.random.default_rng(0).uniform(-1, 1, len(points))
        self.ax.scatter(points[:, 0], points[:, 1], s=np.clip(12_000 / len(points), 2, 28), linewidths=0, alpha=0.8,
                        rasterized=len(points) > 2000, **colours)


def _axes(ax: "Axes | None", **options: Any) -> "Axes":
    return ax or require("matplotlib.pyplot", "plot", "plotting").subplots(layout="constrained", **options)[1]


def _field(fit: Any, name: str, default: Any) -> Any:
    """A result's field, or the estimator's attribute of the same meaning."""
    return getattr(fit, f"{name}_", getattr(fit, name, default))


def _size(fit: Any) -> float:
    if hasattr(fit, "max_length"):
        return fit.max_length
    return fit.k if hasattr(fit, "k") else len(fit.coefficients if fit.centers is None else fit.centers)


def _proof(fit: Any) -> str:
    status = _field(fit, "status", None)
    if not isinstance(status, str):
        return ""
    gap = _field(fit, "gap", 0)
    claim = {"optimal": ", proven optimal", "unproven": ""}.get(status_in_words(status, gap, None),
                                                                f", gap {100 * gap:.3g}%")
    return f", loss {_field(fit, 'loss', 0):.4g}{claim}"
