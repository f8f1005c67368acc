"""Bring far rows in, by closing the wide empty gaps along each column.

This never lengthens a distance, so it cannot raise a best loss. Nor does it lower the best k-means loss, if the gaps
stay too wide for a good cluster to span them. Fill values such as 1e20 then no longer swamp the other rows' digits.
"""

import math
from typing import Any

import numpy as np

from .rounding import EPS
from .types import Floats, Indices


def close_gaps(points: Any, anchor: Floats, width: float) -> tuple[Any, float]:
    """The rows with no gap above twice `width`, and a bound on each one's rounding error.

    Values near the `anchor` move least; for CSR rows it is zero, so that they stay sparse.
    """
    if isinstance(points, np.ndarray):
        closed = points - anchor
        far = np.flatnonzero(np.abs(closed) > width)
        values, offsets = points.ravel(), closed.ravel()
        columns = far % len(anchor)
        terms = len(anchor)
    else:
        closed = points.copy()
        far = np.flatnonzero(np.abs(closed.data) > width)
        values, offsets = points.data, closed.data
        columns = points.indices[far]
        terms = int(np.diff(points.indptr).max())
    size = width
    if len(far):
        offsets[far], size = _drawn_in(values[far], offsets[far], columns, width)
    return closed, 4 * EPS * math.sqrt(terms) * size


def _drawn_in(values: Floats, offsets: Floats, columns: Indices, width: float) -> tuple[Floats, float]:
    """New offsets, and the largest sum formed. Each side of each column is a ray, cut into runs at its wide gaps."""
    signs = np.sign(offsets)
    rays = 2 * columns.astype(np.intp) + (signs > 0)
    order = np.lexsort((signs * values, rays))
    outward = (signs * values)[order]
    starts_ray = np.diff(rays[order], prepend=-1) > 0
    starts_run = starts_ray | (np.diff(outward, prepend=0) > width)

    # A run keeps its shape, and starts `width` after the last one ends. A ray's first stays near the anchor.
    heads = np.flatnonzero(starts_run)
    run_of = starts_run.cumsum() - 1
    within_run = outward - outward[heads][run_of]
    is_first = starts_ray[heads]
    steps = np.where(is_first, np.minimum(np.abs(offsets[order[heads]]), 2 * width), width + within_run[heads - 1])
    totals = steps.cumsum()
    earlier_rays = (totals - steps)[is_first][is_first.cumsum() - 1]
    run_starts = totals - earlier_rays

    drawn = np.empty(len(order))
    drawn[order] = run_starts[run_of] + within_run
    return signs * drawn, float(totals[-1] + within_run.max()) * math.sqrt(len(heads) / is_first.sum())
