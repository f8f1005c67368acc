"""The proven reach and volume of maps whose true ones are known: never on the wrong side, and within 1% of them."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from exactfit._core.run import Run
from exactfit._solve.budget import Budget
from exactfit.manifolds import Polynomial, Spline
from exactfit.manifolds.bounds import reach

TURN = 2 * np.pi


def spline_of(topology, knots, function):
    """The spline that is nearest to a function of the unit square."""
    template = Spline(topology, (1.0,) * len(knots), knots)
    places = template.grid(3).reshape(-1, len(knots))
    basis = replace(template, coefficients=np.eye(template.size)).at(places)
    return replace(template, coefficients=np.linalg.lstsq(basis, np.column_stack(function(*places.T)))[0])


def derivatives(shape, places, step=1e-6):
    places = places.clip(step, 1 - step)
    return np.stack([(shape.at(places + h) - shape.at(places - h)) / (2 * step) for h in step * np.eye(shape.dim)], 1)


def integrated_volume(shape):
    """By Gauss's rule on each polynomial piece."""
    nodes, weights = np.polynomial.legendre.leggauss(6)
    axes = [((np.arange(knots)[:, None] + (nodes + 1) / 2) / knots).ravel() for knots in shape.knots]
    shares = math.prod(np.meshgrid(*(np.tile(weights, knots) / 2 / knots for knots in shape.knots), indexing="ij"))
    frames = derivatives(shape, np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, shape.dim))
    return float(shares.ravel() @ np.sqrt(np.linalg.det(frames @ frames.mT)))


def polar(radius, angle):
    return radius * np.cos(angle), radius * np.sin(angle)


SPLINES = {  # each with its reach
    "the tip of an ellipse": (spline_of("circle", (200,), lambda u: (2 * np.cos(TURN * u), np.sin(TURN * u))), 0.5),
    "the turns of a helix": (
        spline_of("sheet", (60,), lambda u: (*polar(1, 2 * TURN * u), 0.8 * u)),
        0.2 / math.hypot(1, 0.4 / TURN),
    ),
    "the ends of an arc": (spline_of("sheet", (60,), lambda u: polar(1, (TURN - 0.6) * u)), math.sin(0.3)),
    "the inner edge of a flat sector": (spline_of("sheet", (30, 1), lambda u, v: polar(0.5 + v, 2 * u)), 0.5),
    "the same edge, along the other axis": (spline_of("sheet", (1, 30), lambda u, v: polar(1.5 - u, 2 * v)), 0.5),
    "an elliptic cylinder": (
        spline_of("cylinder", (160, 8), lambda u, v: (2 * np.cos(TURN * u), np.sin(TURN * u), v / 2)),
        0.5,
    ),
    "a slanted parabolic trough": (spline_of("sheet", (2, 2), lambda u, v: (u - v, u + v, (u - v) ** 2 / 2)), 1.0),
}


@pytest.mark.parametrize("name", SPLINES)
def test_a_splines_reach_is_below_its_own_and_can_be_brought_within_one_per_cent(name, monkeypatch):
    shape, truth = SPLINES[name]
    with Run() as run:
        assert (
            0.9 * truth < shape.reach(Budget(math.inf), run) <= 1.001 * truth
        )  # the spline only approximates the function
        monkeypatch.setattr(reach, "_ACCURACY", 0.003)
        assert 0.991 * truth < shape.reach(Budget(math.inf), run) <= 1.001 * truth


def test_coarse_cells_still_bound_the_curvature(monkeypatch, rng):
    """With no splitting, the bound rests wholly on how far the derivatives can drift within a cell."""
    places, step = np.linspace(0, 1, 4001)[1:-1, None], 1e-4
    monkeypatch.setattr(reach, "_MOST_LEVELS", 0)
    proven = []
    for _ in range(30):
        heights = rng.normal(0, 0.05, (9, 1))
        shape = Spline("sheet", (1.0,), (6,), np.c_[np.arange(9) + rng.normal(0, 0.05, 9), heights])
        (dx, dy), (ddx, ddy) = (
            derivatives(shape, places)[:, 0].T,
            ((shape.at(places + step) - 2 * shape.at(places) + shape.at(places - step)) / step**2).T,
        )
        with Run() as run:
            proven.append(
                shape.reach(Budget(math.inf), run) * (np.abs(dx * ddy - dy * ddx) / np.hypot(dx, dy) ** 3).max()
            )
    assert 0.3 < np.median(proven) < max(proven) <= 1


def test_a_map_that_crosses_itself_has_no_reach():
    eight = spline_of("circle", (40,), lambda u: (np.sin(TURN * u + 0.1), np.sin(2 * TURN * u + 0.2)))
    with Run() as run:
        assert eight.reach(Budget(math.inf), run) < 1e-4


@pytest.mark.parametrize("name", SPLINES)
def test_a_splines_volume_is_above_its_own_by_less_than_one_per_cent(name):
    shape = SPLINES[name][0]
    assert 1 <= math.exp(shape.log_volume()) / integrated_volume(shape) < 1.005


def test_the_volume_of_a_rough_surface_covers_what_the_middles_of_cells_miss():
    bowl = spline_of("sheet", (1, 1), lambda u, v: (u, v, 6 * (u - 0.5) ** 2 + 6 * (v - 0.5) ** 2))
    fine = spline_of("sheet", (12, 12), lambda u, v: bowl.at(np.c_[u, v]).T)
    assert 1 <= math.exp(bowl.log_volume()) / integrated_volume(fine) < 1.02


