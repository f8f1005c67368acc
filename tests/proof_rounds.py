"""Small proofs by each of the checker's rules, their exact optima, and ways to damage them."""

import contextlib
import io
import itertools
import math
from collections import Counter
from fractions import Fraction
from unittest import mock

import numpy as np

import exactfit as ef
from exactfit.clustering import _proving
from exactfit.clustering._engines import ENGINES

RULES = ("boxes", "pairs", "semidefinite", "line", "enumeration", "spectral", "separation")
LIMITED_RULES = ("enumeration within limits", "semidefinite within limits")


def optimum(X, weights, k, least=None, most=None):
    """The least loss within any limits on the sizes, in exact fractions, by dynamic programming over subsets."""
    least, most = (least or 0) * (1 - 1e-9), (most or math.inf) * (1 + 1e-9)
    rows = [(Fraction(w), [*map(Fraction, x)]) for w, x in zip(weights.tolist(), X.tolist(), strict=True) if w]
    sums = [(0, 0, [0] * X.shape[1])]
    for w, x in rows:
        second = w * sum(a * a for a in x)
        sums += [
            (mass + w, total + second, [a + w * b for a, b in zip(moment, x, strict=True)])
            for mass, total, moment in sums
        ]
    costs = [total - sum(a * a for a in moment) / mass if mass else 0 for mass, total, moment in sums]
    best = costs = [cost if least <= each[0] <= most else math.inf for cost, each in zip(costs, sums, strict=True)]
    for _ in range(k - 1):
        best = [
            min((costs[part] + best[whole ^ part] for part in _subsets(whole) if 2 * part > whole), default=costs[0])
            for whole in range(len(costs))
        ]
    return best[-1] / sums[-1][0]


def _subsets(whole):
    part = whole
    while part:
        yield part
        part = (part - 1) & whole


def draw(rng, rule):
    """Rows with ties and repeats, at any offset and scale, and weights with zeros."""
    n, m = int(rng.integers(6, 9)), {"line": 1, "boxes": int(rng.integers(2, 4)), "pairs": 12}.get(rule, 4)
    X = rng.integers(3, size=(n, m)) if rng.random() < 0.4 else rng.standard_normal((n, m))
    k = 1 if rule == "spectral" else int(rng.integers(2, 4))
    if rule == "separation":
        X = X + rng.uniform(2, 8) * np.eye(m)[np.arange(n) % k]
    if rule in LIMITED_RULES:  # a far row, which the limits keep from being alone
        X = X + rng.uniform(0, 20) * np.eye(n, 1)
    X = (X + rng.choice([0, 0, 1e6])) * rng.choice([1, 1, 1e-90, 1e90])
    weights = [np.ones(n), np.append(1.0, rng.integers(4, size=n - 1)), 10 ** rng.uniform(-3, 3, n)][rng.integers(3)]
    return X, weights, k


def draw_limits(rng, weights, k):
    """Limits that a random clustering meets, with its least and its greatest size among them."""
    counted = weights[weights > 0]
    sizes = np.bincount(rng.permutation(len(counted)) % k, counted, k)
    return [(sizes.min(), sizes.max()), (None, sizes.max()), (sizes.min(), sizes.sum())][rng.integers(3)]


def write(rule, X, weights, k, path, least=None, most=None):
    """Keep the solver from the rules that it would try first."""
    path.unlink(missing_ok=True)  # an attack may have left something that is no proof
    with contextlib.ExitStack() as patches:
        if not rule.startswith("enumeration"):
            patches.enter_context(mock.patch.object(_proving, "_FEW_POINTS", 0))
            patches.enter_context(mock.patch.object(_proving.ProvingProblem, "_enumerate"))
        if rule != "separation":
            patches.enter_context(ENGINES.without("separation"))
        if rule == "semidefinite":
            patches.enter_context(ENGINES.without("column generation"))
        return ef.kmeans(X, k, sample_weight=weights, min_size=least, max_size=most, proof=path, n_jobs=1, work_limit=1)


def forged(arrays, rng):
    """One to three arrays changed, mostly in ways that keep the file well formed."""
    arrays = dict(arrays)
    names = [name for name in arrays if name not in ("version", "settings", "digest", "k")]
    for name in rng.choice(names, rng.choice([1, 1, 2, 3]), replace=False):
        arrays[name] = _changed(arrays[name], rng)
    return arrays


def _changed(array, rng):
    kind, some = rng.integers(10), rng.random(array.shape) < rng.choice([0.05, 0.3, 1])
    with np.errstate(all="ignore"):
        if kind == 0:
            return [
                array.ravel()[: array.size // 2],
                array[None],
                array.astype(complex),
                array.astype(np.float16),
                array.astype(np.uint64),
                array.astype(">i8"),
                array.astype(object),
            ][rng.integers(7)]
        if kind == 1:
            return rng.permutation(array) if array.ndim else array
        if array.dtype.kind != "f":
            other = [array.astype(int) + rng.integers(-2, 3, array.shape), 0, -1, 1 << 40][rng.integers(4)]
            return np.where(some, other, array.astype(int))
        if kind == 2:
            return np.where(some, rng.choice([0, -1, np.nan, np.inf, 1e30, 1e-320]), array.astype(float))
        return np.where(some, array * (1 + rng.choice([-1, 1]) * 10 ** rng.uniform(-9, 0.5)), array)


def damaged(contents, rng):
    """Some bytes overwritten, cut out or cut off."""
    start, size = int(rng.integers(len(contents))), int(rng.choice([1, 1, 4, 40]))
    return (
        contents[:start]
        + [
            rng.bytes(size) + contents[start + size :],
            b"\xff" * size + contents[start + size :],
            contents[start + size :],
            b"",
        ][rng.integers(4)]
    )


def attack(X, weights, best, path, rng, count):
    """Tally what `verify` makes of so many forgeries of a proof, which is overwritten."""
    contents, tally = path.read_bytes(), Counter()
    arrays = dict(np.load(io.BytesIO(contents)))
    original = ef.verify(X, path, sample_weight=weights)
    limits = original.min_size, original.max_size
    for kind in itertools.islice(itertools.cycle(["forged"] * 3 + ["damaged", "other data"]), count):
        shrink = 2.0 ** -int(rng.integers(1, 3)) if kind == "other data" else 1.0
        with path.open("wb") as file:
            if kind == "damaged":
                file.write(damaged(contents, rng))
            else:
                np.savez(file, **forged(arrays, rng) if kind == "forged" or rng.random() < 0.5 else arrays)
        try:
            checked = ef.verify(X * shrink, path, sample_weight=weights)
        except ValueError:
            tally["refused"] += 1
        else:
            stated = checked.min_size, checked.max_size  # the claim is about the limits that the file now states
            true = best if stated == limits else optimum(X, weights, checked.k, *stated)
            tally["true" if checked.lower_bound <= true * Fraction(shrink) ** 2 <= checked.loss else "FALSE"] += 1
    return tally


def fuzz_round(rng, rule, path, count):
    """Write and check one proof, and then attack it."""
    X, weights, k = draw(rng, rule)
    limits = draw_limits(rng, weights, k) if rule in LIMITED_RULES else ()
    best, fit = optimum(X, weights, k, *limits), write(rule, X, weights, k, path, *limits)
    checked = ef.verify(X, path, sample_weight=weights)
    sound = checked.lower_bound <= best <= checked.loss and abs(checked.gap - fit.gap) <= 1e-8
    return Counter([checked.method if sound else "FALSE"]) + attack(X, weights, best, path, rng, count)
