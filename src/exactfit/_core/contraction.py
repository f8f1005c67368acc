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
        values, offsets, columns, terms = points.ravel(), closed.ravel(), far % len(anchor), len(anchor)
    else:
        closed = points.copy()
        far = np.flatnonzero(np.abs(closed.data) > width)
        values, offsets, columns = points.data, closed.data, points.indices[far]
        terms = int(np.diff(points.indptr).max())
    size = width
    if len(far):
        offsets[far], size = _drawn_in(values[far], offsets[far], columns, width)
    return closed, 4 * EPS * math.sqrt(terms) * size


def _drawn_in(values: Floats, offsets: Floats, columns: Indices, width: float) -> tuple[Floats, float]:
    """New offsets, and the largest sum formed. Each side of each column is a ray, cut into runs at its wide gaps."""
    signs = np.sign(offsets)
    order = np.lexsort((signs * values, rays := 2 * columns.astype(np.intp) + (signs > 0)))
    along, starts_ray = (signs * values)[order], np.diff(rays[order], prepend=-1) > 0
    starts_run = starts_ray | (np.diff(along, prepend=0) > width)
    heads, run_of = np.flatnonzero(starts_run), starts_run.cumsum() - 1
    within, first = along - along[heads][run_of], starts_ray[heads]
    steps = np.where(first, np.minimum(np.abs(offsets[order[heads]]), 2 * width), width + within[heads - 1])
    totals = steps.cumsum()
    places = totals - (totals - steps)[first][first.cumsum() - 1]
    drawn = np.empty(len(order))
    drawn[order] = places[run_of] + within
    return signs * drawn, float(totals[-1] + within.max()) * math.sqrt(len(heads) / first.sum())
