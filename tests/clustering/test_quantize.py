import itertools
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from exactfit import quantize


def optimum(x, w, k):
    """By the textbook programme, on pairwise differences."""
    order = x.argsort()[w[x.argsort()] > 0]
    x, w, n = x[order].astype(float), w[order].astype(float), len(order)
    cost = np.full((n + 1, n + 1), np.inf)
    for a in range(n):
        shifted, mass = x[a:] - x[a], w[a:].cumsum()
        cost[a, a + 1 :] = (w[a:] * shifted**2).cumsum() - (w[a:] * shifted).cumsum() ** 2 / mass
    np.fill_diagonal(cost, 0)
    best = cost[0]
    for _ in range(k - 1):
        best = (best[:, None] + cost).min(axis=0)
    return best[-1] / w.sum()


VALUES = {
    "normal": lambda rng, shape: rng.standard_normal(shape),
    "tails": lambda rng, shape: rng.standard_cauchy(shape),
    "ties": lambda rng, shape: rng.integers(-20, 20, shape),
    "offset": lambda rng, shape: 1e7 + rng.random(shape),
    "half": lambda rng, shape: rng.standard_normal(shape).astype(np.float16),
    "even": lambda rng, shape: np.broadcast_to(np.arange(shape[1], dtype="f4"), shape),
    "clumps": lambda rng, shape: rng.integers(9, size=shape) + 1e-4 * rng.standard_normal(shape),
}


@pytest.mark.parametrize("kind", VALUES)
@pytest.mark.parametrize(("n", "k"), [(5, 9), (33, 4), (200, 16), (700, 3), (700, 40)])
def test_codebooks_are_optimal_and_their_bounds_tight(kind, n, k, rng):
    W = VALUES[kind](rng, (4, n))
    weights = np.array(
        [np.ones(n), rng.lognormal(size=n), 10 ** rng.uniform(-3, 3, n), rng.integers(2, size=n) + np.eye(n)[0]]
    )
    result = quantize(W, k, sample_weight=weights)
    optima = np.array([optimum(*pair, k) for pair in zip(W, weights, strict=True)])
    assert result.status == "optimal"
    assert (np.diff(result.codebooks) >= 0).all()
    np.testing.assert_allclose(np.average((W - result.dequantize()) ** 2, axis=1, weights=weights), optima, 1e-6, 1e-20)
    np.testing.assert_allclose(result.loss, optima, 1e-7, 1e-20)
    assert (result.lower_bound <= optima * (1 + 1e-9) + 1e-20).all()
    nearest = np.abs(W[:, :, None] - result.codebooks[:, None]).min(axis=2)
    np.testing.assert_allclose(np.abs(W - result.dequantize()), nearest, atol=1e-8)


@pytest.mark.parametrize("far", [1e9, 1e30, 1e139])
def test_a_far_value_and_extreme_weights(far, rng):
    x = rng.standard_normal(100)
    result = quantize([np.r_[x, far]] * 2, 5, sample_weight=[np.ones(101), np.r_[1e12, np.ones(100)]])
    assert result.status == "optimal"
    assert result.loss[0] == pytest.approx(optimum(x, np.ones(100), 4) * 100 / 101)
    assert result.codebooks[1, result.codes[1, 0]] == pytest.approx(x[0])


def test_groups_broadcast_weights_and_a_short_last_group(rng):
    W, importance = rng.standard_normal((2, 3, 50)).astype(np.float32), np.r_[np.zeros(16), rng.random(34)]
    result = quantize(W, 3, sample_weight=importance, group_size=16)
    assert (result.codebooks.shape, result.codes.shape, result.codes.dtype) == ((2, 3, 4, 3), W.shape, np.uint8)
    for i, j, group in itertools.product(range(2), range(3), range(4)):
        part = slice(16 * group, 16 * group + 16)
        w = importance[part] if group else np.ones(16)
        errors = (W - result.dequantize())[i, j, part]
        assert np.average(errors**2, weights=w) == pytest.approx(optimum(W[i, j, part], w, 3), abs=1e-15)
    assert quantize(np.arange(999), 257).codes.dtype == np.uint16


def test_weights_are_matched_by_name():
    W = pd.DataFrame({"a": [0.0, 0.0], "b": [10.0, 20.0]}, index=["first", "second"])
    by_column = pd.Series({"b": 99.0, "spare": 5.0, "a": 1.0})
    by_cell = pd.DataFrame({"b": [9.0, 1.0], "a": [1.0, 3.0]}, index=W.index)
    for table in W, pa.table(W.reset_index(drop=True)):
        np.testing.assert_allclose(quantize(table, 1, sample_weight=by_column).codebooks, [[9.9], [19.8]])
        np.testing.assert_allclose(quantize(table, 1, sample_weight=by_cell).codebooks, [[9], [5]])
    np.testing.assert_allclose(quantize(W, 1, sample_weight=by_column[["b", "a"]]).codebooks, [[9.9], [19.8]])
    np.testing.assert_allclose(quantize(W, 1, sample_weight=by_cell[:1]).codebooks, [[9], [18]])
    for values, weights in (W, by_cell[::-1]), (W.loc["first"], by_cell.loc["first"]):
        with pytest.raises(ValueError, match=r"sample_weight\.loc\[W\.index\]"):
            quantize(values, 1, sample_weight=weights)
    with pytest.raises(ValueError, match="lacks the columns 'a', 'b'"):
        quantize(W, 1, sample_weight=by_cell["a"])


