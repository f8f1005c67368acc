"""Figures of fitted manifolds."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import checks
from .._core.types import Floats, Matrix
from ._view import FIT, LIMIT, as_fitted, axes_of, dots, field, proof, some_rows, view_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LINES, _STEPS = 25, 241  # of a mesh, along each coordinate; and along each of its lines
_MESH = "0.15"
_MARKERS = "o^sDv<>p"


def surface(X: Matrix, fit: Any, *, names: Sequence[str] | None = None, ax: "Axes | None" = None) -> "Axes":
    """Draw a fitted curve or surface over its rows, which are coloured by their first coordinate, or by their piece.

    A surface is a mesh, and a free fit is drawn as the rows' nearest points on it. `fit` is a result of `fit_manifold`,
    a fitted `PrincipalManifold`, or the witness of a test. Give 3-D axes to see three columns or principal axes at
    once; they are the default for a surface. The rest is as in `clusters`.
    """
    shape = _shape(fit)
    if shape.dim > 2:
        raise ValueError(f"surface draws curves and surfaces, but this fit has dimension {shape.dim}; try coordinates")
    ax = ax or axes_of(None, subplot_kw={"projection": "3d"} if shape.dim == 2 else {})
    view = view_of(*as_fitted(X, names, shape), ax)
    pieces, labels = _pieces(shape), shape.predict(view.shown)
    if len(pieces) > 1:
        view.scatter(c=labels % 10, cmap="tab10", vmin=-0.5, vmax=9.5)
    else:
        cyclic = shape.topology not in ("sheet", "sphere", "free")
        view.scatter(c=shape.transform(view.shown)[:, 0], cmap="twilight" if cyclic else "viridis")
    colour, width = (LIMIT, 1.8) if shape.dim == 1 else (_MESH, 0.4)
    for number, piece in enumerate(pieces):
        if piece.topology != "free":
            for line in _mesh(piece):
                view.ax.plot(*view.place(line).T, color=colour, linewidth=width)
        elif (labels == number).any():
            nearest = piece.project(view.shown[np.flatnonzero(labels == number)])
            view.ax.plot(*view.place(nearest).T, ".", color=colour, markersize=1.5)
    view.ax.set_title(_title(shape) + proof(shape).replace(", ", "\n", 1))
    return view.ax


def coordinates(X: Matrix, fit: Any, *, values: Any = None, ax: "Axes | None" = None) -> "Axes":
    """Draw the rows at their first two coordinates on a manifold, coloured by `values`, one number a row.

    On a curve, the second axis is the distance from it. Each piece of a union has its own coordinates and its own
    marker. `fit` is as in `surface`.
    """
    shape, ax = _shape(fit), axes_of(ax)
    n, rows, shown = some_rows(as_fitted(X, None, shape)[0])
    if values is not None:
        values = checks.real_array(values, "values")
        if values.shape != (n,):
            raise ValueError(f"values must hold one number for each of the {n} rows, but has shape {values.shape}")
    places, labels = shape.transform(shown), shape.predict(shown)
    heights = places[:, 1] if shape.dim > 1 else np.sqrt(shape.squared_distance(shown))
    for number in np.unique(labels).tolist():
        own = labels == number
        colours: dict[str, Any] = {"color": f"C{number}" if labels.any() else FIT}
        if values is not None:
            colours = {"c": values[rows][own], "vmin": np.nanmin(values[rows]), "vmax": np.nanmax(values[rows])}
        style: dict[str, Any] = dots(len(rows)) | {
            "marker": _MARKERS[number % len(_MARKERS)],
            "label": f"piece {number}",
        }
        ax.scatter(places[own, 0], heights[own], **style, **colours)
    if 0 < labels.max() < len(_MARKERS):
        ax.legend(markerscale=2)
    ylabel = "coordinate 2" if shape.dim > 1 else "distance from the curve"
    ax.set(xlabel="coordinate 1", ylabel=ylabel, title=_title(shape))
    return ax


def _shape(fit: Any) -> Any:
    shape = field(fit, "manifold", fit)
    if not hasattr(shape, "coordinate_limits"):
        raise ValueError(f"fit must be from fit_manifold or PrincipalManifold, not a {type(fit).__name__}")
    return shape


def _pieces(shape: Any) -> Sequence[Any]:
    return getattr(shape, "pieces", None) or getattr(shape, "parts", [shape])


def _mesh(piece: Any) -> list[Floats]:
    """The points of each line along which only one coordinate changes."""
    fine, coarse = (np.linspace(0, piece.coordinate_limits[:, 1], count).T for count in (_STEPS, _LINES))
    if piece.dim == 1:
        return [piece.inverse_transform(fine.T)]
    lines = [np.insert(fine[1 - axis][:, None], axis, value, axis=1) for axis in (0, 1) for value in coarse[axis]]
    return [piece.inverse_transform(line) for line in lines]


def _title(shape: Any) -> str:
    name = f"union of {len(_pieces(shape))}" if shape.topology == "union" else shape.topology
    reach = shape.reach
    return f"{name}, reach {reach:.3g}" if reach else f"{name}, no proven reach"
