import math
import pickle
import signal
import threading
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest
from scipy import sparse

import exactfit as ef
from exactfit import datasets
from exactfit.inference import Manifold, Sphere

BLOBS = datasets.blobs(4000, 3, ambient_dim=8, noise=0.01)[0]  # two centres leave a loss of 0.214


def ends(result):
    return result.verdict, result.lower, result.upper


@pytest.mark.parametrize(
    ("X", "family", "max_loss", "verdict"),
    [
        (BLOBS, ef.Points(3), 0.01, "near"),
        (BLOBS, ef.Points(2), 0.12, "far"),
        (BLOBS, ef.Covered(lambda r: 2), 0.12, "far"),
        (datasets.spiral(3000, ambient_dim=5, noise=0.01)[0], ef.Curves(8), 0.02, "near"),
        (datasets.spiral(3000, ambient_dim=5, noise=0.01)[0], ef.Curves(1), 0.03, "far"),
        (datasets.sphere(3000, 59), ef.Manifolds(2, 3.5, 0.5), 0.1, "far"),
        (datasets.sphere(3000, 59), ef.IntrinsicManifolds(2, 3.5, 4, 1.5), 0.05, "far"),
    ],
)
def test_verdicts(X, family, max_loss, verdict):
    result = ef.manifold_test(X, family, max_loss=max_loss)
    assert result.verdict == verdict
    assert (result.upper <= max_loss) if verdict == "near" else (max_loss < result.lower <= result.upper)
    assert result.witness is None or result.witness.belongs_to(family)
    assert repr(pickle.loads(pickle.dumps(result)) if result.witness else result).startswith(verdict.capitalize())


def test_sorted_rows_are_shuffled():
    X, labels = datasets.blobs(3000, 3)
    assert ef.manifold_test(X[np.argsort(labels)], ef.Points(3), max_loss=0.02).verdict == "near"


def test_stop_early_can_be_turned_off():
    early, full = (ef.manifold_test(BLOBS, ef.Points(2), max_loss=0.5, stop_early=flag) for flag in (True, False))
    assert (early.verdict, early.lower) == ("near", 0)
    assert 0.15 < full.lower < 0.214 < full.upper == early.upper


@pytest.mark.parametrize(("scale", "offset"), [(1e-100, 0), (1e100, 0), (1, 1e7)])
def test_scale_and_offset_change_nothing(scale, offset):
    for X, family, scaled, max_loss in [
        (BLOBS, ef.Points(2), ef.Points(2), 0.12),
        (datasets.torus(2000), ef.Manifolds(2, 9, 0.2), ef.Manifolds(2, 9 * scale**2, 0.2 * scale), 0.02),
    ]:
        unit = ef.manifold_test(X, family, max_loss=max_loss)
        moved = ef.manifold_test(scale * (X + offset), scaled, max_loss=max_loss * scale**2)
        assert moved.verdict == unit.verdict != "undecided"
        assert moved.upper == pytest.approx(unit.upper * scale**2, rel=0.01, abs=0)


@pytest.mark.parametrize("convert", [sparse.coo_array, np.asfortranarray, lambda X: X.astype(">f4"), np.ndarray.tolist])
def test_any_form_of_input(convert):
    dense, other = (ef.manifold_test(X, ef.Points(2), max_loss=0.12) for X in (BLOBS, convert(BLOBS)))
    assert other.verdict == "far"
    assert other.upper == pytest.approx(dense.upper, rel=1e-4)


def test_threads_and_processes_change_nothing():
    def run(**how):
        return ends(ef.manifold_test(BLOBS, ef.Points(2), max_loss=0.17, **how))

    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        assert run(n_jobs=1) == run(n_jobs=3) == run(executor=executor)


def test_a_given_ball_is_checked_and_reported():
    result = ef.manifold_test(BLOBS + 5, ef.Points(3), max_loss=0.05, radius=1, center=np.full(8, 5))
    assert (result.verdict, result.radius, result.outside_share) == ("near", 1, 0)
    X = BLOBS.copy()
    X[1234] *= 2
    with pytest.raises(ValueError, match=r"row 1234 is 1\.\d+ from the centre, outside the radius of 1"):
        ef.manifold_test(X, ef.Points(3), max_loss=0.05, radius=1)
    on_the_edge = datasets.sphere(500, 9).astype(np.float32)
    assert ef.manifold_test(on_the_edge, ef.Points(1), max_loss=2, radius=1).verdict == "near"


