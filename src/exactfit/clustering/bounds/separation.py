"""The separation bound, which proves clear clusters optimal in time linear in n, in any dimension.

Take k clusters with means c_a, masses m_a and scatter matrices of norm s_a^2. Write h = |c_a - c_b|^2, and for a point
of cluster a let g_b = |x - c_b|^2 - |x - c_a|^2 be its margin against b. Suppose that for some t, and
some z >= t (1/m_a + 1/m_b) for each pair,

    (1) z < h and every margin g_b >= z, for all a != b;
    (2) t is at least the largest eigenvalue of the matrix K whose block (a, b) is s_a s_b (I - 2dd' / (h - z)), with
        d = c_a - c_b.

Then no clustering costs less. Proof, for unit weights: let Z0 be this clustering's projection, Z another's, and R the
residuals. The other costs more by

    sum of Z_ij (g_ib + g_ja - h) / 2 over pairs in different clusters  -  <Z, RR'>,

and t <Z, I - Z0> is at most the sum of Z_ij z / 2 over the same pairs. With p = g_ib - h and q = g_ja - h,
g_ib + g_ja - h - z = ((g_ib - z)(g_ja - z) - pq) / (h - z), and the first product is non-negative by (1). The terms pq
form a matrix that, like RR', lives on the range of I - Z0. Block (a, b) of their sum is
R_a (I - 2dd' / (h - z)) R_b', so by (2) the sum is at most t (I - Z0), and the
excess is not negative. This is a variant of the proximity condition of Li, Li, Ling, Strohmer and Wei.

Points that break (1) are set aside until the rest satisfy it. The two parts' optima add up to at most the whole's, so
the bound is the cost of the rest plus the spectral bound on those set aside.
"""

import functools
import math

import numpy as np

from exactfit._core import moments
from exactfit._core.parallel import chunks
from exactfit._core.rounding import EPS
from exactfit._core.run import Run
from exactfit._core.types import Floats, Indices
from exactfit._solve import rates
from exactfit._solve.engine import Engine
from exactfit._solve.ledger import Bound

from .._search import KMeansSearch
from . import spectral
from ._gram import eigenvalue_bounds

_ROUNDS = 10  # of setting points aside; clusters that need more are not clear
_LARGEST_COUPLING = 400  # past this many rows in K, Schur's test stands in for its eigenvalues
_LARGEST_MATRIX = 1500  # its decomposition cannot be interrupted
_CHUNK_ENTRIES = 1 << 17  # 1 MB of rows at a time, which stays in cache; fewer are not worth threads
_HEADROOM = 1.2  # dropping points moves the means, so drop a few more than the present ones ask for
_MEAN_ERROR = 1e-8  # how far a computed mean may be from the true one, relative to the nearest other mean
_SLACK = 32 * _MEAN_ERROR  # covers what that, and rounding, can do to a separation or a margin


class Separation(Engine):
    """Runs once for each clustering, unless it is cut short."""

    name = "separation"
    search: KMeansSearch

    def __init__(self, search: KMeansSearch) -> None:
        super().__init__(search)
        self._tried_loss = math.inf
        self._rounds = 1  # that the next step must have room for

    @classmethod
    def suits(cls, search: KMeansSearch) -> bool:
        return search.dense and search.k <= _LARGEST_MATRIX and search.points.shape[1] * EPS <= _MEAN_ERROR

    def forecast(self) -> float:
        if not self.search.loss < (1 - 1e-9) * self._tried_loss:
            return math.inf
        return self._rounds * _round_work(self.search)

    def step(self, run: Run, work: float) -> float:
        each = _round_work(self.search)
        allowed = min(_ROUNDS, int(work / each * (1 + 1e-9)))
        used, finished = _prove(self.search, run, allowed, each)
        if not run.stopped and (finished or allowed == _ROUNDS):
            self._tried_loss = self.search.loss
        elif not run.stopped:
            self._rounds = min(2 * allowed + 1, _ROUNDS)
        return used * each if used else 0.0


def _round_work(search: KMeansSearch) -> float:
    """Infinite if a cluster's scatter matrix is too large to decompose."""
    (n, r), k = search.points.shape, search.k
    sizes = np.bincount(search.labels, minlength=k)
    sides = np.minimum(sizes, r)
    if sides.max() > _LARGEST_MATRIX:
        return math.inf
    products = rates.PRODUCT(r * (sizes @ sides / 2 + n * (k + 40)) + 2 * (sides**3).sum() + 40 * n * k)
    return products + n * rates.SEPARATION_ROW() + k * rates.SEPARATION_CLUSTER()


