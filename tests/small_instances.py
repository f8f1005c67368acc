"""Random and degenerate small samples, and the comparison of every exact engine with the oracle on them."""

import numpy as np
from labelings import losses_of, optimal_losses, optimal_losses_by_subsets

from exactfit._core.stop import StopFlag
from exactfit.clustering.exact._choice import Engine
from exactfit.clustering.exact.stack import Fits, solve_stack

ROWS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "heavy tails": lambda rng, shape: rng.standard_cauchy(shape) ** 3,
    "lattice": lambda rng, shape: rng.integers(3, size=shape) * 1.0,
    "near ties": lambda rng, shape: rng.integers(2, size=shape) + 1e-7 * rng.normal(size=shape),
    "far clusters": lambda rng, shape: 1e9 * rng.integers(3, size=(*shape[:2], 1)) + rng.normal(size=shape),
    "offset": lambda rng, shape: 1e12 + rng.normal(size=shape),
    "unscaled columns": lambda rng, shape: rng.normal(size=shape) * 10.0 ** rng.integers(-4, 5, shape[2]),
    "any scale": lambda rng, shape: rng.normal(size=shape) * 10.0 ** rng.integers(-100, 101, (shape[0], 1, 1)),
    "collinear": lambda rng, shape: rng.integers(12, size=(*shape[:2], 1)) * rng.normal(size=(shape[0], 1, shape[2])),
    "one-hot": lambda rng, shape: np.eye(shape[2])[rng.integers(shape[2], size=shape[:2])],
    "circle": lambda rng, shape: np.cos(
        rng.integers(12, size=(*shape[:2], 1)) * np.pi / 6 + np.arange(shape[2]) * np.pi / 2
    ),
}
WEIGHTS = {
    "equal": lambda rng, shape: None,
    "whole": lambda rng, shape: rng.integers(4, size=shape) + (np.arange(shape[1]) == shape[1] // 2) * 1.0,
    "smooth": lambda rng, shape: rng.uniform(0.1, 1, shape),
    "wild": lambda rng, shape: 10.0 ** rng.uniform(-8, 8, shape),
}


def solve(samples, k, weights=None, *, engine=Engine.AUTO, gram=False, tol=1e-6, effort=10.0):
    """One engine alone, with no general solver behind it."""
    count, s, m = samples.shape
    fits = Fits.empty(count, s, k, m)
    solve_stack(
        np.ascontiguousarray(samples, float),
        weights,
        fits,
        rounding=gram * 2 * np.finfo(float).eps,
        tol=tol,
        effort=effort,
        stop=StopFlag(),
        engine=engine,
    )
    return fits


def rounding_cost(samples):
    """The most that rounding the means to floats can add to each sample's loss."""
    return ((np.finfo(float).eps * np.abs(samples).max(axis=1)) ** 2).sum(axis=1)


def faults(fits, samples, weights, optimum):
    """How many samples have each kind of fault. The rounding of the oracle and of the centres is allowed for."""
    rounding, about_means = rounding_cost(samples), losses_of(samples, fits.labels, weights)
    return {
        "bound too high": int((~(fits.lower_bound <= optimum * (1 + 1e-14))).sum()),
        "not the optimum": int((~(fits.loss <= optimum * (1 + 2e-9) + rounding)).sum()),
        "wrong loss": int((~(np.abs(fits.loss - about_means) <= 1e-11 * about_means + rounding)).sum()),
        "unproven": int(((fits.outcome != 0) | ~(fits.lower_bound >= optimum * (1 - 1e-8))).sum()),
    }


def engines_for(s, m, k):
    return (
        [Engine.AUTO, Engine.SEARCH, Engine.TABLE, Engine.TIGHT]
        + [Engine.FRONTIER] * (1 < k < s)
        + [Engine.SPLIT] * (k == 2 and s >= 5)
        + [Engine.LINE] * (m == 1)
    )


def draw(rng, count, s):
    """Samples and weights of one random kind, and its description."""
    m = int(rng.choice([1, 2, 3, 5, 12, 35]))
    rows, weighting = str(rng.choice(list(ROWS))), str(rng.choice(list(WEIGHTS)))
    kind = f"{rows} rows, {weighting} weights, {m=}"
    return ROWS[rows](rng, (count, s, m)), WEIGHTS[weighting](rng, (count, s)), kind


def soak_round(rng, count, *, larger=False):
    """Draw one kind of instance, and yield each engine's name, a description and the faults.

    The `larger` ones are past literal enumeration, and often need better prices than the first.
    """
    s = int(rng.integers(11, 15) if larger else rng.integers(2, 12))
    k = int(rng.integers(2, 9) if larger else rng.integers(1, {11: 4, 10: 5, 9: 5, 8: 6}.get(s, s + 2)))
    samples, weights, kind = draw(rng, count, s)
    optimum = (optimal_losses_by_subsets if larger else optimal_losses)(samples, k, weights)
    for engine in engines_for(*samples.shape[1:], k):
        fits = solve(samples, k, weights, engine=engine)
        yield engine.name, f"{kind} {s=} {k=}", faults(fits, samples, weights, optimum)


def cross_round(rng, count):
    """The same for samples that no oracle can solve, on which the two scans must not contradict each other."""
    s, k = int(rng.integers(20, 70)), int(rng.integers(2, 10))
    samples, weights, kind = draw(rng, count, s)
    tight, table = (solve(samples, k, weights, engine=engine, effort=0.02) for engine in (Engine.TIGHT, Engine.TABLE))
    best = np.minimum(*(losses_of(samples, fits.labels, weights) for fits in (tight, table)))
    for name, fits in ("TIGHT", tight), ("TABLE", table):
        found = faults(fits, samples, weights, best * (1 + 1e-11))
        yield name, f"{kind} {s=} {k=}", {fault: found[fault] for fault in ("bound too high", "wrong loss")}
