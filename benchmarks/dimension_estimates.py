"""How near `estimate_dimension` comes on random manifolds of known dimension. Prints Markdown tables.

python benchmarks/dimension_estimates.py [cases]    the errors, on other draws than the weights were fitted to
python benchmarks/dimension_estimates.py --test     how often `dimension_test` holds the dimension of such draws
python benchmarks/dimension_estimates.py --fit      the weights of `inference/estimation/_choice.py`; takes minutes
"""

import sys
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

import exactfit as ef
from exactfit._core.run import Run
from exactfit.inference._budget import Budget
from exactfit.inference.estimation import _choice, _reading, _sample

FITTED = 4000  # draws from seed 0 up, and a tenth as many each of scarce, thick and curved cases
TESTED = 100  # draws for `dimension_test`, which takes seconds for each
RIDGE = 0.05  # keeps the weights of rare signs finite
RANGES = ["1 to 3", "4 to 12", "above 12"]  # of dimensions, in the tables
DIMENSIONS = [1, 1, 2, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 11, 13, 15, 19, 23, 30, 45, 70]


def directions(n, m, rng):
    points = rng.standard_normal((n, m))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


# Each of these draws n rows from a manifold of `dim` dimensions.


def box(n, dim, rng):
    return rng.random((n, dim))


def gaussian(n, dim, rng):
    return rng.standard_normal((n, dim))


def ball(n, dim, rng):
    return directions(n, dim, rng) * rng.random((n, 1)) ** (1 / dim)


def skewed(n, dim, rng):
    return rng.beta(*np.exp(rng.uniform(-0.5, 2, 2)), (n, dim))


def heavy_tailed(n, dim, rng):
    if rng.random() < 0.5:
        return np.exp(rng.uniform(0.3, 0.8) * gaussian(n, dim, rng))
    return gaussian(n, dim, rng) / np.sqrt(rng.chisquare(rng.uniform(3, 8), (n, 1)))


def clusters(n, dim, rng):
    count = rng.integers(2, 7)
    which = rng.integers(count, size=n)
    widths = rng.uniform(0.4, 1, (count, 1))
    return 4 * directions(count, dim, rng)[which] + widths[which] * gaussian(n, dim, rng)


def sphere(n, dim, rng):
    """Round, or of another norm, and perhaps crowded towards one pole."""
    points = gaussian(n, dim + 1, rng) + rng.choice([0, 0, 1.5]) * directions(1, dim + 1, rng)
    return points / np.linalg.norm(points, rng.choice([1, 2, 2, 2, 5]), axis=1, keepdims=True)


