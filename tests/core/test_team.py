"""A team's threads change no bit of the loops that share their steps, and end with their block."""

import threading

import numpy as np
import pytest

import exactfit as ef
from exactfit._core.run import Run
from exactfit.clustering._engines import ENGINES


def test_helpers_end_with_the_block_even_after_an_error():
    before = threading.active_count()
    with Run(n_jobs=4) as run, pytest.raises(ZeroDivisionError), run.team(3) as team:  # noqa: PT012
        assert (team.size, threading.active_count()) == (3, before + 2)
        raise ZeroDivisionError
    assert threading.active_count() == before


def test_prices_have_the_same_bits_on_any_number_of_threads(rng):
    X = rng.random((1300, 2))
    with ENGINES.without("neighbours", "breeding"):
        fits = [ef.kmeans(X, 14, tol=3e-3, n_jobs=threads) for threads in (1, 2, 5)]
    assert {(fit.status, fit.method) for fit in fits} == {("optimal", "column generation")}
    assert len({(fit.loss, fit.lower_bound) for fit in fits}) == 1
    assert np.array_equal(fits[0].labels, fits[2].labels)
