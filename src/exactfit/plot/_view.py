"""What the figures share: colours, axes, a plane to draw rows on, and the words for a proof."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import checks
from .._core.extras import require
from .._core.names import aligned, names_of
from .._core.results import status_in_words
from .._core.types import Floats, Indices, Matrix

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# More dots than these only hide each other. Wide rows are thinned further, to bound the cost of their principal axes.
_MOST_POINTS, _MOST_ENTRIES, _LEAST_POINTS = 20_000, 10_000_000, 1000
FIT, BOUND, LIMIT = "#1f5fa8", "#d9822b", "#b0202a"


def some_rows(X: Matrix) -> tuple[int, Indices, Any]:
    """The number of rows, and the numbers and values of those to draw."""
    table = checks.table(X)
    n, m = table.shape
    count = min(n, _MOST_POINTS)
    if not checks.is_sparse(table):
        count = min(count, max(_MOST_ENTRIES // m, _LEAST_POINTS))
    rows = np.random.default_rng(0).choice(n, count, replace=False)
    return n, rows, checks.points(table[rows])


def dots(count: int) -> dict[str, Any]:
    """Dots shrink as they grow in number, and many become a bitmap, which keeps a PDF small."""
    return {"s": np.clip(12_000 / count, 2, 28), "linewidths": 0, "alpha": 0.8, "rasterized": count > 2000}


@dataclass(frozen=True, eq=False)
class View:
    """A plane to draw rows on: their own columns if the axes have room for all, and otherwise principal axes."""

    n: int  # rows in all
    rows: Indices  # those that are drawn
    shown: Any  # their values
    ax: "Axes"
    width: int  # of the axes: 2 or 3
    pca: Any  # None if the rows' own columns are drawn

    def titles(self, names: Sequence[Any] | None) -> list[str]:
        if self.pca is not None:
            shares = np.nan_to_num(self.pca.explained_variance_ratio_)
            return [f"principal axis {j + 1} ({share:.0%} of the variance)" for j, share in enumerate(shares)]
        columns = range(min(self.shown.shape[1], self.width))
        return [f"column {j + 1}" if names is None else str(names[j]) for j in columns]

    def place(self, points: Any) -> Floats:
        if self.pca is not None:
            return self.pca.transform(points)
        plane = checks.points(points[:, : self.width], dense=True)
        return np.pad(plane, [(0, 0), (0, self.width - plane.shape[1])])

    def scatter(self, **colours: Any) -> None:
        points = self.place(self.shown)
        if self.shown.shape[1] == 1:  # jitter shows how dense one column is
            points[:, 1] = np.random.default_rng(0).uniform(-1, 1, len(points))
        self.ax.scatter(*points.T, **dots(len(points)), **colours)  # type: ignore[misc]
        if self.width == 3:  # 3-D axes take their aspect from the limits that they have at the time
            self.ax.set_aspect("equal")


def view_of(X: Matrix, names: Sequence[str] | None, ax: "Axes | None") -> View:
    """Choose the rows and the plane, and label the axes."""
    n, rows, shown = some_rows(X)
    ax = axes_of(ax)
    width = 3 if ax.name == "3d" else 2
    view = View(n, rows, shown, ax, width, _principal_axes(shown, width))
    _label(ax, view.titles(names_of(X) if names is None else names))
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


def _label(ax: "Axes", titles: list[str]) -> None:
    ax.set_xlabel(titles[0], parse_math=False)
    if len(titles) == 1:
        ax.set_yticks([])
        return
    ax.set_ylabel(titles[1], parse_math=False)
    if len(titles) == 3:
        ax.set_zlabel(titles[2], parse_math=False)  # type: ignore[attr-defined]
    ax.set_aspect("equal", adjustable="datalim")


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


def field(fit: Any, name: str, default: Any) -> Any:
    """A result's field, or the estimator's attribute of the same meaning."""
    return getattr(fit, f"{name}_", getattr(fit, name, default))


def proof(fit: Any) -> str:
    status = field(fit, "status", None)
    if not isinstance(status, str):
        return ""
    gap = field(fit, "gap", 0)
    loss = f", loss {field(fit, 'loss', 0):.4g}"
    if np.isnan(gap):  # no family was named, so there is nothing to be near the best of
        return loss
    match status_in_words(status, gap, None):
        case "optimal":
            return f"{loss}, proven optimal"
        case "unproven":
            return loss
    return f"{loss}, gap {100 * gap:.3g}%"
