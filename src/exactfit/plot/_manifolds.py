"""Figures of fitted manifolds."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import checks
from .._core.types import Matrix
from ._view import FIT, LIMIT, View, axes_of, dots, field, proof, some_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LINES, _STEPS = 25, 241


def surface(X: Matrix, fit: Any, *, names: Sequence[str] | None = None, ax: "Axes | None" = None) -> "Axes":
    """Draw a fitted curve or surface over its rows, which are coloured by their first coordinate. A surface is a mesh.

    `fit` is a result of `fit_manifold`, a fitted `PrincipalManifold`, or the witness of a test. Give 3-D axes to see
    three columns or principal axes at once; they are the default for a surface. The rest is as in `clusters`.
    """
    shape = _shape(fit)
    if shape.dim > 2:
        raise ValueError(f"surface draws curves and surfaces, but this fit has dimension {shape.dim}; try coordinates")
    view = View(X, names, ax or axes_of(None, subplot_kw={"projection": "3d"} if shape.dim == 2 else {}))
    view.scatter(c=shape.transform(view.shown)[:, 0], cmap=_colours(shape))
    fine, coarse = (np.linspace(0, shape.coordinate_limits[:, 1], count).T for count in (_STEPS, _LINES))
    lines = (
        [fine.T]
        if shape.dim == 1
        else [np.insert(fine[1 - axis][:, None], axis, value, axis=1) for axis in (0, 1) for value in coarse[axis]]
    )
    for line in lines:
        view.ax.plot(
            *view.place(shape.inverse_transform(line)).T,
            color=LIMIT if shape.dim == 1 else "0.15",
            linewidth=1.8 if shape.dim == 1 else 0.4,
        )
    view.ax.set_title(f"{shape.topology}, reach {shape.reach:.3g}{proof(shape)}")
    return view.ax


def coordinates(X: Matrix, fit: Any, *, values: Any = None, ax: "Axes | None" = None) -> "Axes":
    """Draw the rows at their first two coordinates on a manifold, coloured by `values`, one number a row.

    On a curve, the second axis is the distance from it. `fit` is as in `surface`.
    """
    shape, (n, rows, shown), ax = _shape(fit), some_rows(X), axes_of(ax)
    colours: dict[str, Any] = {"color": FIT}
    if values is not None:
        values = checks.real_array(values, "values")
        if values.shape != (n,):
            raise ValueError(f"values must hold one number for each of the {n} rows, but has shape {values.shape}")
        colours = {"c": values[rows]}
    places = shape.transform(shown)
    ax.scatter(
        places[:, 0],
        places[:, 1] if shape.dim > 1 else np.sqrt(shape.squared_distance(shown)),
        **dots(len(rows)),
        **colours,
    )
    ax.set(
        xlabel="coordinate 1",
        ylabel="coordinate 2" if shape.dim > 1 else "distance from the curve",
        title=f"{shape.topology}, reach {shape.reach:.3g}",
    )
    return ax


def _shape(fit: Any) -> Any:
    shape = field(fit, "manifold", fit)
    if not hasattr(shape, "coordinate_limits"):
        raise ValueError(f"fit must be from fit_manifold or PrincipalManifold, not a {type(fit).__name__}")
    return shape


def _colours(shape: Any) -> str:
    return "viridis" if shape.topology in ("sheet", "sphere") else "twilight"
