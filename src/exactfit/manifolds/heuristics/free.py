"""Fit charts at a series of radii, and keep the radius that follows the rows' shape and not their noise.

Held-out loss alone cannot choose: charts that are no wider than the noise fill it, and come near every row. Two signs
give such charts away. Held-out rows spread about them as far along a normal as along a tangent, while about a real
manifold they spread far more along the tangents; that ratio is the *flatness*. And fits to two halves of the rows
disagree, which is added to the loss wherever the flatness leaves a doubt.
"""

import math
from typing import NamedTuple

import numpy as np

from exactfit._core.moments import squared_norms
from exactfit._core.run import Run
from exactfit._core.types import Floats
from exactfit._solve.budget import Budget

from .. import _rates
from ..maps.charts import Charts, blend_work
from ._local_fits import MOST_THREADS, Covering
from .isolation import are_isolated
from .sample import Sample
from .smoothing import ROUGHLY, nearest

_MOST_QUADRATIC_DIM = 6  # above this, a quadratic chart needs so many rows that it is no longer local
_WIDEST = 1.7  # the first radius, in deviations of the rows: its charts are nearly the best flat
_RATIO = 1.3  # of one radius to the next; in loud noise, the radii that work span little more than this
_MOST_RADII = 40
_ENTRIES_A_THREAD = 2000  # on fewer, a whole cover takes about as long as starting a thread
_PROBED_CHARTS = 40  # tell a radius's flatness to about a tenth
_LEAST_FLATNESS = 1.45  # on shapeless clouds, charts that beat the flat measure up to about 1.3
_SURE_FLATNESS = 3.5  # from here on, following the noise gains about 1% at most
_DOUBT = 0.55  # of the disagreement: following noise gained up to half of it on clouds, and 0.8 or more on real shapes
_GAIN, _DOUBTFUL_GAIN = 0.01, 0.1  # a smaller radius must lower the loss by this share
_PATIENCE = 2  # radii in a row that gain nothing; where the charts happen to fall makes the losses uneven
_FINER_DETAIL = 0.3  # after those, a smaller radius is finished only if its scatter is this share of the best's
_STRAY_GROUP = 14  # neighbours that tell strays from the rest; a few strays together would get a chart of their own
_MEDIAN_SQUARE = 0.45  # of a standard normal
_SCATTERED = 25.0  # a chart with so many times the usual scatter was fitted to background, unless it is flat
_FLAT_SCATTER = 0.02  # of the squared extent
_THICKNESS = 0.1, 6.0  # in extents, and in deviations of the scatter: charts closer than the sum are one sheet


class Free(NamedTuple):
    charts: Charts
    radius: float
    counted: np.ndarray  # the rows that charts may be fitted to
    noise: float  # the deviation along each chart's own widest normal


class _Cover(NamedTuple):
    charts: Charts | None  # None if they were given up
    flatness: float
    scatter: float  # the median over the charts
    finest: bool  # whether nearly every chart had to be wider than the radius, so that no smaller one would differ


class _Trial(NamedTuple):
    free: Free
    loss: float
    disagreement: float
    scatter: float


def best_charts(sample: Sample, dim: int, budget: Budget, run: Run) -> Free | None:
    """Fitted to the training rows. None if every radius only follows noise."""
    counted = ~are_isolated(sample.points, dim, _STRAY_GROUP, budget, run)
    points, weights = sample.points[counted & ~sample.held_out], sample.weights[counted & ~sample.held_out]
    others = sample.points[sample.held_out]
    flat_loss = _robust_mean(squared_norms(others[:, dim:]), sample)
    best, fruitless = None, 0
    for radius in (_WIDEST * math.sqrt(sample.variance) / _RATIO ** np.arange(_MOST_RADII)).tolist():
        most_scatter = math.inf if best is None or fruitless < _PATIENCE else _FINER_DETAIL * best.scatter
        found = _cover(points, weights, dim, radius, budget, run, others, most_scatter)
        if found.charts is not None:
            loss = _robust_mean(nearest(found.charts, others, budget, run, tolerance=ROUGHLY)[1], sample)
            trial = _Trial(Free(found.charts, radius, counted, _noise_about(found)), loss, 0.0, found.scatter)
            doubtful = found.flatness < _SURE_FLATNESS
            if doubtful and _beats(trial, best, _DOUBTFUL_GAIN, flat_loss):
                trial = trial._replace(disagreement=_disagreement(points, weights, dim, radius, sample, budget, run))
            if _beats(trial, best, _DOUBTFUL_GAIN if doubtful else _GAIN, flat_loss):
                best, fruitless = trial, 0
            elif not doubtful:
                fruitless += 1
        if found.finest or run.stopped or budget.exhausted(radius_work(sample, dim)):
            break
    return None if best is None else best.free


def _noise_about(found: _Cover) -> float:
    """Rows that fill a ball of radius R in d dimensions have the variance R^2 / (d + 2) along a tangent.

    Another branch in the ball lowers the flatness too, so the noise is also taken to be within the whole scatter.
    """
    assert found.charts is not None
    variance = float(np.median(found.charts.radii)) ** 2 / ((found.charts.dim + 2) * found.flatness)
    return math.sqrt(min(variance, found.scatter / _MEDIAN_SQUARE))


