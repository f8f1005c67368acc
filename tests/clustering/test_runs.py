"""Long lines, which `quantize` shortens to runs."""

import tracemalloc

import numpy as np
import pytest

import exactfit as ef
from exactfit.clustering import _quantize
from exactfit.clustering._runs import runs_of


def lines(rng, n):
    yield rng.standard_normal(n), None
    yield rng.uniform(size=n).astype(np.float32), None
    yield rng.standard_t(3, n) + 1e6, rng.lognormal(0, 3, n) * (rng.random(n) < 0.9)
    yield np.r_[rng.standard_normal(n), 300], None
    yield rng.integers(40, size=n).astype(np.float32), rng.random(n)


def test_runs_bound_the_optimum_however_coarse_they_are(rng):
    overshoots = 0
    for values, weights in lines(rng, 4000):
        for k, share in [(2, 0.3), (3, 0.03), (7, 0.3), (7, 0.03)]:
            optimum = ef.kmeans(values[:, None], k, sample_weight=weights).loss
            if (runs := runs_of(values, weights, share * optimum)) is None:
                continue
            of_means = ef.kmeans(runs.means[:, None], k, sample_weight=runs.masses).lower_bound
            assert (1 - 1.01 * share) * optimum <= runs.lower_bound(of_means) <= optimum
            overshoots += of_means + runs.scatter > optimum * (1 + 1e-6)
    assert overshoots > 8  # so the bound needs what it takes off


def test_a_boundary_can_save_all_that_is_allowed_for_it():
    values = np.repeat([-1, -0.01, 0.01, 1], [6, 1, 1, 8])
    weights = np.repeat([1 / 6, 1e-4, 1 / 8], [6, 2, 8])
    runs = runs_of(values, weights, 1e-5)
    of_means = ef.kmeans(runs.means[:, None], 2, sample_weight=runs.masses).loss
    optimum = ef.kmeans(values[:, None], 2, sample_weight=weights).loss
    assert of_means + runs.scatter - optimum == pytest.approx(runs.saving, rel=0.03)
    assert runs.lower_bound(of_means) <= optimum


def test_a_long_line_gets_the_codebook_of_the_whole_engine(rng, monkeypatch):
    for values, weights in [*lines(rng, 100_000), (np.ones(5000), None), (np.r_[rng.random(5000), 1e12], None)]:
        whole = ef.quantize(values, 4, sample_weight=weights)
        with monkeypatch.context() as patch:
            patch.setattr(_quantize, "_LONG", 1000)
            found = ef.quantize(values, 4, sample_weight=weights)
        assert found.status == "optimal"
        assert found.lower_bound <= whole.loss * (1 + 1e-12)
        assert found.loss == pytest.approx(whole.loss, rel=1e-6)
        assert found.loss == pytest.approx(np.average((values - found.dequantize()) ** 2, weights=weights), rel=1e-9)


def test_a_long_line_takes_a_few_bytes_a_value(rng):
    values = rng.standard_normal(3_000_000, np.float32)
    tracemalloc.start()
    status = ef.quantize(values, 4).status
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert status == "optimal"
    assert peak < 12 * len(values)
