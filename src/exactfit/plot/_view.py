"""What the figures share: colours, axes, a plane to draw rows on, and the words for a proof."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import checks
from .._core.extras import require
from .._core.results import status_in_words
from .._core.types import Floats, Indices, Matrix

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 20_000
_MOST_ENTRIES = 10_000_000
FIT, BOUND, LIMIT = "#1f5fa8", "#d9822b", "#b0202a"


def some_rows(X: Matrix) -> tuple[int, Indices, Any]:
    """The number of rows, and the numbers and values of those to draw."""
    table = checks.table(X)
    n, m = table.shape
    most = _MOST_POINTS if checks.is_sparse(table) else min(_MOST_POINTS, max(_MOST_ENTRIES // m, 1000))
    rows = np.random.default_rng(0).choice(n, min(n, most), replace=False)
    return n, rows, checks.points(table[rows])


def dots(count: int) -> dict[str, Any]:
    return {"s": np.clip(12_000 / count, 2, 28), "linewidths": 0, "alpha": 0.8, "rasterized": count > 2000}


class View:
    """A plane to draw rows on: their own columns if the axes have room for all, and otherwise principal axes."""

    def __init__(self, X: Matrix, names: Sequence[str] | None, ax: "Axes | None") -> None:
        names = getattr(X, "columns", None) if names is None else names
        self.n, self.rows, self.shown = some_rows(X)
        self.ax, self._pca, m = axes_of(ax), None, self.shown.shape[1]
        self._width = width = 3 if self.ax.name == "3d" else 2
        titles = [f"column {j + 1}" for j in range(min(m, width))] if names is None else [str(name) for name in names]
        if m > width and len(self.rows) > width:
            from sklearn.decomposition import PCA

            with np.errstate(invalid="ignore"):
                self._pca = PCA(
                    width, svd_solver="arpack" if checks.is_sparse(self.shown) else "randomized", random_state=0
                ).fit(self.shown)
            titles = [
                f"principal axis {j + 1} ({share:.0%} of the variance)"
                for j, share in enumerate(np.nan_to_num(self._pca.explained_variance_ratio_))
            ]
        if width == 3 and m > 2:
            self.ax.set_zlabel(titles[2], parse_math=False)  # type: ignore[attr-defined]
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
        plane = checks.points(points[:, : self._width], dense=True)
        return np.pad(plane, [(0, 0), (0, self._width - plane.shape[1])])

    def scatter(self, **colours: Any) -> None:
        points = self.place(self.shown)
        if self._flat:
            points[:, 1] = np.random.default_rng(0).uniform(-1, 1, len(points))
        self.ax.scatter(*points.T, **dots(len(points)), **colours)  # type: ignore[misc]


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
    claim = {"optimal": ", proven optimal", "unproven": ""}.get(
        status_in_words(status, gap, None), f", gap {100 * gap:.3g}%"
    )
    return f", loss {field(fit, 'loss', 0):.4g}{claim}"