@pytest.mark.parametrize("dtype", [*np.typecodes["AllInteger"], ">i4"])
def test_whole_numbers_are_restored_to_the_nearest_in_their_range(dtype):
    restored = quantize([[0, 1, 1, 1, 9, 9, 10]], 2).dequantize(dtype)
    assert (restored.tolist(), restored.dtype) == ([[1, 1, 1, 1, 9, 9, 9]], dtype)
    least, greatest = np.iinfo(dtype).min, np.iinfo(dtype).max
    assert quantize(np.array([least, greatest], dtype), 2).dequantize(dtype).tolist() == [least, greatest]
    for outside in 1.001 * least - 0.6, 1.001 * greatest + 0.6:
        with pytest.raises(ValueError, match="outside the range"):
            quantize([0, outside], 2).dequantize(dtype)


def test_other_types_are_rounded_too():
    assert quantize([[0, -1, -1, -1], [0, 0, 0, -1]], 1).dequantize(int)[:, 0].tolist() == [-1, 0]
    assert quantize([[True, False, False], [True, True, False]], 1).dequantize(bool)[:, 0].tolist() == [False, True]
    assert quantize([0, 65510], 2).dequantize(np.float16).tolist() == [0, 65504]
    with pytest.raises(ValueError, match="70000, outside the range of float16"):
        quantize([0, 70_000], 2).dequantize(np.float16)


def test_a_codebook_that_floats_cannot_hold_is_not_called_optimal():
    result = quantize(np.array([[0, 1, 2, 3, 50, 51, 52, 53]]) + 2.0**52, 2)
    assert (result.loss.tolist(), result.status) == ([1.5], "stalled")
    assert result.lower_bound == pytest.approx([1.25])
    assert result.gap == pytest.approx(1 / 6)


@pytest.mark.parametrize("offset", [0, 2.0**30, -(2.0**44), 2.0**52])
@pytest.mark.parametrize("far", [99, 1e30])
@pytest.mark.parametrize("unit_weight", [1e-305, 1])
def test_the_loss_is_that_of_the_stored_codebook(offset, far, unit_weight, rng):
    steps, counts = rng.integers(25, size=(20, 15)), rng.integers(1, 9, size=(20, 16))
    W = np.c_[steps, np.full(20, 1000 * far)] + offset
    result = quantize(W, 5, sample_weight=counts * unit_weight)
    for i, restored in enumerate(result.dequantize()):
        squares = [(Fraction(x) - Fraction(y)) ** 2 for x, y in zip(W[i].tolist(), restored, strict=True)]
        loss = np.dot(squares, counts[i].astype(object)) / int(counts[i].sum())
        best = optimum(steps[i], counts[i, :-1], 4) * counts[i, :-1].sum() / counts[i].sum()
        assert result.loss[i] == pytest.approx(float(loss), rel=1e-11)
        assert best * (1 - 1e-6) <= result.lower_bound[i] <= best * (1 + 1e-12)
        assert result.status != "optimal" or loss <= best * (1 + 2e-6)
        np.testing.assert_array_equal(abs(W[i] - restored), abs(W[i, :, None] - result.codebooks[i]).min(axis=1))


def test_dlpack_threads_and_executors(rng):
    W = rng.standard_normal((300, 1000)).astype(np.float32)

    class Tensor:
        __dlpack__, __dlpack_device__ = W.__dlpack__, W.__dlpack_device__

    with ThreadPoolExecutor(2) as pool:
        np.testing.assert_array_equal(quantize(Tensor(), 8, n_jobs=1).codes, quantize(W, 8, executor=pool).codes)


def test_a_memory_map_is_not_copied(tmp_path, rng):
    np.save(tmp_path / "w.npy", rng.standard_normal((4000, 2048), np.float32).astype(np.float16))
    W = np.load(tmp_path / "w.npy", mmap_mode="r")
    tracemalloc.start()
    quantize(W, 4, n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * W.nbytes  # the codes are half of it


def test_with_no_time_the_codebooks_are_even():
    result = quantize([[0, 1, 4], [2, 2, 2]], 2, time_limit=0)
    assert (result.status, result.dequantize().tolist()) == ("time_limit", [[1, 1, 3], [2, 2, 2]])


@pytest.mark.parametrize(
    ("W", "options", "message"),
    [
        ([[1, 2], [3, np.nan]], {}, "row 1"),
        ([[]], {}, "shape"),
        ([[1, 2]], {"sample_weight": [1, 2, 3]}, "broadcast"),
        ([[1, 2]], {"sample_weight": [1, -1]}, "negative"),
        ([[1, 2]], {"group_size": 0}, "group_size"),
        (np.ma.masked_equal([[1, 2]], 2), {}, "masked"),
    ],
)
def test_errors(W, options, message):
    with pytest.raises(ValueError, match=message):
        quantize(W, 2, **options)
