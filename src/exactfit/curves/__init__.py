"""Curves of bounded length: exact on small samples, and principal curves with a proven bound on large ones."""

from ._batch import fit_curve_batch
from ._fit import fit_curve, solve_curve
from ._path import curve_path
from ._results import CurveBatchResult, CurvePath, CurveResult
from ._search import points_at

__all__ = [
    "CurveBatchResult",
    "CurvePath",
    "CurveResult",
    "curve_path",
    "fit_curve",
    "fit_curve_batch",
    "points_at",
    "solve_curve",
]
