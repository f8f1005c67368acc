"""Figures of fitted manifolds."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import checks
from .._core.types import Floats, Matrix
from . import _colors
from ._colors import DISTINCT, FIT, INK, TURN
from ._view import View, as_fitted, axes_of, dots, equalize_plane, label_axes, some_rows, view_of
from ._words import add_legend, field, proof, set_title

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LINES, _STEPS = 17, 241  # of a mesh, along each coordinate; and along each of its lines
_MARKERS = "o^sDv<>pPX"  # as many as there are colours
_NAMES = {("sheet", 1): "arc", ("mobius", 2): "Möbius band", ("klein", 2): "Klein bottle"}


def surface(
    X: Matrix, fit: Any, *, names: Sequence[str] | None = None, colorbar: bool = True, ax: "Axes | None" = None
) -> "Axes":
    """Draw a fitted curve or surface over its rows, which are coloured by their first coordinate, or by their piece.

    A surface is a mesh, and a free fit is drawn as the rows' nearest points on it. An angle round a loop has cyclic
    colours. `fit` is a result of `fit_manifold`, a fitted `PrincipalManifold`, or the witness of a test. 3-D axes are
    the default for a surface in three columns or more. The rest is as in `clusters`.
    """
    shape = _shape(fit)
    if shape.dim > 2:
        raise ValueError(f"surface draws curves and surfaces, but this fit has dimension {shape.dim}; try coordinates")
    ax = axes_of(ax, subplot_kw={"projection": projection_for(shape)})
    view = view_of(*as_fitted(X, names, shape), ax)
    pieces, labels = _pieces(shape), shape.predict(view.shown)
    is_angle = _angular(shape)[0]
    if len(pieces) > 1:
        rows = view.scatter(c=_colors.of_groups(labels, view.place(view.shown), len(pieces)))
    else:
        is_cyclic = is_angle and np.isclose(shape.coordinate_limits[0, 1], TURN)  # a polar angle does not come round
        rows = view.scatter(**_colors.scale(shape.transform(view.shown)[:, 0], TURN if is_cyclic else None))
        if is_angle:
            rows.set_clim(*shape.coordinate_limits[0])
    for number, piece in enumerate(pieces):
        _draw_piece(view, piece, view.shown[np.flatnonzero(labels == number)])
    view.equalize()
    set_title(view.ax, [*_title(shape), *proof(shape)])
    if colorbar and len(pieces) > 1:
        _colors.add_key(view.ax, range(len(pieces)), "piece")
    elif colorbar:
        _colors.add_scale(view.ax, rows, _coordinate_names(shape)[0], angular=is_angle)
    return view.ax


def projection_for(shape: Any) -> str | None:
    """The kind of axes that shows a fitted shape best."""
    return "3d" if shape.dim == 2 < shape.width else None


def _draw_piece(view: View, piece: Any, rows: Any) -> None:
    if piece.topology == "free":
        if rows.shape[0]:
            like = dots(view.ax, len(view.rows))  # the rows' own, which are twice as wide
            style = {"markersize": np.sqrt(like["s"]) / 2, "markeredgewidth": 0, "rasterized": like["rasterized"]}
            view.ax.plot(*view.place(piece.project(rows)).T, "o", color=INK, **style)
    elif piece.dim == 1:
        view.line(view.place(_mesh(piece)[0]))
    else:
        for line in _mesh(piece):
            view.ax.plot(*view.place(line).T, color=INK, linewidth=0.4, alpha=0.5)


def coordinates(
    X: Matrix,
    fit: Any,
    *,
    values: Any = None,
    label: str | None = None,
    period: float | None = None,
    colorbar: bool = True,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the rows at their first two coordinates on a manifold, coloured by `values`, one number a row.

    `label` names the values on the colour bar; a Series' own name is the default. Values that come round, such as
    angles or hours, get cyclic colours from their `period`. On a curve, the second axis is the distance from it. Each
    piece of a union has its own coordinates and its own marker. `fit` is as in `surface`.
    """
    shape = _shape(fit)
    n, rows, shown = some_rows(as_fitted(X, None, shape)[0])
    if label is None:
        label = getattr(values, "name", None) or "value"
    if period is not None and not 0 < period < np.inf:
        raise ValueError(f"period must be a positive number, not {period!r}")
    if values is not None:
        values = checks.real_array(values, "values")
        if values.shape != (n,):
            raise ValueError(f"values must hold one number for each of the {n} rows, but has shape {values.shape}")
    ax = axes_of(ax)
    scale = None if values is None else _colors.scale(values[rows], period)

    places, pieces = shape.transform(shown), shape.predict(shown)
    heights = places[:, 1] if shape.dim > 1 else np.sqrt(shape.squared_distance(shown))
    for number in np.unique(pieces).tolist():
        own, turn = pieces == number, number % len(_MARKERS)
        colors = scale | {"c": scale["c"][own]} if scale else {"color": DISTINCT[turn] if pieces.any() else FIT}
        style: dict[str, Any] = dots(ax, len(rows)) | colors | {"marker": _MARKERS[turn], "label": f"piece {number}"}
        drawn = ax.scatter(places[own, 0], heights[own], **style)

    _label_coordinates(ax, shape)
    set_title(ax, _title(shape))
    if scale and colorbar:
        _colors.add_scale(ax, drawn, label, angular=period == TURN)
    if 0 < pieces.max() < len(_MARKERS):
        add_legend(ax, markerscale=6 / np.sqrt(style["s"]))  # markers of 6 points
    elif shape.dim > 1 and not _angular(shape)[:2].any():
        equalize_plane(ax)
    return ax


