"""How often `fit_manifold` names and denoises random shapes: python benchmarks/shape_rates.py [CASES [SEED]]

Each case draws its own size, proportions, density, warp, number of columns, noise and strays.
"""

import sys
import time

import numpy as np

import exactfit as ef

TURN = 2 * np.pi
TEST_ROWS = 500
DENOISED = 0.35  # the share of the noise across the shape that may be left


def circle(turns):
    return np.c_[np.cos(TURN * turns), np.sin(TURN * turns)]


def ring_torus(u, v, tube):
    return np.c_[circle(u) * (1 + tube * circle(v)[:, :1]), tube * circle(v)[:, 1]]


def ball_surface(u, v):
    return np.c_[2 * np.sqrt(v * (1 - v))[:, None] * circle(u), 2 * v - 1]


def mobius(u, v):
    across = 0.8 * (v - 0.5)[:, None] * circle(u / 2)
    return np.c_[circle(u) * (1 + across[:, :1]), across[:, 1]]


def klein(u, v):
    return np.c_[circle(u), 0.7 * circle(v)[:, :1], 0.7 * circle(v)[:, 1:] * circle(u / 2)]


def beside(first, second, w, shift):
    """The rows with w below a half lie on the first shape, and the others on the second, moved along the first axis."""
    return np.where(w[:, None] < 0.5, first, second + shift * np.eye(1, second.shape[1]))


# The dimension, the right name, and the points for three uniform coordinates and a proportion p from 0 to 1.
KINDS = {
    "S-curve": (1, "sheet", lambda u, v, w, p: np.c_[3 * u, (0.3 + 0.3 * p) * np.sin(TURN * u)]),
    "spiral": (1, "sheet", lambda u, v, w, p: (0.5 + 1.3 * u[:, None]) * circle((1 + p) * u)),
    "ellipse": (1, "circle", lambda u, v, w, p: circle(u) * [1 + p, 1]),
    "trefoil knot": (1, "circle", lambda u, v, w, p: 1.5 * ring_torus(2 * u, 3 * u, 0.4 + 0.1 * p)),
    "three arms": (1, "free", lambda u, v, w, p: (1.5 + p) * u[:, None] * circle(np.floor(3 * v) / 3)),
    "ring and arc": (1, "union", lambda u, v, w, p: beside(circle(u), circle(u / 2), w, 3 + p)),
    "saddle": (2, "sheet", lambda u, v, w, p: np.c_[2 * u, 2 * v, (1 + 2 * p) * (u - 0.5) * (v - 0.5)]),
    "bowl": (2, "sheet", lambda u, v, w, p: 1.3 * ball_surface(u, (0.25 + 0.2 * p) * v)),
    "tube": (2, "cylinder", lambda u, v, w, p: np.c_[circle(u), (1 + 2 * p) * v]),
    "Möbius band": (2, "mobius", lambda u, v, w, p: (1.2 + 0.3 * p) * mobius(u, v)),
    "ellipsoid": (2, "sphere", lambda u, v, w, p: ball_surface(u, v) * [1, 1, 0.8 + 0.7 * p]),
    "ring torus": (2, "torus", lambda u, v, w, p: 1.2 * ring_torus(u, v, 0.4 + 0.1 * p)),
    "Klein bottle": (2, "klein", lambda u, v, w, p: (1 + 0.2 * p) * klein(u, v)),
    "two spheres": (2, "union", lambda u, v, w, p: beside(ball_surface(u, v), ball_surface(u, v), w, 2.8 + p)),
    "bent box": (3, "sheet", lambda u, v, w, p: np.c_[circle((0.3 + 0.3 * p) * u), 1.5 * v, 1.5 * w]),
}


def random_case(kind, rng):
    """Noisy rows, their true places, and the noise's deviation. The first `TEST_ROWS` have no strays."""
    dim, _, points_of = KINDS[kind]
    n = TEST_ROWS + int(rng.integers(300, 3000) if dim == 1 else rng.integers(2500, 8000))
    points = points_of(*rng.random((3, 8 * n)), rng.random())

    slope = points @ rng.standard_normal(points.shape[1])
    chances = rng.uniform(1, 6) ** ((slope - slope.min()) / np.ptp(slope))  # the density varies by up to six times
    points = points[rng.choice(len(points), n, replace=False, p=chances / chances.sum())]

    padded = np.pad(points, [(0, 0), (0, rng.integers(0, 6))])
    width = padded.shape[1]
    waves = np.linalg.qr(rng.standard_normal((width, width)))[0]
    warped = padded + 0.15 * np.sin(1.5 * padded @ waves + rng.uniform(0, TURN, width))  # one to one: its slope is 0.23

    clean = ef.datasets.embed(warped, width + rng.choice([0, 10, 40]), rng=rng)
    noise = rng.uniform(0.01, 0.05)
    X = clean + noise * rng.standard_normal(clean.shape)
    strays = slice(TEST_ROWS, TEST_ROWS + rng.choice([0, n // 150]))
    X[strays] += rng.standard_normal(X[strays].shape)
    return X, clean, noise


def trial(kind, rng):
    """The name that was given, the share of the noise left in new rows, whether a reach was proven, and the seconds."""
    dim = KINDS[kind][0]
    X, clean, noise = random_case(kind, rng)
    started = time.perf_counter()
    fit = ef.fit_manifold(X[TEST_ROWS:], dim)
    seconds = time.perf_counter() - started
    error = ((fit.project(X[:TEST_ROWS]) - clean[:TEST_ROWS]) ** 2).sum(axis=1).mean() / noise**2
    return fit.topology, (error - dim) / (X.shape[1] - dim), fit.reach > 0, seconds


def row(label, outcomes):
    right, wrong, denoised, proven, seconds = np.array(outcomes, float).T
    shares = " | ".join(f"{each.mean():.0%}" for each in (right, wrong, denoised, proven))
    return f"| {label} | {shares} | {np.median(seconds):.2f} |"


def main(cases=20, seed=0):
    print("| shape | rightly named | wrongly named | denoised | with a proven reach | median seconds |")
    print("|---|--:|--:|--:|--:|--:|")
    everything = []
    for number, (kind, (_, name, _)) in enumerate(KINDS.items()):
        outcomes = []
        for case in range(cases):
            topology, left, proven, seconds = trial(kind, np.random.default_rng([seed, number, case]))
            outcomes.append((topology == name, topology not in (name, "free"), left <= DENOISED, proven, seconds))
            if topology != name or left > DENOISED:
                print(f"{kind} {case}: {topology}, with {left:.2f} of the noise left", file=sys.stderr)
        print(row(kind, outcomes), flush=True)
        everything += outcomes
    print(row("all", everything))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
