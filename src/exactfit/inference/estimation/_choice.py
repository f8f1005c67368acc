"""Weigh the evidence for each candidate dimension.

No one sign is enough: the growth of neighbours is only roughly right, and a spectrum may drop in several places or in
none. So each candidate gets a score, a weighted sum of signs and of products of two signs, and support in proportion to
the exponential of that: a conditional logit model. The weights are those of greatest likelihood on random manifolds,
and `python benchmarks/dimension_estimates.py --fit` prints them. The products were chosen by stepwise selection.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from ..._core.types import Floats
from ._cloud import Cloud
from ._growth import Growth

WEIGHTS: dict[tuple[str, ...], float] = {
    ("offset", "offset"): -7.13,
    ("offset", "rising"): -3.76,
    ("offset", "noisy"): 2.9,
    ("offset", "spare axes"): 1.46,
    ("below", "near"): -9.37,
    ("below", "quadric peak"): 4.5,
    ("above",): 2.63,
    ("above", "rising"): -11.66,
    ("above", "falling"): 5.94,
    ("near",): 2.16,
    ("near", "all but one"): 2.54,
    ("near", "noisy"): -3.21,
    ("near", "spare axes"): -1.47,
    ("near", "whitened drop"): 0.93,
    ("large", "large"): -15.38,
    ("large", "all axes"): -10.56,
    ("large", "local peak"): -3.55,
    ("large", "clear quadric drop"): 2.53,
    ("small", "small"): 3.27,
    ("small", "spare axes"): -16.49,
    ("small", "quadric peak"): -1.65,
    ("small", "overall drop"): 3.33,
    ("all axes",): 14.22,
    ("all axes", "noisy"): -6.2,
    ("all axes", "even axes"): 3.92,
    ("all but one", "spare axes"): 3.69,
    ("all but one", "clear local drop"): -2.32,
    ("all but one", "best local peak"): 0.08,
    ("falling", "whitened drop"): 1.55,
    ("noisy", "clear local drop"): -6.06,
    ("noisy", "whitened drop"): 5.27,
    ("noisy", "quadric peak"): -1.02,
    ("spare axes", "best local peak"): -0.98,
    ("spare axes", "earlier whitened drop"): -4.35,
    ("spare axes", "overall drop"): -0.34,
    ("local drop",): 11.94,
    ("local drop", "overall drop"): -5.06,
    ("clear local drop", "clear local drop"): 0.89,
    ("clear local drop", "best local peak"): -2.3,
    ("local peak", "best local peak"): 1.47,
    ("local peak", "quadric peak"): -0.54,
    ("best local peak",): 1.93,
    ("best local peak", "variance left"): 6.11,
    ("earlier local drop",): -0.94,
    ("earlier local drop", "earlier local drop"): -4.4,
    ("whitened drop", "variance left"): 6.47,
    ("overall drop",): 3.82,
}

_GAP_JITTER = 0.03  # about how much a drop in a median spectrum varies by chance
_CLEAR_DROP = 1.5  # a variance that falls to a fifth
_GROWTH_ERROR = 0.12  # the mean error of its logarithm on random manifolds
_MOST_ABOVE = 1.75  # times the greatest growth up to the plateau; it leaves the mean error on random manifolds alone
_PLATEAU = 1.25  # how far the growth may be from the dimension, at two scales running


@dataclass(frozen=True)
class Choice:
    dimension: int
    unrounded: float
    support: float
    low: int  # from here to `high` is nine tenths of the support
    high: int
    radius: float  # at which the growth is nearest to the dimension
    has_plateau: bool


def evidence(cloud: Cloud, growth: Growth, local: list[Floats], quadrics: list[Floats]) -> dict[str, Floats]:
    """The signs, each with one value for every candidate from 1 up. A spectrum that was not taken has no drops."""
    axes = len(cloud.variances)
    grown = min(growth.dimension, cloud.most)
    count = min(cloud.most, int(3 * grown) + 4)
    dims = np.arange(1.0, count + 1)
    offset = np.log(dims / grown)
    trend = math.log(growth.dimensions[-1] / growth.dimensions[0]) / max(len(growth.ranks) - 1, 1)
    noise_share = 2 * axes * cloud.noise / growth.radii[growth.plateau] ** 2

    local_drops = np.array([_drops(spectrum, count) for spectrum in local] or [np.zeros(count)])
    local_peaks = np.array([_peaks(spectrum, count) for spectrum in local] or [np.zeros(count)])
    greatest_drops = local_drops.max(axis=0)
    # Where axes were left out, a quadric spectrum's last drop is only that of its edge.
    whitened, leading = [each if len(each) == axes else each[:-1] for each in quadrics] or [np.zeros(1)] * 2
    overall = np.log(cloud.variances)
    signs = {
        # The candidate, against the growth of neighbours and the number of axes.
        "offset": offset,
        "below": np.maximum(-offset, 0),
        "above": np.maximum(offset, 0),
        "near": np.exp(-((offset / 0.15) ** 2)),
        "large": dims / (dims + 8),
        "small": 1 / dims,
        "all axes": (dims == axes) & (axes == cloud.most),
        "all but one": (dims == axes - 1) & (axes == cloud.most),
        # What misleads the growth: curvature makes it rise with the scale, and noise or long axes make it fall.
        "rising": np.clip(10 * trend, 0, 1),
        "falling": np.clip(-5 * trend, 0, 1),
        "noisy": min(noise_share, 1),
        "spare axes": math.log(np.clip(axes / grown, 1, 4)),
        # How far each spectrum drops after the candidate, how far that stands out, and whether it dropped before.
        "local drop": np.log1p(local_drops).mean(axis=0),
        "clear local drop": np.minimum(greatest_drops, _CLEAR_DROP),
        "local peak": local_peaks.mean(axis=0),
        "best local peak": np.maximum(local_peaks.max(axis=0), 0),
        "earlier local drop": np.log1p(_earlier(greatest_drops)),
        "whitened drop": np.log1p(_drops(whitened, count)),
        "earlier whitened drop": np.log1p(_earlier(_drops(whitened, count))),
        "clear quadric drop": np.minimum(_drops(leading, count), _CLEAR_DROP),
        "quadric peak": np.maximum(_peaks(leading, count), 0),
        "variance left": _padded(1 - cloud.variances.cumsum() / cloud.variances.sum(), count),
        "even axes": cloud.variances[-1] / cloud.variances.mean(),
        "overall drop": np.minimum(_drops(overall, count), _CLEAR_DROP),
    }
    return {name: np.full(count, values, float) for name, values in signs.items()}


def terms(signs: dict[str, Floats]) -> Floats:
    """One row for each candidate, and one column for each weight."""
    return np.array([math.prod(signs[name] for name in names) for names in WEIGHTS]).T


def scores_by_all(signs: dict[str, Floats], growth: Growth) -> Floats:
    """A drop far above the growth is only a nearly linear relation between the columns, however deep it is."""
    scores = terms(signs) @ list(WEIGHTS.values())
    greatest = math.floor(_MOST_ABOVE * growth.dimensions[: growth.plateau + 1].max())
    scores[max(greatest, 1) :] = -np.inf
    return scores


def scores_by_growth(signs: dict[str, Floats]) -> Floats:
    return -np.abs(signs["offset"]) / _GROWTH_ERROR


def choose(scores: Floats, growth: Growth) -> Choice:
    """The median candidate, which has the least expected error."""
    support = softmax(scores)
    dims = np.arange(1, len(support) + 1)
    low, dimension, high = dims[np.searchsorted(support.cumsum(), [0.05, 0.5, 0.95])].tolist()
    mismatch = np.abs(np.log(growth.dimensions / dimension))
    agrees = mismatch < math.log(_PLATEAU)
    return Choice(
        dimension=dimension,
        unrounded=float(support @ dims),
        support=float(support[dimension - 1]),
        low=low,
        high=high,
        radius=float(growth.radii[agrees.argmax() if agrees.any() else mismatch.argmin()]),
        has_plateau=bool((agrees[1:] & agrees[:-1]).any()),
    )


def _drops(spectrum: Floats, count: int) -> Floats:
    return _padded(-np.diff(spectrum), count)


def _peaks(spectrum: Floats, count: int) -> Floats:
    """The logarithm of each drop over the mean of the two beside it."""
    drops = _GAP_JITTER - np.diff(spectrum)
    if not drops.size:
        return np.zeros(count)
    mirrored = np.concatenate([drops[:2][-1:], drops, drops[-2:][:1]])
    return _padded(np.log(2 * drops / (mirrored[:-2] + mirrored[2:])), count)


def _padded(values: Floats, count: int) -> Floats:
    return np.concatenate([values, np.zeros(count)])[:count]


def _earlier(drops: Floats) -> Floats:
    """The greatest before each candidate."""
    return np.append(0, np.maximum.accumulate(drops)[:-1])