def _label_coordinates(ax: "Axes", shape: Any) -> None:
    from . import _ticks

    label_axes(ax, [*_coordinate_names(shape), "distance from the curve"][:2])
    for name, is_angle, limits in zip("xy", _angular(shape), shape.coordinate_limits, strict=False):
        if is_angle:
            ax.set(**{f"{name}lim": limits})
            _ticks.angles(getattr(ax, f"{name}axis"))


def _shape(fit: Any) -> Any:
    shape = field(fit, "manifold", fit)
    if not hasattr(shape, "coordinate_limits"):
        raise ValueError(f"fit must be from fit_manifold or PrincipalManifold, not a {type(fit).__name__}")
    return shape


def _pieces(shape: Any) -> Sequence[Any]:
    bare = getattr(shape, "shape", shape)
    return getattr(bare, "parts", [bare])


def _angular(shape: Any) -> np.ndarray:
    """For each coordinate, whether it is an angle on every piece."""
    return np.all([piece.map.angular for piece in _pieces(shape)], axis=0)


def _coordinate_names(shape: Any) -> list[str]:
    kinds = ["angle" if is_angle else "coordinate" for is_angle in _angular(shape)]
    return kinds if shape.dim == 1 else [f"{kind} {j + 1}" for j, kind in enumerate(kinds)]


def _mesh(piece: Any) -> list[Floats]:
    """The points of each line along which only one coordinate changes."""
    fine, coarse = (np.linspace(0, piece.coordinate_limits[:, 1], count).T for count in (_STEPS, _LINES))
    if piece.dim == 1:
        return [piece.inverse_transform(fine.T)]
    lines = [np.insert(fine[1 - axis][:, None], axis, value, axis=1) for axis in (0, 1) for value in coarse[axis]]
    return [piece.inverse_transform(line) for line in lines]


def _title(shape: Any) -> list[str]:
    name = _NAMES.get((shape.topology, shape.dim), shape.topology)
    name = {"union": f"union of {len(_pieces(shape))}", "free": "free fit"}.get(name, name)
    name += f" of dimension {shape.dim}" if shape.dim > 2 else ""
    reach = shape.reach
    return [name, "flat" if reach == np.inf else f"reach {reach:.3g}" if reach else "no proven reach"]
