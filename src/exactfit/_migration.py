"""Open the pickles of release 0.1.0, which name the files that defined their classes and lack some fields.

Files that still define the same classes need no entry here. tests/stored/ holds a pickle of each class.
"""

import math
import sys
from importlib import import_module
from types import ModuleType
from typing import Any

_MOVED = {
    "exactfit.clustering.exact._batch": {"KMeansBatchResult": "exactfit:KMeansBatchResult"},
    "exactfit.inference.witnesses.protocol": {
        "PointSet": "exactfit.inference:PointSet",
        "Polyline": "exactfit.inference:Polyline",
    },
    "exactfit.inference.witnesses.sphere": {"Sphere": "exactfit.inference:Sphere"},
    "exactfit.inference.witnesses.tori": {
        "FlatTorus": "exactfit.inference:FlatTorus",
        "RingTorus": "exactfit.inference:RingTorus",
    },
    "exactfit.inference.witnesses.union": {"Union": "exactfit.inference:Union"},
    "exactfit.shattering._problem": {"Frame": "types:SimpleNamespace", "Problem": "types:SimpleNamespace"},
}
_WITH_TOL_AND_METHOD = {
    "KMeansResult",
    "KMeansBatchResult",
    "Certificate",
    "CurveResult",
    "CurveBatchResult",
    "CurvePath",
}


class _MovedModule(ModuleType):
    __file__ = __file__

    def __getattr__(self, name: str) -> Any:
        if name not in _MOVED[self.__name__]:
            raise AttributeError(name)
        module, attribute = _MOVED[self.__name__][name].split(":")
        return getattr(import_module(module), attribute)


def register_moved_modules() -> None:
    sys.modules.update({name: _MovedModule(name) for name in _MOVED})


def upgraded(kind: str, state: dict[str, Any]) -> dict[str, Any]:
    """A result's or estimator's stored fields, as this release has them. What was not recorded becomes None."""
    if kind in _WITH_TOL_AND_METHOD:
        return {"tol": None, "method": None, **state}
    if kind == "estimator" and "status_" in state:
        return {"method_": None, **({"explained_": None} if "manifold_" in state else {}), **state}
    if kind in ("SmoothManifold", "ManifoldResult") and "volume" in state:
        volume = state.pop("volume")  # zero or NaN if it had underflowed, which bounds nothing
        state = {**state, "log_volume": math.log(volume) if volume > 0 else math.inf}
        return _with_shape(state) if kind == "ManifoldResult" else state
    if kind == "DimensionTest":
        state = {"estimate": None, "estimation": None, "note": "", **state}
    if kind in ("DimensionTest", "ManifoldTest") and "unit" not in state:
        rows = state["n_training"] + state["n_held_out"]
        assumption = f"This assumes that the {rows:,} rows are independent draws from one population."
        return {**state, "unit": "rows", "assumption": assumption}
    if kind == "SubsampleFit":
        return {"unit": "rows", **state}
    if kind == "ShatterCount" and "_problem" in state:
        frame, margins = vars(state.pop("_frame")), vars(state.pop("_problem"))
        return {**state, "_frame": frame, "_margins": margins}
    return state


def _with_shape(state: dict[str, Any]) -> dict[str, Any]:
    """A `ManifoldResult` of release 0.2 was itself the manifold that it now holds."""
    shared = {name: state[name] for name in ("topology", "dim", "reach", "log_volume", "columns")}
    own = {name: state.pop(name) for name in ("origin", "axes", "scale", "map")}
    return {**state, "shape": import_module("exactfit.manifolds").SmoothManifold(**shared, **own)}
