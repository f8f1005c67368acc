"""The compiled first try, which takes small samples from the user's rows to a measured result."""

import numpy as np
import pytest
from curve_oracles import SHAPES, assert_honest, best_loss, noisy_arc, options_for
from scipy import sparse

import exactfit as ef
from exactfit._core.run import Run
from exactfit.curves._problem import checked_ends
from exactfit.curves.exact import stack


def first_try(X, length, weights=None, closed=False, start=None, end=None):
    settings = stack.Settings(checked_ends(X, None, closed, start, end), closed, 1e-6, True, 1.0)
    return settings.solve(X[None], None if weights is None else weights[None], np.array([length]), Run())[0]


@pytest.mark.parametrize("m", [2, 9])
@pytest.mark.parametrize("shape", SHAPES)
def test_matches_cvxpy_with_weights_repeats_an_offset_and_a_far_row(rng, shape, m):
    points, options = rng.standard_normal((4, m)), options_for(shape, m, rng)
    points[0] *= 30
    rows, weights = np.array([2, 0, 1, 3, 1, 2, 0]), np.array([1, 0.01, 2, 3, 0.5, 1, 0])
    truth = best_loss(points, 3.0, np.bincount(rows, weights), **options)
    moved = {name: value if name == "closed" else value + 1e5 for name, value in options.items()}
    fit, is_settled, _ = first_try(points[rows] + 1e5, 3.0, weights, **moved)
    assert is_settled
    assert truth * (1 - 2e-6) <= fit.lower_bound <= truth * (1 + 1e-7)
    assert fit.loss == pytest.approx(truth, rel=2e-6)


@pytest.mark.parametrize("shape", SHAPES)
def test_gives_the_general_solver_s_curve(rng, shape):
    """Sparse rows skip the first try."""
    for m in 2, 3, 20:
        X, options = noisy_arc(8, m, rng), options_for(shape, m, rng)
        fit = first_try(X, 2.0, **options).fit
        general = ef.fit_curve(sparse.csr_array(X), 2.0, **options)
        assert_honest(fit, X, 2.0, **options)
        assert fit.loss == pytest.approx(general.loss, rel=2e-6)
        assert fit.position == pytest.approx(general.position, abs=1e-2)


def test_a_curve_through_every_row_has_the_rows_as_its_vertices(rng):
    X = rng.standard_normal((7, 12)) + 1e9
    fit = first_try(X, 100.0).fit
    assert (fit.loss, fit.status) == (0, "optimal")
    assert sorted(map(tuple, fit.vertices)) == sorted(map(tuple, X))


@pytest.mark.parametrize(
    ("X", "length"),
    [(np.eye(3), 0.0), (np.arange(20.0)[:, None] * [1, 2], 5.0), (np.eye(2), np.sqrt(2) - 1e-9), (np.eye(40), 1.0)],
    ids=["no length", "a line", "a loss near rounding", "many rows"],
)
def test_leaves_delicate_samples_to_the_general_solver(X, length):
    assert first_try(X, length).fit is None
    assert_honest(ef.fit_curve_batch([X], length, work_limit=0.05)[0], X, length)


@pytest.mark.parametrize("closed", [False, True])
def test_no_sample_s_fit_depends_on_the_rest_of_its_batch(rng, closed):
    samples = np.stack([noisy_arc(11, 2, rng) for _ in range(60)])
    samples[::7, :3] = samples[::7, 3:6]
    lengths = rng.uniform(0, 4, 60) * (np.arange(60) > 0)
    batch = ef.fit_curve_batch(samples, lengths, closed=closed, n_jobs=3)
    backward = ef.fit_curve_batch(samples[::-1], lengths[::-1], closed=closed, n_jobs=1)
    assert (batch.status == "optimal").all()
    assert np.array_equal(batch.lower_bound, backward.lower_bound[::-1])
    assert np.array_equal(batch.position, backward.position[::-1])


def test_a_batch_with_no_proof_claims_none(rng):
    samples = np.stack([noisy_arc(7, 2, rng) for _ in range(2)])
    batch = ef.fit_curve_batch(samples, [1.0, 100.0], prove=False)
    assert batch.status.tolist() == ["unproven", "optimal"]
    assert (batch.lower_bound.tolist(), batch.gap.tolist(), batch.method.tolist()) == ([0, 0], [1, 0], [None, None])


def test_a_sample_that_the_first_try_leaves_open_keeps_its_curve(rng):
    X = rng.standard_normal((20, 8))
    single, batch = ef.fit_curve(X, 12.0, work_limit=0.3), ef.fit_curve_batch([X], 12.0, work_limit=0.3)
    assert (batch[0].loss, batch[0].lower_bound, batch[0].status) == (single.loss, single.lower_bound, single.status)
    assert 0 < single.lower_bound < single.loss


def test_a_refusal_names_its_sample():
    with pytest.raises(ValueError, match="sample 1: start and end are 2 apart"):
        ef.fit_curve_batch(np.ones((2, 3, 1)), [3.0, 1.0], start=[0], end=[2])