def _beats(trial: _Trial, best: _Trial | None, gain: float, flat_loss: float) -> bool:
    """Disagreement counts in full only against charts that have found a shape, by halving the flat's loss."""
    if best is None:
        return trial.disagreement < math.inf
    doubt = 1.0 if best.loss < flat_loss / 2 else _DOUBT
    return trial.loss + doubt * trial.disagreement < (1 - gain) * (best.loss + doubt * best.disagreement)


def charts_of(sample: Sample, dim: int, like: Free | None, budget: Budget, run: Run) -> Charts | None:
    """Of every row, with the radius of a fit or else the widest, however they fit.

    None if the budget or the time ends.
    """
    if like is None:
        return _cover(sample.points, sample.weights, dim, _WIDEST * math.sqrt(sample.variance), budget, run).charts
    return _cover(sample.points[like.counted], sample.weights[like.counted], dim, like.radius, budget, run).charts


def radius_work(sample: Sample, dim: int) -> float:
    """About what one radius costs: its charts, and a search of them for the held-out rows."""
    (n, r), terms = sample.points.shape, _terms(dim)
    return _rates.LOCAL_FITS(n / 50, 8 * n, 8 * n * terms * r) + blend_work(int(sample.held_out.sum()), dim, terms, r)


def least_work(sample: Sample, dim: int) -> float:
    """A few radii, and then a search of the best one's charts for every row."""
    n, r = sample.points.shape
    return 3 * radius_work(sample, dim) + blend_work(n, dim, _terms(dim), r)


def least_members(dim: int) -> int:
    """With fewer than about two rows for each term, a regression swings wildly between them."""
    return 2 * _terms(dim) + 2


def _terms(dim: int) -> int:
    return 1 + dim + (dim * (dim + 1) // 2 if dim <= _MOST_QUADRATIC_DIM else 0)


def _robust_mean(squares: Floats, sample: Sample) -> float:
    """Over the held-out rows."""
    weights = sample.weights[sample.held_out]
    return float(np.average(np.minimum(squares, sample.cap(squares, weights)), weights=weights))


def _disagreement(
    points: Floats, weights: Floats, dim: int, radius: float, sample: Sample, budget: Budget, run: Run
) -> float:
    """The mean squared distance between the held-out rows' nearest points on fits to two halves of the others."""
    feet = []
    for half in slice(0, None, 2), slice(1, None, 2):
        charts = _cover(np.ascontiguousarray(points[half]), weights[half].copy(), dim, radius, budget, run).charts
        if charts is None:
            return math.inf
        feet.append(charts.at(nearest(charts, sample.points[sample.held_out], budget, run, tolerance=ROUGHLY)[0]))
    return _robust_mean(squared_norms(feet[0] - feet[1]), sample)


def _cover(
    points: Floats,
    weights: Floats,
    dim: int,
    radius: float,
    budget: Budget,
    run: Run,
    others: Floats | None = None,
    most_scatter: float = math.inf,
) -> _Cover:
    """Given held-out `others`, it gives up as soon as the charts are seen to follow noise or to scatter too much."""
    charts: list[tuple[Floats, Floats, Floats, float]] = []
    scatters: list[float] = []
    spreads = np.zeros(2)

    def work() -> float:
        return _rates.LOCAL_FITS(len(charts), fits.scanned, fits.visited * _terms(dim) * points.shape[1])

    def add_chart(probed: Floats | None = None) -> bool:
        if len(charts) % 8 == 1 and budget.exhausted(work()):
            return False
        wanted = len(points) if probed is None else _PROBED_CHARTS - len(charts)
        if (fit := fits.next_chart(run.stop, probed, wanted)) is None:
            return False
        charts.append((np.array(fit.coefficients), np.array(fit.tangents), np.array(fit.box), fit.extent))
        scatters.append(fit.scatter)
        if probed is not None:
            spreads[:] += fit.tangential, fit.normal_spread
        return True

    with run.team(min(points.size // _ENTRIES_A_THREAD, MOST_THREADS)) as team:
        fits = Covering(points, weights, dim, _terms(dim), radius, least_members(dim), team)
        while others is not None and len(charts) < _PROBED_CHARTS and add_chart(others):
            pass
        flatness = math.inf if others is None else spreads[0] / (spreads[1] + 1e-300)
        scatter = float(np.median(scatters or 0.0))
        promising = flatness >= _LEAST_FLATNESS and scatter <= most_scatter
        while promising and add_chart():
            pass
    budget.spend(work())
    finest = fits.widened >= 0.9 * len(charts)
    if not (promising and charts and fits.complete):
        return _Cover(None, flatness, scatter, finest)
    budget.spend(_rates.NEIGHBOURS(len(charts), 12 * dim * len(charts), 12 * dim * len(charts) * points.shape[1]))
    return _Cover(_without_background(charts, np.array(scatters)), flatness, scatter, finest)


def _without_background(charts: list[tuple[Floats, Floats, Floats, float]], scatters: Floats) -> Charts:
    coefficients, tangents, boxes, extents = map(np.array, zip(*charts, strict=True))
    kept = scatters <= np.maximum(_SCATTERED * np.median(scatters), _FLAT_SCATTER * extents**2)
    thicknesses = _THICKNESS[0] * extents + _THICKNESS[1] * np.sqrt(scatters)
    return Charts.of(*(each[kept] for each in (coefficients, tangents, boxes, extents, thicknesses)))
