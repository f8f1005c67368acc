"""Fit k points, a curve, a tree or a manifold to data, and prove how good the fit is.

Every name loads on first use, so that importing the package costs little more than importing NumPy.
"""

from importlib import import_module
from typing import Any

from ._migration import register_moved_modules

__version__ = "0.3.0"

_SUBMODULES = ("bounds", "datasets", "inference", "kernels", "manifolds", "plot", "shattering")
_HOMES = {
    "_core.results": ("Status",),
    "_solve.ledger": ("UnsoundBound",),
    "kernels": ("min_dot", "nearest_center", "nearest_centers", "project_to_curve", "project_to_segments"),
    "clustering": (
        "Certificate",
        "KMeansBatchResult",
        "KMeansPath",
        "KMeansResult",
        "NaturalBreaks",
        "Quantized",
        "certify",
        "kmeans",
        "kmeans_batch",
        "kmeans_path",
        "natural_breaks",
        "quantize",
    ),
    "proofs": ("Verification", "verify"),
    "curves": ("CurveBatchResult", "CurvePath", "CurveResult", "curve_path", "fit_curve", "fit_curve_batch"),
    "trees": ("TreeResult", "fit_tree"),
    "manifolds": ("ManifoldResult", "fit_manifold"),
    "families": ("Covered", "Curves", "IntrinsicManifolds", "Manifolds", "Points", "Trees"),
    "shattering": ("ShatterCount", "shatter_count"),
    "inference": (
        "DimensionEstimate",
        "DimensionTest",
        "ManifoldTest",
        "SubsampleFit",
        "dimension_test",
        "estimate_dimension",
        "manifold_test",
        "subsample_fit",
    ),
    "estimators": ("ExactKMeans", "PrincipalCurve", "PrincipalManifold", "PrincipalTree"),
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
__all__ = sorted(_HOME_OF)

register_moved_modules()


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES or name in _HOMES:
        return import_module(f".{name}", __name__)
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f".{_HOME_OF[name]}", __name__), name)
    return value


def __dir__() -> list[str]:
    return sorted([*__all__, *_SUBMODULES, "__version__"])