def test_projection_does_not_hide_an_outlier():
    """Wherever the split puts it, one far row makes the mean loss of these rows large."""
    X = BLOBS.copy()
    X[7] = 1e3
    results = [ef.manifold_test(X, ef.Points(3), max_loss=0.05, rng=seed) for seed in range(5)]
    held_out = [result for result in results if result.radius < 1]
    assert held_out
    assert all(result.upper >= result.witness_loss > 1000 and result.outside_share > 0 for result in held_out)
    assert all(result.verdict != "near" for result in results)


def test_the_share_outside_is_bounded(rng):
    result = ef.manifold_test(rng.standard_normal((600, 2)), ef.Points(1), max_loss=9)
    truth = np.mean(np.linalg.norm(rng.standard_normal((200_000, 2)) - result.center, axis=1) > result.radius)
    assert truth < result.outside_share < 0.06


@pytest.mark.parametrize(
    ("X", "family", "max_loss", "options", "first_need"),
    [
        (BLOBS[:300], ef.Points(3), 0.002, {}, "more rows"),
        (BLOBS[:4], ef.Points(3), 50, {}, "more rows"),
        (BLOBS, ef.Points(2), 0.12, {"time_limit": 0}, "more time"),
        (datasets.klein_bottle(600), ef.Manifolds(2, 9, 0.3), 0.005, {}, "a better witness"),
        (BLOBS, ef.Covered(lambda r: 3), 0.01, {}, "a better witness"),
    ],
)
def test_an_undecided_result_says_what_would_help(X, family, max_loss, options, first_need):
    result = ef.manifold_test(X, family, max_loss=max_loss, **options)
    assert (result.verdict, result.needs[0]) == ("undecided", first_need)
    assert f"To decide, try {first_need}" in repr(result)


class Circle(Manifold):
    """A circle about the origin of the first two coordinates, which remembers the rows that it saw."""

    dim = 1

    def fit(self, X, family):
        self.seen, self.radius = X, np.hypot(X[:, 0], X[:, 1]).mean()
        return self

    @property
    def volume(self):
        return 2 * math.pi * self.radius

    @property
    def reach(self):
        return self.radius

    def squared_distance(self, X):
        assert not (X[:, None] == self.seen).all(axis=2).any()
        return (np.hypot(X[:, 0], X[:, 1]) - self.radius) ** 2 + (X[:, 2:] ** 2).sum(axis=1)


def test_a_users_witness_is_copied_fitted_and_scored_on_other_rows():
    X, witness = datasets.sphere(900, 1, noise=0.02), Circle()
    result = ef.manifold_test(X, ef.Manifolds(1, 7, 0.9), max_loss=0.05, witness=witness)
    assert (result.verdict, len(result.witness.seen)) == ("near", result.n_training)
    assert not hasattr(witness, "seen")
    assert "the fitted Circle" in repr(result)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"reach": 0.5}, "does not belong to Manifolds"),
        ({"fit": lambda *_: None}, "fit must return a shape"),
        ({"squared_distance": lambda _, X: -np.ones(len(X))}, "non-negative"),
        ({"squared_distance": lambda _, X: 100 * (X**2).sum(axis=1)}, "not a squared distance"),
    ],
)
def test_a_faulty_witness_is_refused(overrides, message):
    with pytest.raises(ValueError, match=message):
        ef.manifold_test(
            datasets.sphere(90, 1),
            ef.Manifolds(1, 7, 0.9),
            max_loss=0.05,
            witness=type("Faulty", (Circle,), overrides)(),
        )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": BLOBS[:1]}, "at least 2 rows"),
        ({"X": np.insert(BLOBS, 2345, np.nan, axis=0)}, "NaN in row 2345"),
        ({"X": np.insert(BLOBS, 2345, np.nan, axis=0), "radius": 1}, "NaN in row 2345"),
        ({"family": "points"}, "family must be"),
        ({"family": ef.Manifolds(8, 1, 0.1)}, "more than 8 coordinates"),
        ({"max_loss": -1}, "max_loss must be at least 0"),
        ({"delta": 0}, "delta must be above 0"),
        ({"radius": 0}, "radius must be above 0"),
        ({"center": [0, 0]}, "8 coordinates"),
        ({"witness": Sphere(np.zeros(8), np.eye(2, 8), 1)}, "unfitted object"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        ef.manifold_test(**{"X": BLOBS, "family": ef.Points(2), "max_loss": 0.1, **arguments})


def test_ctrl_c_carries_the_interval_so_far():
    X = datasets.sphere(20_000, 30)
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt) as caught:
        ef.manifold_test(X, ef.Points(10), max_loss=0.88, stop_early=False, time_limit=100)
    assert 0 <= caught.value.result.lower <= caught.value.result.upper
