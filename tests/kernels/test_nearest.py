import itertools
import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import exactfit as ef

KERNELS = {"nearest_center": lambda x, c: (x - c) * (x - c), "min_dot": lambda x, c: x * c}
SHAPES = [
    (1, 1, 1),
    (3, 5, 7),
    (100, 1, 9),
    (97, 2, 300),
    (50, 3, 2),
    (130, 4, 17),
    (61, 7, 5),
    (200, 11, 3),
    (49, 14, 6),
    (150, 16, 16),
    (70, 25, 33),
    (65, 40, 2),
    (99, 130, 11),
    (80, 301, 70),
    (66, 24, 2100),
    (64, 270, 2049),
]
SHAPES[:0] = [(60, 77 + k, k) for k in range(1, 7)]


def all_values(name, X, C):
    X, C = np.asarray(X, float), np.asarray(C, float)
    values = np.zeros((len(X), len(C)))
    for x, c in zip(X.T, C.T, strict=True):
        values += KERNELS[name](x[:, None], c)
    return values


def textbook(name, X, C):
    values = all_values(name, X, C)
    return values.argmin(axis=1), values.min(axis=1)


def check(name, X, C, **options):
    index, value = getattr(ef, name)(X, C, **options)
    dense = X.toarray() if sparse.issparse(X) else np.asarray(X)
    true_index, true_value = textbook(name, dense, C)
    np.testing.assert_array_equal(index, true_index)
    size = np.abs(dense.astype(float)).sum(axis=1) * np.abs(C).max() if name == "min_dot" else 100 * true_value
    assert (np.abs(value - true_value) <= 1e-13 * size).all()


