"""Polynomial maps from a box or a unit sphere of any dimension.

Up to degree 2 the reach has a closed form. Write the map as c + Au + Q(u, u), with q the norm of Q and S that of A. Let
s be A's least singular value within a *base* space to which Q is orthogonal; what rounding leaves of that is charged.
The base is A's range for a sphere, and the leading coordinates for a box, whose image is then a graph over them.
Federer's condition is that d(y - x, the tangent cone at x) <= |y - x|^2 / 2t for all x and y.

- On a box, a step v moves the point by at least s |v|, and off the cone by at most q |v|^2. So t = s^2 / 2q.
- On a sphere, v also has the part -u |v|^2 / 2 along the normal, which gives t = s^2 / sqrt(S^2 + 16 q^2).

A 2-sphere may have any degree. Its measures are then proven on cells, as a spline's are.
"""

import functools
import itertools
import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from exactfit import _volumes
from exactfit._core.moments import squared_norms
from exactfit._core.parallel import chunks
from exactfit._core.results import public
from exactfit._core.run import Run
from exactfit._core.types import Floats, Indices
from exactfit._solve.budget import Budget
from exactfit.kernels import nearest_center

from .. import _rates
from ..bounds import reach
from ..bounds.separation import Cover
from ._polynomial import monomial_values, newton_steps
from .base import Searcher, Template
from .globe import Globe

_STEPS, _HALVINGS = 30, 6  # Newton's method usually ends in four steps
_CHUNK_ENTRIES = 1 << 19
_STARTS = 2000  # of a search on a 2-sphere: several to each wave of the highest degree
_MOST_DEGREE = 10  # beyond this, monomials are too ill-conditioned
_MARGIN = 1e-9


@functools.cache
def monomials(variables: int, degree: int, curved: int) -> list[tuple[int, ...]]:
    """Each is a sorted tuple of variables. Only the first `curved` variables have terms above the first degree."""
    return [
        term
        for power in range(degree + 1)
        for term in itertools.combinations_with_replacement(range(variables if power < 2 else curved), power)
    ]


@functools.cache
def _recipe(variables: int, degree: int, curved: int) -> Indices:
    """For each monomial after the first, the place of the one with a factor less, and that factor."""
    place = {term: i for i, term in enumerate(monomials(variables, degree, curved))}
    return np.array([(place[term[:-1]], term[-1]) for term in place if term], np.intp).reshape(-1, 2)


@functools.cache
def _factors(variables: int, degree: int, curved: int) -> Indices:
    """For each factor of each monomial: the monomial's place, the place of what the factor leaves, and the factor."""
    place = {term: i for i, term in enumerate(monomials(variables, degree, curved))}
    found = [(i, place[term[:k] + term[k + 1 :]], factor) for term, i in place.items() for k, factor in enumerate(term)]
    return np.array(found, np.intp).reshape(-1, 3)


