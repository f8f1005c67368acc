import logging
import pickle

import numpy as np
import pytest

import exactfit as ef
from exactfit._solve.ledger import Bound, Ledger, settle


def ledger_with(loss):
    ledger = Ledger("test", 1e-6)
    ledger.record(loss)
    return ledger


def test_a_certain_bound_above_a_known_loss_raises_whichever_comes_first():
    with pytest.raises(ef.UnsoundBound, match="'wishful'"):
        ledger_with(1.0).prove(Bound(1 + 1e-7, "wishful"))
    ledger = ledger_with(2.0)
    ledger.prove(Bound(1.5, "wishful"))
    with pytest.raises(ef.UnsoundBound) as caught:
        ledger.record(1.0)
    assert type(pickle.loads(pickle.dumps(caught.value))) is ef.UnsoundBound


def test_only_rounding_is_clipped():
    ledger = ledger_with(1.0)
    for value in 1 + 1e-12, np.nan, 0.5:
        ledger.prove(Bound(value, str(value)))
    assert (ledger.lower_bound, ledger.gap, ledger.bound.method) == (1, 0, "1.000000000001")


def test_a_chance_bound_that_turns_out_wrong_is_dropped():
    ledger = ledger_with(2.0)
    ledger.prove(Bound(1.5, "sampled", 0.05))
    ledger.prove(Bound(0.7, "certain"))
    assert ledger.bound[:3] == (1.5, "sampled", 0.05)
    ledger.record(1.0)
    assert ledger.bound[:3] == (0.7, "certain", 0)


def test_many_problems_at_once():
    losses, bounds, gaps = np.array([0, 1, 2.0]), np.array([0, 1 + 1e-13, 1.5]), np.empty(3)
    settle(losses, bounds, gaps, "test")
    assert (bounds.tolist(), gaps.tolist()) == ([0, 1, 1.5], [0, 0, 0.25])
    with pytest.raises(ef.UnsoundBound):
        settle(losses, losses * 1.0001, gaps, "test")


def test_the_trace_shows_both_bounds_closing(rng, caplog):
    with caplog.at_level(logging.DEBUG, "exactfit"):
        fit = ef.kmeans(rng.random((300, 2)), 4)
    assert (fit.method, fit.tol) == ("column generation", 1e-6)
    assert f"column generation: loss {fit.loss:.10g}, bound {fit.lower_bound:.10g}" in caplog.messages[-1]