def hard_data(kind, n, m, k, rng):
    X, C = rng.standard_normal((n, m)), rng.standard_normal((k, m))
    if kind == "offset":
        return X + 2.0**16, C + 2.0**16
    if kind == "ties":
        return np.round(X), np.round(C)
    if kind == "decimal ties":
        return np.round(X) * 0.1 + 0.3, np.round(C) * 0.1 + 0.3
    if kind == "near ties":
        return X, C[rng.integers(1 + k // 4, size=k) % k] + C * 10.0 ** rng.integers(-9, -2, (k, 1))
    if kind == "outliers":
        return X * 10.0 ** rng.integers(-20, 20, (n, 1)), C * 10.0 ** rng.integers(-3, 12, (k, 1))
    if kind == "columns":
        units = 10.0 ** rng.integers(-6, 6, m)
        return X * units, C * units
    return X, C


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("kind", ["normal", "offset", "ties", "decimal ties", "near ties", "outliers", "columns"])
def test_the_answer_is_the_textbook_one(name, kind, rng):
    types = itertools.cycle(itertools.product([np.float32, np.float64], repeat=2))
    for shape in SHAPES:
        X, C = hard_data(kind, *shape, rng)
        for x_type, c_type in itertools.islice(types, 1 if shape[2] > 1000 else 4):
            check(name, X.astype(x_type), C.astype(c_type))


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("kind", ["normal", "offset", "ties", "near ties", "outliers"])
def test_sparse_rows_give_the_textbook_answer(name, kind, rng):
    for n, m, k in SHAPES[:-2]:
        X, C = hard_data(kind, n, m, k, rng)
        check(name, sparse.csr_array(X), C)
        check(name, sparse.csr_array(X * (rng.random(X.shape) < 0.2)), C * (rng.random(C.shape) < 0.5))


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("unit", [1e-100, 1e-40, 1e-20, 1e19, 1e37, 1e100])
def test_any_scale(name, unit, rng):
    for n, m, k in [(100, 3, 9), (100, 40, 50)]:
        X, C = rng.standard_normal((n, m)), rng.standard_normal((k, m))
        check(name, X * unit, C * unit)
        check(name, X * unit, C)
        check(name, X.astype(np.float32), C * unit)
        if 1e-50 < unit < 1e38:
            check(name, (X * unit).astype(np.float32), (C * unit).astype(np.float32))


def test_quantisation_errors_that_all_point_one_way(rng):
    """Constant rows round alike in every column, so the error of the int16 screen meets its bound."""
    X = rng.uniform(0.9, 1.1, (500, 1)) * np.ones(256)
    X[:, 0] = rng.uniform(0, 3, 500)
    C = np.vstack([-1 + 1e-4 * rng.standard_normal((64, 1)) * np.ones(256), np.ones((1, 256))])
    C[:64, 0] = rng.uniform(-3, 0, 64)
    C[:64, 1:] -= (C[:64, :1] + 1) / -255
    check("min_dot", X, C)


@pytest.mark.parametrize("name", KERNELS)
def test_any_layout_or_type(name, rng, tmp_path):
    X, C = rng.integers(0, 100, (300, 19)).astype(float), rng.uniform(0, 100, (8, 19))
    np.save(tmp_path / "X.npy", X)
    unaligned = np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)
    wide = sparse.csr_array(X)
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    forms = [
        np.asfortranarray(X),
        np.asfortranarray(X, np.float32),
        X[::-1, ::-1],
        np.repeat(X, 2, axis=1)[:, ::2],
        np.broadcast_to(X[0], X.shape),
        X.tolist(),
        X > 50,
        unaligned,
        np.load(tmp_path / "X.npy", mmap_mode="r"),
        *(X.astype(t) for t in (">f8", ">f4", np.uint8, np.int64, np.float16, np.longdouble)),
        wide,
        *(sparse.csr_matrix(X).asformat(f) for f in ("csr", "csc", "coo", "lil", "dok", "bsr")),
    ]
    for form in forms:
        check(name, form, C)
        check(name, form, np.asfortranarray(C, ">f4"))


@pytest.mark.parametrize("name", KERNELS)
def test_threads_and_batches_change_nothing(name, rng):
    X, C = rng.standard_normal((40_000, 33)), rng.standard_normal((70, 33))
    whole = getattr(ef, name)(X, C, n_jobs=1)
    np.testing.assert_array_equal(whole, getattr(ef, name)(X, C, n_jobs=3))
    for rows in (slice(5, 6), slice(7, 40), slice(1000, 1300)):
        np.testing.assert_array_equal(np.array(whole)[:, rows], getattr(ef, name)(X[rows], C))


@pytest.mark.parametrize("kernel", [ef.nearest_center, ef.min_dot, ef.project_to_curve])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize(("m", "k"), [(2, 1), (2, 3), (40, 40)])
def test_bad_values_name_their_row(kernel, bad, m, k):
    X, C = np.ones((50_000, m)), np.zeros((k, m))
    X[43_210, 1] = X[49_000, 0] = bad
    for form in (X, X.astype(np.float32), sparse.csr_array(X)):
        with pytest.raises(ValueError, match=r"X has (NaN|infinity) in row 43210, column 1"):
            kernel(form, C)
    C[-1, 0] = bad
    for n in (0, 1, 100):
        with pytest.raises(ValueError, match=f"in row {k - 1}, column 0"):
            kernel(X[:n], C)


def test_overflow_and_bad_shapes_are_refused():
    with pytest.raises(ValueError, match="overflow"):
        ef.nearest_center([[3e200]], [[0], [4e200]])
    with pytest.raises(ValueError, match="2 columns but centers has 3"):
        ef.nearest_center(np.ones((4, 2)), np.ones((1, 3)))
    with pytest.raises(ValueError, match="must be 2-D"):
        ef.min_dot(np.ones(4), np.ones((1, 1)))
    with pytest.raises(ValueError, match="vectors is empty"):
        ef.min_dot(np.ones((4, 2)), np.ones((0, 2)))
    with pytest.raises(ValueError, match="n_jobs"):
        ef.min_dot(np.ones((4, 2)), np.ones((1, 2)), n_jobs=0)
    assert ef.nearest_center(np.ones((0, 2)), np.ones((1, 2)))[0].shape == (0,)


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, lambda X: X.astype(np.int32)])
def test_the_input_is_never_copied_whole(form, rng):
    X = form(rng.integers(9, size=(30_000, 100)).astype(float))
    tracemalloc.start()
    ef.nearest_center(X, np.eye(100))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.25 * 8 * X.size