@public("exactfit.manifolds")
@dataclass(frozen=True, repr=False, eq=False)
class Polynomial(Template):
    """Parameters are unit vectors or, given `halves`, lie in the box with those half sides."""

    dim: int
    degree: int
    curved: int
    halves: Floats | None = None
    coefficients: Any = None  # (monomials, r)
    radius: float = 1.0  # about the sphere's own
    chunk_rows: ClassVar[int] = 2560  # each of Newton's steps has Python's overhead, under the GIL

    @property
    def closed(self) -> bool:
        return self.halves is None

    @property
    def topology(self) -> str:  # type: ignore[override]
        return "sheet" if not self.closed else "circle" if self.dim == 1 else "sphere"

    @property
    def angular(self) -> np.ndarray:
        return np.full(self.dim, self.closed)

    @property
    def is_flat(self) -> bool:
        """A box of degree 1 lies along the leading coordinates."""
        return self.degree == 1 and not self.closed

    @property
    def variables(self) -> int:
        return self.dim + self.closed

    @property
    def size(self) -> int:
        return len(monomials(self.variables, self.degree, self.curved))

    @property
    def longest_smoothing(self) -> float:
        return self.radius

    def resolving(self, smoothing: float) -> Self:
        """Of a 2-sphere: the degree is the number of the shortest waves that fit round it."""
        return replace(self, degree=min(math.ceil(self.radius / smoothing), _MOST_DEGREE), coefficients=None)

    def regression(self, parameters: Floats, targets: Floats, weights: Floats, smoothing: float) -> Floats:
        """Of a 2-sphere. Monomials depend on one another there, so a tiny ridge picks one solution."""
        basis = self.basis(parameters)
        weighted = basis.T * weights
        normal = weighted @ basis + (smoothing / self.radius) ** 6 * _roughness(self.degree) + 1e-11 * np.eye(self.size)
        return np.asarray(np.linalg.solve(normal, weighted @ targets), np.float64)

    def regression_work(self, rows: int, width: int) -> float:
        return _rates.REGRESSION(rows, rows * self.size * 10, self.size * (rows * (self.size + width) + self.size**2))

    def regauged(self, parameters: Floats, counted: np.ndarray, smoothing: float) -> tuple[Self, Floats]:
        return self, parameters

    def ways(self, parameters: Floats) -> Floats:
        from scipy.spatial.distance import cdist

        return cdist(parameters, parameters) * (self.radius if self.closed else 1.0)

    def spread(self, count: int) -> Floats:
        rng = np.random.default_rng(0)  # any fixed scatter will do
        if self.halves is not None:
            return self.halves * rng.uniform(-1, 1, (count, self.dim))
        return self._inside(rng.standard_normal((count, self.variables)))

    def basis(self, parameters: Floats, degree: int | None = None) -> Floats:
        degree = self.degree if degree is None else degree
        return monomial_values(parameters, _recipe(self.variables, degree, self.curved))

    def differentiated(self, coefficients: Floats, degree: int) -> Floats:
        """The coefficients of the gradient, with the variable as a new second axis."""
        terms, lower, variables = _factors(self.variables, max(degree, 0), self.curved).T
        size = len(monomials(self.variables, max(degree - 1, 0), self.curved))
        result = np.zeros((size, self.variables, *coefficients.shape[1:]))
        np.add.at(result, (lower, variables), coefficients[terms])
        return result

    def at(self, parameters: Floats) -> Floats:
        return np.concatenate(
            [
                self.basis(parameters[part]) @ self.coefficients
                for part in chunks(len(parameters), _CHUNK_ENTRIES // self.size + 1)
            ]
        )

    def _inside(self, parameters: Floats) -> Floats:
        if self.halves is not None:
            return parameters.clip(-self.halves, self.halves)
        norms = np.linalg.norm(parameters, axis=1, keepdims=True)
        return np.where(norms > 0, parameters / np.where(norms > 0, norms, 1), np.eye(1, self.variables))

    def searcher(self, tolerance: float) -> Searcher:
        first = self.differentiated(self.coefficients, self.degree)
        second = np.moveaxis(self.differentiated(first, self.degree - 1)[:, : self.curved, : self.curved], 3, 0).copy()
        starts = _on_two_sphere(_STARTS) if self.degree > 2 else None
        points = None if starts is None else self.at(starts)
        inverse = np.linalg.pinv(self._base(first[0]))

        def search(rows: Floats) -> tuple[Floats, Floats]:
            found = []
            for part in chunks(len(rows), _CHUNK_ENTRIES // first[0].size + 1):
                start = (
                    self._inside((rows[part] - self.coefficients[0]) @ inverse)
                    if starts is None
                    else starts[nearest_center(rows[part], points, n_jobs=1)[0]]
                )
                if self.is_flat:  # the start is then the nearest point
                    found.append((start, squared_norms(self.at(start) - rows[part])))
                else:
                    found.append(self._descend(rows[part], start, first, second, tolerance))
            parameters, squares = map(np.concatenate, zip(*found, strict=True))
            return parameters, squares

        return search

    def search_work(self, rows: int) -> float:
        if self.is_flat:
            return _rates.FLAT_SEARCH(rows * self.width, rows * self.width * self.dim)
        return newton_work(rows, self.size, self.variables, self.width)

    def _descend(
        self, rows: Floats, parameters: Floats, first: Floats, second: Floats, tolerance: float
    ) -> tuple[Floats, Floats]:
        """Newton's method, or Gauss-Newton's for a row whose step would not descend."""
        residuals = self.at(parameters) - rows
        squares, moving = np.einsum("ij,ij->i", residuals, residuals), np.arange(len(rows))
        for _ in range(_STEPS):
            steps = self._steps(parameters[moving], residuals[moving], first, second)
            going = np.abs(steps).max(axis=1) > tolerance
            moving, steps = moving[going], steps[going]
            trying = moving
            for _ in range(_HALVINGS):
                if not len(trying):
                    break
                trial = self._inside(parameters[trying] + steps)
                left = self.at(trial) - rows[trying]
                better = (values := np.einsum("ij,ij->i", left, left)) <= squares[trying] * (1 + 1e-13)
                moved = trying[better]
                parameters[moved], residuals[moved], squares[moved] = trial[better], left[better], values[better]
                trying, steps = trying[~better], steps[~better] / 2
            if not len(moving := np.setdiff1d(moving, trying, assume_unique=True)):
                break
        return parameters, squares

    def _steps(self, at: Floats, residuals: Floats, first: Floats, second: Floats) -> Floats:
        n = len(at)
        tangents = (self.basis(at, self.degree - 1) @ first.reshape(len(first), -1)).reshape(n, self.variables, -1)
        by_term = (residuals @ second.reshape(len(second), -1)).reshape(n, *second.shape[1:])
        bends = np.einsum("np,npij->nij", self.basis(at, max(self.degree - 2, 0)), by_term)
        halves = None if self.halves is None else np.ascontiguousarray(self.halves)
        return newton_steps(at, residuals, tangents, bends, halves)

    @property
    def extents(self) -> Floats:
        return math.pi * np.r_[np.ones(self.dim - 1), 2] if self.halves is None else 2 * self.halves

    def coordinates(self, parameters: Floats) -> Floats:
        """On a box, distances from its sides. On a sphere, polar angles in [0, pi] and a last angle in [0, 2 pi)."""
        if self.halves is not None:
            return parameters + self.halves
        rests = np.hypot.accumulate(np.abs(parameters[:, ::-1]), axis=1)[:, ::-1]
        return np.arctan2(np.c_[rests[:, 1:-1], parameters[:, -1]], parameters[:, :-1]) % (2 * math.pi)

    def parameters(self, coordinates: Floats) -> Floats:
        if self.halves is not None:
            return self._inside(coordinates - self.halves)
        ones = np.ones((len(coordinates), 1))
        return np.hstack([ones, np.cumprod(np.sin(coordinates), axis=1)]) * np.hstack([np.cos(coordinates), ones])

    def scaled(self, factor: float, center: Floats) -> Self:
        coefficients = factor * self.coefficients
        coefficients[0] += (1 - factor) * center
        return replace(self, coefficients=coefficients, radius=factor * self.radius)

    def _base(self, linear: Floats) -> Floats:
        return linear if self.closed else linear * (np.arange(linear.shape[1]) < self.dim)

    def _quadratic(self) -> tuple[Floats, Floats]:
        """A, and Q as an array of shape (variables, variables, r)."""
        first = self.differentiated(self.coefficients, self.degree)
        return first[0], self.differentiated(first, self.degree - 1)[0] / 2

    def reach(self, budget: Budget, run: Run, least: float = 0.0) -> float:
        if self.degree > 2:
            return reach.proven_reach(Globe(self.at, self.degree), budget, run, least)
        linear, quadratic = self._quadratic()
        _, values, axes = np.linalg.svd(self._base(linear), full_matrices=False)
        quadratic = quadratic[: self.curved, : self.curved].reshape(-1, quadratic.shape[2])
        size, leak = (
            float(np.linalg.norm(matrix, 2)) if matrix.size else 0.0 for matrix in (quadratic, quadratic @ axes.T)
        )
        stretch = max(float(values[-1]) - 2 * self._extent * leak - 1e-13 * float(values[0]), 0.0)
        bend = math.hypot(float(values[0]) + 4 * leak, 4 * size) if self.closed else 2 * size
        return stretch**2 / bend * (1 - _MARGIN) if bend else math.inf if stretch else 0.0

    def log_volume(self, *, quick: bool = False) -> float:
        """By the inequality of the means, a graph's volume element is at most s^d (1 + |slope|^2 / d)^(d/2)."""
        if self.dim == 2 and self.closed:
            return reach.log_volume(Globe(self.at, self.degree), quick=quick)
        linear, quadratic = self._quadratic()
        if self.halves is None:
            values = np.linalg.svd(linear, compute_uv=False)
            size = np.linalg.norm(quadratic.reshape(-1, quadratic.shape[2]), 2)
            log = _volumes.log_sphere(self.dim, 1.0) + np.log(np.hypot(values[:-1], 2 * size) + 1e-300).sum()
            return float(log) + _MARGIN
        base, slope, bend = linear[0, 0], linear[:, self.dim :], 2 * quadratic  # the base is stretched evenly
        form, cross = np.einsum("ikr,jkr->ij", bend, bend), np.einsum("ikr,kr->i", bend[:, :, self.dim :], slope)
        mean = (slope**2).sum() + form.diagonal() @ self.halves**2 / 3
        most = (slope**2).sum() + self.halves @ (np.abs(form) @ self.halves + 2 * np.abs(cross))
        # The element is below a convex function of the squared slope, and so below that function's chord.
        share, top = mean / most if most else 0.0, max(self.dim / 2, 1) * math.log1p(most / base**2 / self.dim)
        log = np.log(2 * base * self.halves).sum() + top + math.log(share + (1 - share) * math.exp(-top))
        return float(log) + _MARGIN

    def cover(self) -> Cover:
        """A step of the coordinates moves the parameters by no more than its own length."""
        if self.degree > 2:
            stretch = Globe(self.at, self.degree).stretch
        else:
            linear, quadratic = self._quadratic()
            bend = np.linalg.norm(quadratic.reshape(-1, quadratic.shape[2]), 2)
            stretch = float(np.linalg.norm(linear, 2) + 2 * self._extent * bend)
        return Cover.by_net(lambda places: self.at(self.parameters(places * self.extents)), stretch * self.extents)

    @property
    def _extent(self) -> float:
        """The greatest norm of the parameters."""
        return 1.0 if self.halves is None else float(np.linalg.norm(self.halves))


def newton_work(rows: int, terms: int, variables: int, width: int) -> float:
    """What it costs to find the rows' nearest points on a map that is not flat."""
    entries = rows * terms * width * (variables + 4)
    return _rates.POLYNOMIAL_SEARCH(rows, entries, rows * variables**2, rows * variables**3)


def _on_two_sphere(count: int) -> Floats:
    """Evenly spread, along Fibonacci's spiral."""
    heights = np.linspace(-1, 1, 2 * count + 1)[1::2]
    turns = np.pi * (3 - math.sqrt(5)) * np.arange(count)
    return np.c_[np.sqrt(1 - heights**2)[:, None] * np.c_[np.cos(turns), np.sin(turns)], heights]


@functools.cache
def _roughness(degree: int) -> Floats:
    """The quadratic form, on the unit 2-sphere, that weighs a harmonic of eigenvalue e by e (e - 2)^2.

    That grows as the third derivatives do, and spares the harmonics of degree 1, so that an ellipsoid is not shrunk.
    """
    sphere, points = Polynomial(2, degree, 3), _on_two_sphere(_STARTS)
    powers = np.array([len(term) for term in monomials(3, degree, 3)])
    seconds = sphere.differentiated(sphere.differentiated(np.eye(len(powers)), degree), degree - 1)
    laplacian = np.diag(powers * (powers + 1.0))  # minus the sphere's own, from coefficients to coefficients
    laplacian[: len(seconds)] -= np.einsum("piiq->pq", seconds)
    basis, spared = sphere.basis(points), laplacian - 2 * np.eye(len(powers))
    form = (basis @ spared).T @ (basis @ laplacian @ spared) / len(points)
    values, vectors = np.linalg.eigh((form + form.T) / 2)
    return vectors * np.maximum(values, 0) @ vectors.T
