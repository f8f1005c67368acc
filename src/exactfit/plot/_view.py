"""A plane or a space to draw rows in, with equal axes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import checks
from .._core.extras import require
from .._core.names import aligned, names_of
from .._core.types import Floats, Indices, Matrix
from ._colors import INK
from ._words import field, font_size, room, set_label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# More dots than these only hide each other. Wide rows are thinned further, to bound the cost of their principal axes.
_MOST_POINTS, _MOST_ENTRIES, _LEAST_POINTS = 20_000, 10_000_000, 1000
_MOST_VECTOR_POINTS = 5000  # about as large, in a PDF, as their bitmap at 300 dots an inch
_INK_SHARE = 0.2  # of the axes' area, that the dots would cover if none lay on another


def some_rows(X: Matrix) -> tuple[int, Indices, Any]:
    """The number of rows, and the numbers and values of those to draw."""
    table = checks.table(X)
    n, m = table.shape
    count = min(n, _MOST_POINTS)
    if not checks.is_sparse(table):
        count = min(count, max(_MOST_ENTRIES // m, _LEAST_POINTS))
    rows = np.random.default_rng(0).choice(n, count, replace=False)
    return n, rows, checks.points(table[rows])


def dots(ax: "Axes", count: int, most: float = 24) -> dict[str, Any]:
    """Dots shrink from `most` square points as they crowd the axes. Many become a bitmap, which keeps a PDF small."""
    size = np.clip(_INK_SHARE * np.prod(room(ax)) / count, 1.5, most)
    flat = {"depthshade": False} if ax.name == "3d" else {}  # shading would part the colours from their bar
    return {"s": size, "linewidths": 0, "rasterized": count > _MOST_VECTOR_POINTS} | flat


@dataclass(frozen=True, eq=False)
class View:
    """A plane or a space to draw rows in: their own columns if the axes have room for all, or else principal axes."""

    n: int  # rows in all
    rows: Indices  # those that are drawn
    shown: Any  # their values
    ax: Any
    width: int  # of the axes: 2 or 3
    pca: Any  # None if the rows' own columns are drawn

    def titles(self, names: Sequence[Any] | None) -> list[Any]:
        if self.pca is not None:
            shares = np.nan_to_num(self.pca.explained_variance_ratio_)
            return [f"PC {j + 1} ({share:.0%})" for j, share in enumerate(shares)]
        columns = range(min(self.shown.shape[1], self.width))
        return [f"column {j + 1}" if names is None else names[j] for j in columns]

    def place(self, points: Any) -> Floats:
        if self.pca is not None:
            return self.pca.transform(points)
        plane = checks.points(points[:, : self.width], dense=True)
        return np.pad(plane, [(0, 0), (0, self.width - plane.shape[1])])

    def scatter(self, **colors: Any) -> Any:
        points = self.place(self.shown)
        if self.shown.shape[1] == 1 and self.width == 2:  # jitter shows how dense one column is
            points[:, 1] = np.random.default_rng(0).uniform(-1, 1, len(points))
        return self.ax.scatter(*points.T, **dots(self.ax, len(points)), **colors)

    def line(self, path: Floats, **style: Any) -> None:
        """A dark line with a white edge, which shows on every colour."""
        from matplotlib.patheffects import withStroke

        edge = withStroke(linewidth=2.1, foreground="white")
        self.ax.plot(*path.T, color=INK, linewidth=1.2, path_effects=[edge], **style)

    def ring(self, point: Floats) -> None:
        self.ax.plot(*point[:, None], "o", color=INK, markerfacecolor="white", zorder=4)

    def equalize(self) -> None:
        """Give a unit one length along every axis. A 3-D box is sized to what has been drawn in it."""
        if self.width == 3:
            from . import _box

            _box.equalize(self.ax)
        elif self.shown.shape[1] > 1:
            equalize_plane(self.ax)


def view_of(X: Matrix, names: Sequence[str] | None, ax: "Axes | None") -> View:
    """Choose the rows and the plane, and label the axes."""
    n, rows, shown = some_rows(X)
    ax = axes_of(ax)
    width = 3 if ax.name == "3d" else 2
    view = View(n, rows, shown, ax, width, _principal_axes(shown, width))
    label_axes(ax, view.titles(names_of(X) if names is None else names))
    return view


def _principal_axes(rows: Any, count: int) -> Any:
    """A fitted PCA, or None if there are too few rows or columns to need one."""
    if min(rows.shape) <= count:
        return None
    from sklearn.decomposition import PCA

    pca = PCA(count, svd_solver="arpack" if checks.is_sparse(rows) else "randomized", random_state=0)
    pca.set_output(transform="default")  # arrays, whatever the user has set for their own transformers
    with np.errstate(invalid="ignore"):  # equal rows have no variance to share out
        return pca.fit(rows)


def label_axes(ax: Any, titles: Sequence[Any]) -> None:
    """Name the axes in turn, and space their ticks. One that gets no name gets no ticks."""
    from . import _ticks

    if ax.name == "3d":
        ax.computed_zorder = False  # so that a fit lies over its rows
        axes, lengths = [ax.xaxis, ax.yaxis, ax.zaxis], [0.55 * room(ax)[0]] * 3  # an edge of the box, seen aslant
    else:
        axes, lengths = [ax.xaxis, ax.yaxis], [0.9 * side for side in room(ax)]
    ax.tick_params(labelsize=0.9 * font_size(ax, "xtick.labelsize"))
    for axis, title, length in zip(axes, titles, lengths, strict=False):
        set_label(axis, title, length, font_size(ax))
        _ticks.numbers(axis)
    for axis in axes[len(titles) :]:
        axis.set_ticks([])


def equalize_plane(ax: "Axes") -> None:
    """Axes that share both limits with others cannot change them, and change their own shape."""
    is_tied = ax in ax.get_shared_x_axes() and ax in ax.get_shared_y_axes()
    ax.set_aspect("equal", adjustable="box" if is_tied else "datalim")


def as_fitted(X: Matrix, names: Sequence[str] | None, fit: Any) -> tuple[Matrix, Sequence[str] | None]:
    """X with its columns in the order that the fit knows them by, and the titles for them in that order."""
    known = field(fit, "feature_names_in", field(fit, "columns", None))
    ordered = aligned(X, None if known is None else tuple(known))
    if ordered is X or names is None:
        return ordered, names
    titles = dict(zip(names_of(X) or (), names, strict=False))
    return ordered, [titles.get(column, column) for column in known]


def axes_of(ax: "Axes | None", **options: Any) -> "Axes":
    return ax or require("matplotlib.pyplot", "plot", "plotting").subplots(layout="constrained", **options)[1]