def test_a_bad_value_among_chunks_of_unknown_size_is_placed_in_its_chunk():
    da = pytest.importorskip("dask.array")
    X = np.ones((30, 2))
    X[24, 1] = np.nan
    rows = da.from_array(X, chunks=(10, 2))
    for lazy, place in [(rows, "^X has NaN in row 24"), (rows[rows[:, 0] > 0], "^chunk 2 of X has NaN in row 4")]:
        with pytest.raises(ValueError, match=f"{place}, column 1"):
            ef.nearest_center(lazy, X[:1])[0].compute(scheduler="synchronous")


def check_ranks(X, C, counts, **options):
    values = all_values("nearest_center", X.toarray() if sparse.issparse(X) else X, C)
    order = values.argsort(axis=1, kind="stable")
    for count in counts:
        index, value = ef.nearest_centers(X, C, count, **options)
        np.testing.assert_array_equal(index, order[:, :count])
        np.testing.assert_allclose(value, np.take_along_axis(values, index, axis=1), rtol=1e-12)
        assert (np.diff(value) >= 0).all()


@pytest.mark.parametrize("kind", ["normal", "offset", "ties", "decimal ties", "near ties", "outliers", "columns"])
def test_the_nearest_few_are_the_textbook_ones(kind, rng):
    types = itertools.cycle(itertools.product([np.float32, np.float64], repeat=2))
    for n, m, k in [*SHAPES[:-1], (1, 131, 700), (2, 9, 300), (4, 64, 257), (30, 3, 4200)]:
        X, C = hard_data(kind, n, m, k, rng)
        counts = {1, min(2, k), min(9, k), min(max(k // 2, 1), 70), k if k < 1000 else 513}
        x_type, c_type = (np.float32, np.float32) if n <= 4 else next(types)
        check_ranks(X.astype(x_type), C.astype(c_type), counts)


@pytest.mark.parametrize("unit", [1e-42, 1e-22, 1e19, 1e37])
@pytest.mark.parametrize("n", [1, 70])
def test_the_nearest_few_at_any_scale(unit, n, rng):
    X, C = (rng.standard_normal((rows, 21)) * unit for rows in (n, 200))
    check_ranks(X.astype(np.float32), C.astype(np.float32), [1, 5])


def test_one_query_tells_apart_what_float32_cannot(rng):
    x = rng.uniform(1, 2, 300).astype(np.float32)
    C = np.stack([rng.permutation(x) for _ in range(400)])
    C[:, 0] = np.nextafter(C[:, 0], rng.choice(np.float32([0, 9]), 400))
    check_ranks(np.zeros((1, 300), np.float32), C, [1, 3])


def test_the_nearest_few_of_any_input(rng):
    dask_array = pytest.importorskip("dask.array")
    X, C = rng.integers(0, 9, (9000, 20)), rng.uniform(0, 9, (150, 20))
    for form in (X.astype(np.int8), np.asfortranarray(X, np.float32), sparse.csr_array(X[:500]), X[:3].tolist()):
        check_ranks(form, C, [1, 4], n_jobs=2)
    for count in (1, 4):
        lazy = ef.nearest_centers(dask_array.from_array(X, (4000, 7)), C, count)
        np.testing.assert_array_equal([part.compute() for part in lazy], ef.nearest_centers(X, C, count))
    assert ef.nearest_centers(X[:0], C, 3)[0].shape == (0, 3)


@pytest.mark.parametrize("n", [1, 100])
def test_the_nearest_few_refuse_bad_input(n):
    X, C = np.ones((n, 12), np.float32), np.arange(1200, dtype=np.float32).reshape(100, 12)
    with pytest.raises(ValueError, match="count is 101, but there are only 100"):
        ef.nearest_centers(X, C, 101)
    with pytest.raises(ValueError, match="count must be at least 1"):
        ef.nearest_centers(X, C, 0)
    for bad in (np.nan, np.inf):
        with pytest.raises(ValueError, match=r"centers has .* in row 99"):
            ef.nearest_centers(X, np.vstack([C[:99], np.full((1, 12), bad, np.float32)]), 3)
        with pytest.raises(ValueError, match=f"X has .* in row {n}"):
            ef.nearest_centers(np.vstack([X, np.full((1, 12), bad, np.float32)]), C, 3)
