"""Notice rows that a tree follows and no single path does."""

import numpy as np

from exactfit._core.rows import thinned

from .. import _rates
from .._search import CurveSearch
from ..forks.skeleton import LEAST_ROWS_A_CENTER, Crowd
from ..forks.tree import Tree
from .strays import are_lonely
from .summary import Summary

_LEAST_POINTS = 100  # about four for each centre
_ROWS = 1000  # enough for a branch with a few per cent of the rows, and cheap beside the fit
_CENTERS = 20, 14, 30, 45  # a few for each of a few branches; finer skeletons begin to find twigs in a filled sheet
_AGREEING = 3  # of those skeletons must fork
_AS_CLOSE = 0.5  # a curve with this share of a skeleton's loss, or less, has resolved coils that the skeleton has not


def branching_note(search: CurveSearch, summary: Summary) -> str | None:
    """Skeletons at several resolutions must keep a prominent twig."""
    if search.size < _LEAST_POINTS or search.points.shape[1] < 2 or summary.run.stopped:
        return None
    summary.run.hold_blas()
    sketch = summary.sketch
    rng = np.random.default_rng(0)
    rows, weights = thinned(sketch.weights, _ROWS, rng)
    is_kept = ~are_lonely(sketch.points[rows])
    weights = weights[is_kept] / weights[is_kept].sum()
    summary.budget.spend(_rates.NEIGHBOURS(len(is_kept)))
    crowd = Crowd(sketch.points[rows][is_kept], weights, rng, summary.run, summary.budget)
    forked: list[Tree] = []
    for tried, k in enumerate(_CENTERS):
        if tried - len(forked) > len(_CENTERS) - _AGREEING:
            break
        skeleton = crowd.skeleton(min(k, len(weights) // LEAST_ROWS_A_CENTER))
        if skeleton.leaves > 2:
            forked.append(skeleton)
    if len(forked) < _AGREEING:
        return None
    # A curve that doubles back along branches is hardly closer to the rows than their tree is.
    if search.loss < _AS_CLOSE * float(weights @ forked[-1].project(crowd.points).squares):
        return None
    return (
        "One curve is a poor model: the rows fork into branches, so the curve must skip one or double back, and its "
        "positions mix them. Use fit_tree."
    )
