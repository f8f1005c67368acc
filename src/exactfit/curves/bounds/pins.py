"""The bound from pins: a curve cannot get far from them.

With one pin it stays within L of it. With two, a chord d apart, it stays in the ellipsoid that has them as foci, and so
within sqrt(L^2 - d^2) / 2 of the chord. What is left of each point's distance bounds the loss.
"""

import math

import numpy as np

from exactfit._core.rounding import EPS
from exactfit._core.run import Run
from exactfit._solve.ledger import Bound
from exactfit.kernels import project_to_curve

from .._search import CurveSearch


def tighten(search: CurveSearch, run: Run) -> None:
    shape = search.shape
    if not shape.pins:
        return
    rounding = (search.points.shape[1] + 8) * EPS
    reach = shape.length
    if len(shape.pins) == 2:
        chord = shape.chord * (1 - rounding)
        reach = math.sqrt(max(reach - chord, 0.0) * (reach + chord)) / 2
    distances = np.sqrt(project_to_curve(search.points, np.array(shape.pins), n_jobs=run.threads)[1])
    left = np.maximum(distances * (1 - rounding) - reach - rounding * shape.length, 0)
    search.prove(Bound(float((search.weights * left * left).sum()) * (1 - search.size * EPS), "pins"))
