"""Disjoint unions of spheres and tori.

The reach of a union is the least of its parts' reaches and half the distances between them. Those distances are proven
from below: the distance to one part changes no faster than a point moves on the other, so a cell of angles is clear
once its middle is farther away than the cell is wide.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from ..._core.results import Result, public
from ..._core.types import Floats, Matrix
from ...families import SLACK, Family, Manifolds
from ._round import Round

_MAX_CELLS = 20_000


@public("exactfit.inference")
@dataclass(frozen=True, repr=False, eq=False)
class Union(Result):
    """Several spheres and tori of one dimension, given as `parts`."""

    parts: tuple[Round, ...]

    @property
    def volume(self) -> float:
        return sum(part.volume for part in self.parts)

    def squared_distance(self, X: Matrix) -> Floats:
        return np.min([part.squared_distance(X) for part in self.parts], axis=0)

    def project(self, X: Matrix) -> Floats:
        """Each row's nearest point."""
        nearest = np.argmin([part.squared_distance(X) for part in self.parts], axis=0)
        return sum(np.where(nearest[:, None] == i, part.project(X), 0.0) for i, part in enumerate(self.parts))  # type: ignore[return-value]

    def belongs_to(self, family: Family) -> bool:
        """Whether the union is proven to be a member. Parts that only just keep their distance may be refused."""
        gap = 2 * family.reach if isinstance(family, Manifolds) else 0.0
        return (
            all(part.belongs_to(family) for part in self.parts)
            and self.volume <= (getattr(family, "volume", 0.0) or math.inf) * (1 + SLACK)
            and all(are_apart(a, b, gap) for a, b in itertools.combinations(self.parts, 2))
        )

    def __str__(self) -> str:
        if len(self.parts) > 3:
            return f"a union of {len(self.parts)} spheres or tori, of total volume {self.volume:.4g}"
        return "the union of " + " and ".join(map(str, self.parts))


def are_apart(a: Round, b: Round, gap: float) -> bool:
    """Whether every point of `a` is proven to be more than `gap` from every point of `b`."""
    step = a.center - b.center
    gap += 1e-7 * (a.outer_radius + b.outer_radius)  # a squared distance near zero keeps half its digits
    if np.linalg.norm(step) - a.outer_radius - b.outer_radius > gap:
        return True
    basis = np.linalg.qr(np.vstack([a.axes, b.axes, step]).T)[0]
    a, b = type(a)(step @ basis, a.axes @ basis, a.radii), type(b)(0 * step @ basis, b.axes @ basis, b.radii)
    if any(math.sqrt(p.squared_distance(q.center[None])[0]) - q.outer_radius > gap for p, q in ((a, b), (b, a))):
        return True
    if a.outer_radius > b.outer_radius:
        a, b = b, a
    middles, half_widths = np.full((1, a.dim), math.pi), np.full(a.dim, math.pi)
    for _ in range(40 * a.dim):
        distances = np.sqrt(b.squared_distance(a.center + a.at(middles) @ a.axes))
        middles = middles[distances - np.linalg.norm(a.speeds * half_widths) <= gap]
        if distances.min() <= gap or not 0 < len(middles) <= _MAX_CELLS:
            break
        widest = np.argmax(a.speeds * half_widths)
        half_widths[widest] /= 2
        shift = half_widths * (np.arange(a.dim) == widest)
        middles = np.vstack([middles - shift, middles + shift])
    return not len(middles)