def product_of_spheres(n, dim, rng):
    factors = np.array_split(np.arange(dim), -(-dim // rng.choice([1, 1, 2, 3])))
    return np.hstack([directions(n, len(factor) + 1, rng) for factor in factors])


def rolled(n, dim, rng):
    """A box with one side wound into a spiral or a helix."""
    turns = rng.uniform(1, 1 + 7 / dim**2)
    along = rng.random(n)
    circle = np.c_[np.cos(2 * np.pi * turns * along), np.sin(2 * np.pi * turns * along)]
    wound = circle * (0.3 + along[:, None]) if rng.random() < 0.5 else np.c_[circle, rng.uniform(1.5, 4) * along]
    return np.c_[wound, 2 * box(n, dim - 1, rng)]


def ruled(n, dim, rng):
    """A box that spins about a circle as it goes round it."""
    angle = rng.uniform(0, 2 * np.pi, (n, 1))
    across = np.c_[rng.uniform(-0.6, 0.6, (n, dim - 1)), np.zeros(n)]
    spin = np.exp(1j * rng.integers(1, 5) * angle) * (across[:, :1] if dim > 1 else 0.4)
    return np.c_[(1 + spin.real) * np.cos(angle), (1 + spin.real) * np.sin(angle), spin.imag, 2 * across[:, 1:-1]]


# Each of these bends standardised rows, smoothly and without changing their dimension.


def unbent(points, rng):
    return points


def waves(points, rng):
    m = points.shape[1]
    phases = points @ directions(rng.integers(1, 3 * m + 6), m, rng).T * rng.uniform(0.5, 2)
    return np.c_[points, rng.uniform(0.2, 0.9) * np.sin(phases + rng.uniform(0, 7, phases.shape[1]))]


def network(points, rng):
    for _ in range(rng.integers(1, 3)):
        m = points.shape[1]
        units = int(rng.uniform(1.5, 2.5) * m) + 4
        points = np.tanh(points @ directions(units, m, rng).T * rng.uniform(0.6, 1.5) + rng.normal(0, 0.5, units))
        points /= points.std()
    return points


def products(points, rng):
    m = points.shape[1]
    left, right = rng.integers(m, size=(2, rng.integers(1, 2 * m + 1)))
    return np.c_[points, rng.uniform(0.2, 1) * points[:, left] * np.tanh(points[:, right])]


def arcs(points, rng):
    """Each coordinate goes along a curve of its own."""
    angles = rng.uniform(0.7, 1.6) * points
    return np.c_[np.cos(angles), np.sin(angles), rng.uniform(0.1, 0.5) * points]


def bumps(points, rng):
    """The responses of many local sensors, as in the pixels of a moving object."""
    squares = cdist(points, points[: rng.integers(3, 6) * points.shape[1] + 30], "sqeuclidean")
    return np.exp(-squares / (rng.uniform(0.3, 1) * np.median(squares)))


def steep(points, rng):
    """One more column, which varies far more than the others."""
    m = points.shape[1]
    height = (
        np.exp(np.tanh(points @ directions(1, m, rng).T))
        if rng.random() < 0.5
        else np.hypot(points[:, :1], points[:, -1:] + 2)
    )
    return np.c_[points, np.sqrt(m) * rng.uniform(1, 5) * height]


SHAPES = [box, box, gaussian, ball, skewed, heavy_tailed, clusters, sphere, sphere, product_of_spheres, rolled, ruled]
BENDS = [unbent, unbent, unbent, waves, waves, network, products, arcs, bumps, steep]
NOISES = ["none", "none", "none", "floor", "floor", "floor", "uneven", "few columns", "thick"]


class Case(NamedTuple):
    X: np.ndarray
    dim: int
    kinds: dict[str, str]


def draw(seed):
    rng = np.random.default_rng([seed, 5])
    dim = int(rng.choice(DIMENSIONS))
    n = int(np.exp(rng.uniform(np.log(150 + 20 * dim), np.log(12_000))))
    shape = rng.choice(SHAPES)
    bend = rng.choice(BENDS if dim <= 30 else BENDS[:4])
    noise = rng.choice(NOISES[: len(NOISES) - (dim > 3) - (dim > 6)])
    X = shape(n, dim, rng)
    X = (X - X.mean(axis=0)) / np.sqrt(X.var(axis=0).mean())
    if stretched := rng.random() < 0.3:
        X *= rng.uniform(0.25, 0.7) ** rng.random(X.shape[1])
    X = noisy(bend(X, rng), noise, rng)
    if rng.random() < 0.15:
        strays = int(rng.uniform(0.002, 0.04) * n)
        X[n - strays :] = X.mean(axis=0) + rng.uniform(1, 4) * X.std() * gaussian(strays, X.shape[1], rng)
    kinds = {"shape": shape.__name__, "bend": bend.__name__, "noise": str(noise), "stretched": str(stretched)}
    return Case(X, dim, kinds)


def draw_scarce(seed):
    """Far too few rows for the dimension, which is up to 400."""
    rng = np.random.default_rng([seed, 6])
    dim = int(np.exp(rng.uniform(0, np.log(400))))
    n = int(np.exp(rng.uniform(np.log(20), np.log(150 + 4 * dim))))
    shape = rng.choice([box, gaussian, ball, skewed])
    bend = rng.choice([unbent, waves]) if dim <= 100 else unbent
    X = shape(n, dim, rng)
    X = bend((X - X.mean(axis=0)) / X.std(axis=0), rng)
    return Case(X, dim, {"shape": shape.__name__, "bend": bend.__name__, "noise": "none", "stretched": "False"})


def draw_thick(seed):
    """A plain shape of few dimensions, in noise that is far wider than the distance between neighbours."""
    rng = np.random.default_rng([seed, 7])
    dim = int(rng.integers(1, 5))
    n = int(np.exp(rng.uniform(np.log(500), np.log(12_000))))
    shape = rng.choice([box, gaussian, ball, sphere, product_of_spheres])
    X = shape(n, dim, rng)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    spare = rng.choice([0, 1, 2, 4, 10, 30])
    deviation = rng.uniform(0.05, 0.4 if spare > 2 else 0.2)
    X = ef.datasets.embed(X, X.shape[1] + spare, noise=deviation, rng=rng)
    return Case(X, dim, {"shape": shape.__name__, "bend": "unbent", "noise": "thick", "stretched": "False"})


def draw_curved(seed):
    """Manifolds that are no graph over any flat: frames, matrices of rank one, and waves of varying height."""
    rng = np.random.default_rng([seed, 8])
    n = int(np.exp(rng.uniform(np.log(600), np.log(8000))))
    shape = rng.choice(["frames", "rank one", "modulated", "modulated"])
    rows, columns = int(rng.integers(3, 8)), int(rng.integers(2, 4))
    if shape == "frames":
        frames, triangles = np.linalg.qr(rng.standard_normal((n, rows, columns)))
        X = (frames * np.sign(triangles.diagonal(axis1=1, axis2=2))[:, None]).reshape(n, -1)
        dim = rows * columns - columns * (columns + 1) // 2
    elif shape == "rank one":
        X = (gaussian(n, rows, rng)[:, :, None] * directions(n, columns + 1, rng)[:, None]).reshape(n, -1)
        dim = rows + columns
    else:
        dim = int(rng.integers(3, 15))
        points = box(n, dim, rng)
        count = dim + int(rng.integers(dim // 2 + 1))
        phases = rng.uniform(3, 7) * points[:, np.arange(count) % dim]
        heights = rng.uniform(0, 0.6) + points[:, rng.integers(dim, size=count)]
        X = np.c_[heights * np.cos(phases), heights * np.sin(phases)]
    noise = rng.choice(["none", "none", "floor"])
    return Case(noisy(X, noise, rng), dim, {"shape": shape, "bend": "unbent", "noise": noise, "stretched": "False"})


def noisy(X, kind, rng):
    """The noise moves two rows apart by up to 1.3 times the distance to the tenth neighbour, unless it is thick."""
    if kind == "none":
        return X
    n, m = X.shape
    columns = (
        m + rng.integers(3) if kind in ("few columns", "thick") else int(rng.uniform(1.5, 3) * m) + rng.integers(4, 20)
    )
    spacing = np.median(np.sort(cdist(X[:50], X), axis=1)[:, 10])
    deviation = rng.uniform(0.05, 1.3 if kind == "floor" else 0.7) * spacing / np.sqrt(2 * columns)
    if kind == "thick":
        deviation = rng.uniform(0.01, 0.08) * X.std()
    if kind == "uneven":
        deviation *= rng.uniform(0.5, 1.5, columns)
    return X @ np.linalg.qr(gaussian(columns, m, rng))[0].T + deviation * gaussian(n, columns, rng)


def likelihood_terms(case):
    budget = Budget(np.inf)
    with Run(n_jobs=1) as run:
        sample = _sample.sample_of(case.X, budget, np.random.default_rng(0), run)
        return _choice.terms(_reading.read(sample.points, sample.columns, budget, run).signs)


def is_hopeless(case):
    """So curved, in so many dimensions, that the rows show no sign of it. Fitting to these teaches guessing low."""
    return case.dim > 15 and bool({"product_of_spheres", "arcs", "bumps"} & set(case.kinds.values()))


def fitted_weights(cases):
    """Those of greatest likelihood, over the cases whose dimension is among the candidates."""
    cases = (case for case in cases if not is_hopeless(case))
    tables = [(table, case.dim) for case in cases if case.dim <= len(table := likelihood_terms(case))]
    terms = np.vstack([table for table, _ in tables])
    lengths = [len(table) for table, _ in tables]
    starts = np.cumsum(lengths) - lengths
    true_terms = sum(table[dim - 1] for table, dim in tables)

    def loss_and_gradient(weights):
        scores = terms @ weights
        totals = np.logaddexp.reduceat(scores, starts)
        support = np.exp(scores - np.repeat(totals, lengths))
        loss = totals.sum() - true_terms @ weights + RIDGE / 2 * weights @ weights
        return loss, support @ terms - true_terms + RIDGE * weights

    return minimize(loss_and_gradient, np.zeros(terms.shape[1]), jac=True, method="BFGS").x


def print_weights():
    draws = [(draw, seed) for seed in range(FITTED)]
    draws += [(make, seed) for make in (draw_scarce, draw_thick, draw_curved) for seed in range(FITTED // 10)]
    for names, weight in zip(_choice.WEIGHTS, fitted_weights(make(seed) for make, seed in draws), strict=True):
        print(f"    {names}: {weight:.2f},")


def print_errors(count):
    groups = defaultdict(list)
    for seed in range(FITTED, FITTED + count):
        case = draw(seed)
        result = ef.estimate_dimension(case.X, n_jobs=1)
        kinds = {
            "all": "",
            "dimension": RANGES[np.digitize(case.dim, [4, 13])],
            "rows": "under 1,000" if len(case.X) < 1000 else "over 1,000",
            "support": "under 0.9" if result.support < 0.9 else "over 0.9",
            "hopeless": str(is_hopeless(case)),
            "strata": "several" if len(result.strata) > 1 else "one",
        }
        for kind in (kinds | case.kinds).items():
            groups[kind].append(abs(result.dimension / case.dim - 1))
    print("| cases | count | mean error | exact |")
    print("|---|--:|--:|--:|")
    for kind, errors in sorted(groups.items()):
        print(f"| {' '.join(kind)} | {len(errors)} | {np.mean(errors):.1%} | {np.mean(np.equal(errors, 0)):.0%} |")


def print_intervals():
    groups = defaultdict(list)
    for seed in range(FITTED, FITTED + TESTED):
        X, dim, _ = draw(seed)
        test = ef.dimension_test(X, n_jobs=1)
        outcome = [test.lower <= dim <= test.upper, test.lower == dim == test.upper, test.witness is not None]
        groups[np.digitize(dim, [4, 13])].append(outcome)
    print("| dimension | count | holds it | is exactly it | has an upper end |")
    print("|---|--:|--:|--:|--:|")
    for group, outcomes in sorted(groups.items()):
        print(f"| {RANGES[group]} | {len(outcomes)} | {' | '.join(map(str, np.sum(outcomes, axis=0)))} |")


if __name__ == "__main__":
    if "--fit" in sys.argv:
        print_weights()
    elif "--test" in sys.argv:
        print_intervals()
    else:
        print_errors(int(sys.argv[1]) if len(sys.argv) > 1 else 600)