def _prove(search: KMeansSearch, run: Run, rounds: int, round_work: float) -> tuple[int, bool]:
    """Returns the number of rounds that it began, and whether more would make no difference."""
    points, labels, k = search.points, search.labels, search.k
    n, r = points.shape
    sizes = np.bincount(labels, minlength=k)
    run.hold_blas()
    members = np.split(np.argsort(labels.astype(np.int16), kind="stable"), sizes.cumsum()[:-1])
    weights = search.weights.copy()
    for begun in range(1, rounds + 1):
        mass, centers = moments.means(points, weights, labels, k)
        if run.stopped or not mass.all():
            return begun, True
        each = run.map if n * r > _CHUNK_ENTRIES else lambda task, items: list(map(task, items))
        costs, spreads, errors = np.array(
            each(functools.partial(_scatter, points, weights, members, centers, run), range(k))
        ).T
        cost = math.fsum(costs) * (1 - 4 * (n + r + 8) * EPS) - float(mass @ errors**2)
        if run.stopped or cost <= search.lower_bound:
            return begun, True
        separations = np.array([((centers - center) ** 2).sum(axis=1) for center in centers])
        np.fill_diagonal(separations, np.inf)
        if (errors.max() + 8 * k * r * EPS) ** 2 > _MEAN_ERROR**2 * separations.min():
            return begun, True
        least = _least_margins(centers, separations * (1 - _SLACK), mass * (1 - 2 * n * EPS), spreads)
        if least is None:
            return begun, True
        ratios = each(functools.partial(_margin_ratios, points, members, centers, least, run), range(k))
        if all(ratio.min() >= 1 for ratio in ratios):
            dropped = np.flatnonzero(weights == 0)
            rest = spectral.bound(points[dropped], search.weights[dropped], k, run, round_work + 0.01)
            search.prove(Bound(cost + rest, "separation"))
            return begun, True
        for a, ratio in enumerate(ratios):
            weights[members[a][ratio < _HEADROOM]] = 0
            members[a] = members[a][ratio >= _HEADROOM]
    return rounds, False


def _scatter(
    points: Floats, weights: Floats, members: list[Indices], centers: Floats, run: Run, a: int
) -> tuple[float, float, float]:
    """Cluster a's cost about its computed centre, and upper bounds on s_a^2 and on that centre's error."""
    rows, r = members[a], points.shape[1]
    scatter, moment = np.zeros((min(len(rows), r),) * 2), np.zeros(r)
    for part in chunks(len(rows), max(_CHUNK_ENTRIES // r, r)):
        if run.stopped:
            return 0.0, math.inf, 0.0
        roots = np.sqrt(weights[rows[part]])
        scaled = points.take(rows[part], axis=0)
        scaled -= centers[a]
        scaled *= roots[:, None]
        scatter += scaled.T @ scaled if len(rows) > r else scaled @ scaled.T
        moment += roots @ scaled
    cost, mass, rounding = float(np.trace(scatter)), weights[rows].sum(), 2 * (len(rows) + r + 8) * EPS
    return (
        cost,
        eigenvalue_bounds(scatter)[-1] + rounding * cost,
        2 * np.linalg.norm(moment) / mass + rounding * math.sqrt(cost / mass),
    )


def _least_margins(centers: Floats, separations: Floats, mass: Floats, spreads: Floats) -> Floats | None:
    """z for each pair, from nearly the least t that satisfies (2); None if there is none. h is infinite for a = b."""
    inverse_masses = 1 / mass + 1 / mass[:, None]
    t = 1.001 * spreads.sum() + np.finfo(float).tiny
    for _ in range(20):
        shares = t * inverse_masses / separations  # z / h
        if shares.max() >= 0.9:
            break
        by_schur = ((1 + shares) / (1 - shares) @ spreads).max()
        needed = min(by_schur, _largest_eigenvalue(centers, shares, spreads)) + _SLACK * by_schur
        if t >= needed:
            return t * inverse_masses * (1 + 4 * _SLACK)
        t = 1.02 * needed
    return None


def _largest_eigenvalue(centers: Floats, shares: Floats, spreads: Floats) -> float:
    """K's, or infinity if K is too large. Outside the span of the centres it is the sum of the s_a^2."""
    k = len(centers)
    if k * min(centers.shape) > _LARGEST_COUPLING:
        return math.inf
    places = np.linalg.qr((centers - centers[0]).T)[1].T
    axes = places[:, None] - places
    axes /= np.linalg.norm(axes, axis=2, keepdims=True) + np.eye(k)[:, :, None]
    blocks = np.eye(axes.shape[2])[:, None] - 2 * np.einsum("abi,abj,ab->aibj", axes, axes, 1 / (1 - shares))
    roots = np.repeat(np.sqrt(spreads), axes.shape[2])
    return max(eigenvalue_bounds(blocks.reshape(len(roots), -1) * roots * roots[:, None])[-1], spreads.sum())


def _margin_ratios(points: Floats, members: list[Indices], centers: Floats, least: Floats, run: Run, a: int) -> Floats:
    """For each member of cluster a, a lower bound on the least g_b / z, or 2 if that is smaller."""
    directions, least = np.delete(centers, a, axis=0) - centers[a], np.delete(least[a], a)[:, None]
    separations = np.einsum("ij,ij->i", directions, directions)[:, None]
    ratios = np.zeros(len(members[a]))
    for part in chunks(len(ratios), max(_CHUNK_ENTRIES // max(centers.shape), 1)):
        if run.stopped:
            break
        residuals = points.take(members[a][part], axis=0)
        residuals -= centers[a]
        reach = math.sqrt(np.einsum("ij,ij->i", residuals, residuals).max())
        margins = separations - _SLACK * (separations + reach * np.sqrt(separations)) - 2 * directions @ residuals.T
        ratios[part] = (np.clip(margins, 0, 2 * least) / least).min(axis=0)
    return ratios
