"""The oracle for k-means on small samples: try every labeling. It shares no code or formula with the library."""

import functools
import itertools

import numpy as np


@functools.cache
def _clusters_of_labelings(s, k):
    """For each of the k^s labelings, its clusters as bit masks; labelings that differ only by names count once."""
    labelings = np.array([(0, *rest) for rest in itertools.product(range(k), repeat=s - 1)], np.int8)
    masks = np.stack([(labelings == c) @ (1 << np.arange(s)) for c in range(k)], axis=1)
    return np.unique(np.sort(masks, axis=1), axis=0)


def _subset_costs(samples, weights):
    """Each subset's weighted sum of squares about its mean, with shape (2^s, B)."""
    count, s, _ = samples.shape
    costs = np.zeros((1 << s, count))
    for mask in range(1, 1 << s):
        members = [i for i in range(s) if mask >> i & 1]
        costs[mask] = _scatter(samples[:, members], weights[:, members])
    return costs


def _scatter(samples, weights):
    """Measured from the heaviest row, so that an offset costs no accuracy."""
    rows = samples - samples[np.arange(len(samples)), weights.argmax(axis=1)][:, None]
    mass = weights.sum(axis=1)
    rows -= (np.einsum("bi,bij->bj", weights, rows) / np.where(mass > 0, mass, 1)[:, None])[:, None]
    return np.einsum("bi,bij,bij->b", weights, rows, rows)


def _as_floats(samples, weights):
    samples = np.asarray(samples, float)
    return samples, np.broadcast_to(np.asarray(1 if weights is None else weights, float), samples.shape[:2])


def optimal_losses(samples, k, weights=None):
    """The least weighted mean loss of each sample in an array of shape (B, s, m)."""
    samples, weights = _as_floats(samples, weights)
    costs, s = _subset_costs(samples, weights), samples.shape[1]
    clusters = _clusters_of_labelings(s, min(k, s))
    parts = np.array_split(clusters, max(clusters.size * len(samples) >> 20, 1))
    return np.min([costs[part].sum(axis=1).min(axis=0) for part in parts if len(part)], axis=0) / weights.sum(axis=1)


@functools.cache
def _splits(s):
    """Every subset's ways to give up a part that holds its lowest point: the parts, the rests and where each starts."""
    parts, rests = np.zeros(1, np.int32), np.zeros(1, np.int32)
    for i in range(s):
        started = parts > 0
        parts, rests = np.r_[parts, parts | 1 << i, parts[started]], np.r_[rests, rests, rests[started] | 1 << i]
    order = (parts | rests).argsort()
    return parts[order], rests[order], np.searchsorted((parts | rests)[order], np.arange(1 << s))


def optimal_losses_by_subsets(samples, k, weights=None):
    """As `optimal_losses`, in 3^s steps a cluster rather than k^s in all, which reaches 15 rows for any k."""
    samples, weights = _as_floats(samples, weights)
    parts, rests, starts = _splits(samples.shape[1])
    optima = []
    for costs in np.ascontiguousarray(_subset_costs(samples, weights).T):
        best, part_costs = costs, costs[parts]
        for _ in range(k - 1):
            best = np.minimum.reduceat(part_costs + best[rests], starts)
        optima.append(best[-1])
    return np.array(optima) / weights.sum(axis=1)


def optimal_loss(X, k, weights=None):
    return float(optimal_losses([X], k, weights)[0])


def losses_of(samples, labels, weights=None):
    """The weighted mean loss of a labeling of each sample."""
    samples, weights = _as_floats(samples, weights)
    labels = np.asarray(labels)
    return sum(_scatter(samples, weights * (labels == c)) for c in range(labels.max() + 1)) / weights.sum(axis=1)


def optimal_loss_on_line(values, k, weights=None):
    """The textbook quadratic programme over sorted values, for more rows than can be enumerated."""
    values, weights = _as_floats(np.reshape(values, (1, -1, 1)), weights)
    order, n = values.ravel().argsort(), values.size
    values, weights = values.ravel()[order], weights.ravel()[order]
    cost = np.full((n + 1, n + 1), np.inf)
    mass, mean, scatter = np.zeros((3, n))
    for end, (value, weight) in enumerate(zip(values, weights, strict=True), 1):
        step = (value - values[:end]) - mean[:end]  # Welford's update of every interval that ends here
        share = weight / np.maximum(mass[:end] + weight, 1e-300)
        scatter[:end] += share * mass[:end] * step**2
        mean[:end] += share * step
        mass[:end] += weight
        cost[:end, end] = scatter[:end]
    best = cost[0]
    for _ in range(k - 1):
        best = np.minimum(best, (best[:, None] + cost).min(axis=0))
    return float(best[n] / weights.sum())
