"""One random round of the soak for each general engine. Each yields a name, a description, a bound and the optimum.

The bounds are read before any ledger could clip them.
"""

import limited_instances
import numpy as np
from curve_oracles import awkward_instance, best_loss
from labelings import optimal_loss, optimal_loss_on_line
from searches import search_of
from small_instances import draw

import exactfit as ef
from exactfit._core.run import Run
from exactfit.clustering.bounds import branching, neighbours, separation, spectral
from exactfit.clustering.bounds.prices import Prices
from exactfit.clustering.sizes.enumeration import LimitedEnumeration
from exactfit.clustering.sizes.prices import LimitedPrices
from exactfit.curves._problem import problem_of
from exactfit.curves.bounds import blocks as curve_blocks
from exactfit.curves.bounds import covering, pins
from exactfit.curves.bounds import spectral as curve_spectral
from exactfit.curves.bounds.prices import CurvePrices
from exactfit.curves.exact import tree

KMEANS = {
    "prices": Prices,
    "branching": branching.BranchAndCut,
    "spectral": spectral.Spectral,
    "separation": separation.Separation,
    "neighbours": neighbours.Neighbours,
}
LIMITED = {
    "prices within limits": LimitedPrices,
    "enumeration within limits": LimitedEnumeration,
    "branching within limits": branching.BranchAndCut,
}
CURVES = {
    "curve search": lambda search, run: tree.solve(search, run, 0.05),
    "curve spectral": curve_spectral.tighten,
    "curve pins": pins.tighten,
    "curve prices": lambda search, run: CurvePrices(search).step(run, 0.1),
    "curve blocks": lambda search, run: curve_blocks.CurveBlocks(search).step(run, 0.01),
    "curve covering": lambda search, run: covering.Covering(search).step(run, 0.01),
}


def small_instance(rng):
    samples, weights, kind = draw(rng, 1, int(rng.integers(5, 9)))
    return samples[0], None if weights is None else weights[0], int(rng.integers(2, 5)), kind


def kmeans_engines(rng):
    X, weights, k, kind = small_instance(rng)
    if len(np.unique(X if weights is None else X[weights > 0], axis=0)) > k:
        optimum, labels = optimal_loss(X, k, weights), rng.integers(k, size=len(X)) if rng.random() < 0.5 else None
        for name, engine in KMEANS.items():
            search = search_of(X, k, weights, labels=labels)
            search.floor = 1e-28
            with Run(n_jobs=1) as run:
                engine(search).step(run, 0.02)
            yield name, kind, search.proven(), optimum


def limited_engines(rng):
    """Each engine starts from random labels within the limits. A call that breaks them counts as an infinite bound."""
    X, weights, k, least, most, kind = limited_instances.draw(rng)
    optimum = limited_instances.limited_optimum(X, k, least, most, weights)
    try:
        fit = ef.kmeans(X, k, sample_weight=weights, min_size=least, max_size=most)
    except ValueError as error:
        yield "refusals of limits", kind, np.inf if "can meet" in str(error) else 0.0, optimum
        return
    is_met = limited_instances.meets(fit.labels, k, least, most, weights)
    yield "within limits", kind, fit.lower_bound if is_met else np.inf, optimum * (1 + 1e-14)
    if (len(X) if weights is None else np.count_nonzero(weights)) > k:
        labels = rng.choice(limited_instances.allowed_labelings(len(X), k, least, most, weights))
        for name, engine in LIMITED.items():
            search = limited_instances.limited_search(X, k, least, most, weights, labels=labels)
            search.floor = 1e-28
            with Run(n_jobs=1) as run:
                if engine.suits(search):
                    engine(search).step(run, 0.02)
            yield name, kind, search.proven(), optimum * (1 + 1e-14)


def far_rows(rng):
    """More rows than the exact engines take, on a line whose optimum is known, in two columns."""
    values, weights = rng.standard_t(3, 140), 10.0 ** rng.uniform(-rng.choice([0, 1, 8]), 0, 140)
    far, k = int(rng.integers(1, 3)), int(rng.integers(3, 6))
    values[:far] = rng.choice([-1, 1], far) * 10.0 ** rng.uniform(2, 40, far)
    fit = ef.kmeans(np.c_[values, values], k, sample_weight=weights, tol=1e-3)
    optimum = 2 * optimal_loss_on_line(values, k, weights)
    yield "far rows", f"{values[:far]}, {k=}", max(fit.lower_bound, fit.loss * (1 - fit.gap)), optimum * (1 + 1e-12)


def gram_input(rng):
    X, weights, k, kind = small_instance(rng)
    X = X / np.abs(X).max(initial=1e-300) + rng.choice([0, 10, 1000])
    gram = (X.astype(np.longdouble) @ X.T).astype(dtype := rng.choice(["f4", "f8"]))
    optimum, kind = optimal_loss(X, k, weights), f"{kind} {dtype}"
    try:
        yield "gram", kind, ef.kmeans(gram, k, sample_weight=weights, kernel="precomputed").lower_bound, optimum
        yield (
            "gram batch",
            kind,
            ef.kmeans_batch([gram], k, sample_weight=[weights], kernel="precomputed").lower_bound[0],
            optimum,
        )
    except ValueError as error:
        if "rounding has left too little" not in str(error):
            raise


def curve_engines(rng):
    """Up to 4 rows, cvxpy gives the optimum. Beyond that any curve's loss must be above each bound."""
    X, weights, length, options = awkward_instance(rng, 9)
    optimum = ef.fit_curve(X, length, sample_weight=weights, **options).loss * (1 + 1e-9)
    if len(X) <= 4 and weights is None and length > 1e-3:
        optimum = min(optimum, best_loss(X, length, **options) * (1 + 1e-5) + 1e-7)
    for name, tighten in CURVES.items():
        with Run(n_jobs=1) as run:
            problem = problem_of(X, weights, run, **options)
            search = problem.search(length, 1e-6, rng)
            search.offer(search.shape.through(search.points[:2]))
            if not search.done and search.shape.length > search.shape.chord + 1e-13:
                tighten(search, run)
        yield name, f"{X.shape} {length=} {list(options)}", problem.span.lower_bound(search.bounds[1].value), optimum


ROUNDS = [kmeans_engines, limited_engines, far_rows, gram_input, curve_engines]
