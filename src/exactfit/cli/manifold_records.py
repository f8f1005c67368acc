"""A manifold as names and numbers, for a saved model. Compiled code trusts the arrays' shapes, so each is checked."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

import exactfit as ef

from .._core import checks
from .._core.types import Floats

_CHARTS = ("coefficients", "tangents", "boxes", "radii", "thicknesses")
_UNFOLDING = ("nodes", "places", "gradients", "extents")


def record_of(shape: Any) -> dict[str, Any]:
    """Of a `SmoothManifold` or a `SmoothUnion`."""
    return {"pieces": [_piece_record(piece) for piece in getattr(shape, "parts", [shape])]}


def shape_of(record: dict[str, Any], version: int, m: int) -> Any:
    """Format 1 held one piece, and its volume in place of the logarithm."""
    if version == 1:
        volume = record["volume"]  # zero if it had underflowed, which bounds nothing
        record = {"pieces": [{**record, "log_volume": math.log(volume) if volume else None}]}
    first, *others = (_piece(each, m) for each in record["pieces"])
    if any(other.dim != first.dim for other in others):
        raise ValueError("its pieces differ in dimension")
    return ef.manifolds.SmoothUnion((first, *others)) if others else first


def array(record: dict[str, Any], name: str, *shape: int | None) -> Floats:
    """A finite array of this shape, in which None allows any size."""
    values = np.ascontiguousarray(checks.real_array(record[name], name), np.float64)
    wanted = tuple(own if size is None else size for size, own in zip(shape, values.shape, strict=False))
    if values.ndim != len(shape) or values.shape != wanted or not values.size:
        raise ValueError(f"{name} has shape {values.shape}, not {shape}")
    checks.finite(values, name)
    return values


def _piece_record(piece: Any) -> dict[str, Any]:
    record = {name: getattr(piece, name) for name in ("topology", "reach", "log_volume", "origin", "axes", "scale")}
    if isinstance(piece.map, ef.manifolds.Charts):
        charts = {name: getattr(piece.map, name) for name in _CHARTS}
        return record | {"charts": charts | {name: getattr(piece.map.unfolding, name) for name in _UNFOLDING}}
    record["coefficients"] = piece.map.coefficients
    if isinstance(piece.map, ef.manifolds.Spline):
        return record | {"spline": {name: getattr(piece.map, name) for name in ("topology", "lengths", "knots")}}
    fields = ("dim", "degree", "curved", "halves", "radius")
    return record | {"polynomial": {name: getattr(piece.map, name) for name in fields}}


def _piece(record: dict[str, Any], m: int) -> Any:
    axes = array(record, "axes", None, m)
    mapping = _charts(record["charts"], len(axes)) if "charts" in record else _template(record, len(axes))
    reach, log_volume = (math.inf if record[name] is None else float(record[name]) for name in ("reach", "log_volume"))
    return ef.manifolds.SmoothManifold(
        topology=record["topology"],
        dim=mapping.dim,
        reach=reach,
        log_volume=log_volume,
        axes=axes,
        map=mapping,
        origin=array(record, "origin", m),
        scale=checks.number(record["scale"], "scale", low=0, strict=True),
    )


def _template(record: dict[str, Any], width: int) -> Any:
    kind: Any
    if (own := record.get("spline")) is not None:
        knots = tuple(checks.count(count, "knots") for count in own["knots"])
        if len(knots) not in {"sheet": (1, 2, 3, 4), "circle": (1,)}.get(own["topology"], (2,)):
            raise ValueError(f"a {own['topology']} spline cannot have {len(knots)} axes")
        kind = ef.manifolds.Spline
        fields = {"topology": own["topology"], "knots": knots, "lengths": tuple(array(own, "lengths", len(knots)))}
    else:
        own, kind = record["polynomial"], ef.manifolds.Polynomial
        fields = {name: checks.count(own[name], name, low=0) for name in ("dim", "degree", "curved")}
        fields["halves"] = None if own["halves"] is None else array(own, "halves", own["dim"])
        fields["radius"] = checks.number(own["radius"], "radius")
    return kind(**fields, coefficients=array(record, "coefficients", kind(**fields).size, width))


def _charts(record: dict[str, Any], width: int) -> Any:
    tangents = array(record, "tangents", None, None, width)
    count, dim, _ = tangents.shape
    coefficients = array(record, "coefficients", count, None, width)
    if coefficients.shape[1] not in (1 + dim, (dim + 1) * (dim + 2) // 2):
        raise ValueError(f"a chart of dimension {dim} cannot have {coefficients.shape[1]} terms")
    radii, thicknesses = array(record, "radii", count), array(record, "thicknesses", count)
    checks.number(min(radii.min(), thicknesses.min()), "the charts' sizes", low=0, strict=True)
    charts = ef.manifolds.Charts.of(coefficients, tangents, array(record, "boxes", count, 2, dim), radii, thicknesses)
    nodes = array(record, "nodes", None, width)
    places, gradients = array(record, "places", len(nodes), dim), array(record, "gradients", len(nodes), dim, width)
    return replace(charts, unfolding=ef.manifolds.Unfolding(nodes, places, gradients, array(record, "extents", dim)))