@pytest.mark.parametrize("dim", [1, 2, 5])
def test_a_round_polynomial_sphere_has_exactly_its_measures(dim):
    shape = Polynomial(dim, 1, 0, None, np.vstack([np.ones(dim + 1), 3 * np.eye(dim + 1)]))
    area = 2 * math.pi ** ((dim + 1) / 2) / math.gamma((dim + 1) / 2) * 3**dim
    with Run() as run:
        assert 2.999 < shape.reach(Budget(math.inf), run) <= 3
    assert 1 <= math.exp(shape.log_volume()) / area < (1.02 if dim == 2 else 1.001)  # a surface's is proven on cells


def test_an_ellipsoid_proven_on_cells_has_the_reach_of_its_tip(monkeypatch):
    coefficients = np.zeros((20, 3))
    coefficients[1:4] = np.diag([1.5, 1, 1])
    monkeypatch.setattr(reach, "_ACCURACY", 0.005)
    with Run() as run:
        assert 0.991 < Polynomial(2, 3, 3, None, coefficients).reach(Budget(math.inf), run) * 1.5 <= 1


def test_a_parabolic_sheet_has_the_reach_of_its_vertex_and_at_least_its_volume():
    coefficients = np.zeros((10, 4))
    coefficients[1:4, :3], coefficients[4, 3] = np.eye(3), 0.25  # the height is a quarter of the first square
    shape = Polynomial(3, 2, 3, np.array([0.6, 2, 1]), coefficients)
    length = 2 * (0.3 * math.hypot(1, 0.3) + math.asinh(0.3))
    with Run() as run:
        assert 1.999 < shape.reach(Budget(math.inf), run) <= 2
    assert 1 <= math.exp(shape.log_volume()) / (8 * length) < 1.005


def test_a_cover_holds_the_whole_map_and_never_overstates_a_distance(rng):
    egg = np.zeros((20, 3))
    egg[1:4], egg[10:] = np.eye(3), rng.normal(0, 0.1, (10, 3))
    bowl = Polynomial(2, 2, 2, np.array([1.0, 2]), rng.normal(size=(6, 3)))
    for shape in (
        SPLINES["an elliptic cylinder"][0],
        SPLINES["the turns of a helix"][0],
        Polynomial(2, 3, 3, None, egg),
        bowl,
    ):
        cover = shape.cover()
        places, steps = rng.uniform(0.01, 0.99, (4000, shape.dim)), rng.uniform(-0.01, 0.01, (4000, shape.dim))
        points, probes = cover.at(places), rng.normal(size=(50, 3))
        moves = np.linalg.norm(cover.at(places + steps) - points, axis=1)
        assert (moves <= np.linalg.norm(cover.speeds * steps, axis=1)).all()
        assert np.linalg.norm(points - cover.center, axis=1).max() <= cover.outer_radius
        assert (cover.distances(probes) <= cdist(probes, points).min(axis=1)).all()
        assert not cover.distances(points).any()


def solid_of(knots, lengths, function):
    return replace(spline_of("sheet", knots, function), lengths=lengths)


@pytest.mark.parametrize("extra", [1, 2])
def test_a_rolled_box_has_three_eighths_of_its_radius_as_a_proven_reach_and_nearly_its_volume(extra):
    """The proof gives away a fixed factor, so that a test at 3/8 of the radius sees any inflation."""
    lengths = (1.0, *[0.05] * (extra + 1))

    def rolled(u, *others):
        return (*polar(1, u), *(0.05 * each for each in others))

    box = solid_of((8, *[1] * (extra + 1)), lengths, rolled)
    with Run() as run:
        assert 0.85 * 3 / 8 < box.reach(Budget(math.inf), run) <= 3 / 8
    assert 1 <= math.exp(box.log_volume()) / math.prod(lengths) < 1.009


def test_a_box_rolled_until_its_ends_nearly_meet_has_at_most_half_that_gap_as_a_reach():
    turn = TURN - 0.5
    box = solid_of((40, 1, 1), (turn, 0.01, 0.01), lambda u, v, w: (*polar(1, turn * u), v / 100, w / 100))
    with Run() as run:
        assert 0.9 * math.sin(0.25) < box.reach(Budget(math.inf), run) <= math.sin(0.25)


def test_a_rough_solids_measures_are_on_the_right_side_of_dense_samples(rng):
    proven = 0
    for _ in range(8):
        box = solid_of((2, 2, 2), (1.0, 1.0, 1.0), lambda u, v, w: (u, v, w, 0 * u))
        box = replace(box, coefficients=box.coefficients + rng.normal(0, 0.02, box.coefficients.shape))
        places = rng.random((1500, 3))
        points, frames = box.at(places), np.linalg.qr(derivatives(box, places[:60]).mT)[0]
        chords = points[60:] - points[:60, None]
        heights = np.linalg.norm(chords - chords @ frames @ frames.mT, axis=2)
        with Run() as run:
            found = box.reach(Budget(math.inf), run)
        assert found <= ((chords**2).sum(axis=2) / (2 * heights)).min()
        assert 1 <= math.exp(box.log_volume()) / integrated_volume(box) < 1.3
        proven += found > 0
    assert proven == 8
