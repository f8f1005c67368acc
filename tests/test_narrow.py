"""Narrow types, tensors and columns, as every entry point reads them."""

import tracemalloc

import ml_dtypes
import numpy as np
import pandas as pd
import pytest

import exactfit as ef
from exactfit._core.narrow import BFLOAT16
from exactfit.clustering.heuristics import lloyd

FORMS = {
    "float16": lambda X: X.astype(np.float16),
    "int8": lambda X: X.astype(np.int8),
    "uint8 by columns": lambda X: np.asfortranarray(X, np.uint8),
    "bfloat16": lambda X: X.astype(ml_dtypes.bfloat16),
    "torch's bfloat16": lambda X: X.astype(ml_dtypes.bfloat16).view(BFLOAT16),
}


def assert_same_results(given, X):
    np.testing.assert_array_equal(ef.nearest_centers(given, given[:9], 2), ef.nearest_centers(X, X[:9], 2))
    np.testing.assert_array_equal(ef.quantize(given[:50], 4).codebooks, ef.quantize(X[:50], 4).codebooks)
    for rows, k, options in [
        (len(X), 70, {"prove": False, "work_limit": 0.02}),
        (40, 3, {"prove": False}),
        (12, 2, {}),
    ]:
        own, plain = (ef.kmeans(each[:rows], k, **options) for each in (given, X))
        np.testing.assert_array_equal(own.centers, plain.centers)
        assert own.loss == plain.loss


@pytest.mark.parametrize("form", FORMS)
def test_a_narrow_type_gives_the_results_of_float32(form, rng):
    X = rng.integers(100, size=(5000, 40)).astype(np.float32)
    assert_same_results(FORMS[form](X), X)


def test_torch_tensors_come_as_they_are(rng):
    torch = pytest.importorskip("torch")
    X = rng.integers(100, size=(5000, 40)).astype(np.float32)
    for dtype in (torch.float32, torch.float16, torch.bfloat16):
        assert_same_results(torch.nn.Parameter(torch.tensor(X, dtype=dtype).T.contiguous().T), X)
    with pytest.raises(ValueError, match="cpu"):
        ef.quantize(torch.empty((4, 4), device="meta"), 2)


@pytest.mark.parametrize("form", ["float16", "bfloat16", "torch's bfloat16"])
def test_a_bad_narrow_value_is_placed(form):
    X = np.ones((9000, 20), np.float32)
    X[8765, 3] = np.nan
    for call in (lambda X: ef.kmeans(X, 2, prove=False), lambda X: ef.quantize(X, 2), lambda X: ef.min_dot(X, X[:2])):
        with pytest.raises(ValueError, match="NaN in row 8765, column 3"):
            call(FORMS[form](X))


def test_raw_bytes_are_not_taken_for_numbers():
    for dtype in ("V2", "S2", "m8[s]"):
        with pytest.raises(ValueError, match="must hold real numbers"):
            ef.quantize(np.zeros((2, 4), dtype), 2)


@pytest.mark.parametrize(("form", "k", "work_limit"), [("int8", 3, None), ("float16", 64, 0.3), ("bfloat16", 64, 0.03)])
def test_the_trainer_takes_at_most_one_more_byte_a_value(form, k, work_limit, rng, monkeypatch):
    monkeypatch.setattr(lloyd, "_LARGE_NARROW", 1 << 20)
    X = FORMS[form](
        rng.integers(20, size=(80_000, 256), dtype=np.int8) + rng.integers(3, size=(80_000, 1), dtype=np.int8) * 30
    )
    tracemalloc.start()
    fit = ef.kmeans(X, k, prove=False, work_limit=work_limit, n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= X.size
    assert fit.loss == pytest.approx(ef.nearest_center(X, fit.centers)[1].mean())
    assert fit.loss < 1.001 * 256 * (20**2 - 1) / 12


def test_a_series_is_one_column():
    frame = pd.DataFrame({"x": [1.0, 2, 11, 12]}, index=list("abcd"))
    assert ef.kmeans(frame["x"], 2).inertia == 1
    assert ef.kmeans(frame, 2).predict(frame["x"]).tolist() == [0, 0, 1, 1]
    assert ef.certify(frame["x"], [0, 0, 1, 1]).status == "optimal"


@pytest.mark.parametrize("shape", [(6, 8, 3, 3), (6, 40, 1, 1), (6, 3, 7, 7), (6, 20, 5)])
def test_a_convolution_gets_a_codebook_for_each_filter(shape, rng):
    W, importance = rng.standard_normal(shape), rng.random((shape[1], *[1] * (len(shape) - 2)))
    for group_size in (None, 16):
        found = ef.quantize(W, 4, sample_weight=importance, group_size=group_size)
        weights = np.broadcast_to(importance, shape).reshape(6, -1)
        flat = ef.quantize(W.reshape(6, -1), 4, sample_weight=weights, group_size=group_size)
        np.testing.assert_array_equal(found.codebooks, flat.codebooks)
        np.testing.assert_array_equal(found.dequantize(), flat.dequantize().reshape(shape))


def test_codebooks_are_restored_as_bfloat16():
    restored = ef.quantize([[9, 0, 2, 11.03]], 2).dequantize(ml_dtypes.bfloat16)
    assert (restored.dtype, restored.tolist()) == (ml_dtypes.bfloat16, [[10, 1, 1, 10]])
