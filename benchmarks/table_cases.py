"""The rows of table.py: inputs that nothing was tuned to, and the peer or baseline for each."""

import functools
import math
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from peers import kernel_calls, numpy_projection
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.manifold import Isomap
from threadpoolctl import threadpool_limits

import exactfit as ef


class Case(NamedTuple):
    call: Callable  # takes the thread count
    peers: dict
    outcome: Callable = lambda ours, theirs, seconds: ""


def rows(n, m, kind=""):
    """Seven overlapping clusters, changed as the words of `kind` say."""
    rng = np.random.default_rng(n + m)
    if "sparse" in kind:
        columns = (rng.zipf(1.3, (n, 30)) + rng.integers(7, size=(n, 1)) * (m // 7)) % m
        X = sparse.csr_array((rng.random(30 * n), (np.arange(30 * n) // 30, columns.ravel())), (n, m))
        return sparse.csr_array((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), (n, m))
    if "spiral" in kind:
        return ef.datasets.spiral(n, ambient_dim=m, noise=0.05 / math.sqrt(m), rng=rng)[0]
    X = rng.standard_t(2.5, (n, m)) if "heavy tails" in kind else rng.standard_normal((n, m))
    X += (5 / m**0.25 * rng.standard_normal((7, m)))[rng.integers(7, size=n)]
    X *= np.geomspace(1, 1000, m) if "unscaled" in kind else 1
    X = X[rng.integers(n // 10, size=n)] if "duplicates" in kind else X
    return X.astype(np.float32 if "float32" in kind else float, order="F" if "column-major" in kind else "C")


def weights(n, kind):
    return np.random.default_rng(0).lognormal(size=n) if "weights" in kind else None


def proof(fit, *_):
    status = np.ravel(getattr(fit, "status_", None) or fit.status)
    if len(status) > 1:
        return f"{np.mean(status == 'optimal'):.0%} optimal"
    return "optimal" if status[0] == "optimal" else f"gap {getattr(fit, 'gap_', None) or fit.gap:.2%}"


@functools.cache
def machine_limits():
    """Multiply-adds a second in a large float32 matrix product, and bytes a second in reading a large array."""
    square, long = np.ones((1500, 1500), np.float32), np.ones(1 << 25)
    with threadpool_limits(1):
        return (
            1500**3 / min(timeit.repeat(lambda: square @ square, number=1, repeat=5)),
            long.nbytes / min(timeit.repeat(long.max, number=1, repeat=5)),
        )


def kernel(name, n, m, k, kind):
    X = rows(n, m, kind)
    targets = (
        X[:k].toarray() + 0.01 * X.mean(axis=0)
        if "sparse" in kind
        else np.ascontiguousarray(rows(k + 20, m)[:k], X.dtype)
    )
    peers = (
        {"numpy": lambda: numpy_projection(X, targets)}
        if name == "project_to_curve"
        else {peer: call for peer, call in kernel_calls(name, X, targets).items() if peer != "exactfit"}
    )

    def shares(ours, theirs, seconds):
        arithmetic, memory = machine_limits()
        size = X.data.nbytes + X.indices.nbytes if "sparse" in kind else X.nbytes
        return f"{X.size * k / seconds / arithmetic:.0%} of sgemm, {(size + 16 * n) / seconds / memory:.0%} of memory"

    function = getattr(ef, name)
    return Case(lambda n_jobs: function(X, targets, n_jobs=n_jobs), peers, shares)


def clustering(name, n, m, k, kind):
    X, w = rows(n, m, kind), weights(n, kind)

    def restarts():
        return KMeans(k, n_init=10, random_state=0).fit(X, sample_weight=w)

    def against(fit, model, seconds):
        centers = getattr(fit, "cluster_centers_", getattr(fit, "centers", None))
        ours, theirs = (np.average(ef.nearest_center(X, c)[1], weights=w) for c in (centers, model.cluster_centers_))
        return f"loss {ours / theirs:.4f} of its" + ("" if "False" in name else f", {proof(fit)}")

    peers = {"KMeans(n_init=10)": restarts}
    if name == "certify":
        labels, delta = restarts().labels_, 0.01 if "delta" in kind else None
        return Case(
            lambda n_jobs: ef.certify(X, labels, sample_weight=w, delta=delta, tol=0.01, n_jobs=n_jobs), peers, proof
        )
    if name.startswith("ExactKMeans"):
        return Case(
            lambda n_jobs: ef.ExactKMeans(k, prove="False" not in name, n_jobs=n_jobs).fit(X, sample_weight=w),
            peers,
            against,
        )
    return Case(
        lambda n_jobs: ef.kmeans(X, k, sample_weight=w, prove="False" not in name, n_jobs=n_jobs), peers, against
    )


def batch(name, n, m, k, kind):
    s = int(kind.split()[0])
    samples = rows(n * s, m, kind).reshape(n, s, m)
    w = weights((n, s), kind)
    if name == "fit_curve_batch":
        length = k * math.sqrt(samples[0].var(axis=0).sum())
        return Case(lambda n_jobs: ef.fit_curve_batch(samples, length, sample_weight=w, n_jobs=n_jobs), {}, proof)
    peers = {"a loop of KMeans": lambda: [KMeans(k).fit(X) for X in samples]} if n <= 1000 else {}
    return Case(lambda n_jobs: ef.kmeans_batch(samples, k, sample_weight=w, n_jobs=n_jobs), peers, proof)


def curve(name, n, m, k, kind):
    X, w = rows(n, m, kind), weights(n, kind)
    length = k * math.sqrt((X.power(2).mean(axis=0) if "sparse" in kind else X.var(axis=0)).sum()) if k else None
    if name == "curve_path":
        return Case(lambda n_jobs: ef.curve_path(X, prove=False, n_jobs=n_jobs), {})
    if name.startswith("PrincipalCurve"):
        return Case(lambda n_jobs: ef.PrincipalCurve(length, prove=False, n_jobs=n_jobs).fit_transform(X), {})
    peers = {'method="cvxpy"': lambda: ef.fit_curve(X, length, method="cvxpy")} if n <= 6 else {}
    return Case(
        lambda n_jobs: ef.fit_curve(X, length, sample_weight=w, prove="False" not in name, n_jobs=n_jobs),
        peers,
        lambda fit, *_: f"loss {fit.loss:.4g}" if "False" in name else proof(fit),
    )


def population(name, n, m, k, kind):
    X, family = rows(n, m, kind), ef.Curves(k) if "spiral" in kind else ef.Points(k)
    variance = X.var(axis=0).sum()
    if name == "manifold_test":
        return Case(
            lambda n_jobs: ef.manifold_test(X, family, max_loss=0.1 * variance, n_jobs=n_jobs),
            {},
            lambda test, *_: test.verdict,
        )
    return Case(
        lambda n_jobs: ef.subsample_fit(X, family, eps=0.2 * variance, n_jobs=n_jobs),
        {},
        lambda fit, *_: f"excess {fit.excess_bound / variance:.2f} of the variance from {fit.n_samples:,} rows",
    )


def codebooks(name, n, m, k, kind):
    import flash1dkmeans

    W = rows(n, m, kind)
    flash1dkmeans.kmeans_1d(W[0], k)
    return Case(
        lambda n_jobs: ef.quantize(W, k, n_jobs=n_jobs),
        {"flash1dkmeans": lambda: [flash1dkmeans.kmeans_1d(x, k) for x in W]},
        lambda fit, *_: fit.status,
    )


def path(name, n, m, k, kind):
    X, ks, prove = rows(n, m, kind), range(2, k + 1), "False" not in name
    return Case(
        lambda n_jobs: ef.kmeans_path(X, ks, prove=prove, tol=0.01, n_jobs=n_jobs),
        {"a loop of kmeans": lambda: [ef.kmeans(X, each, tol=0.01, n_jobs=1) for each in ks]}
        if prove
        else {"a loop of KMeans(n_init=10)": lambda: [KMeans(each, n_init=10).fit(X) for each in ks]},
    )


def proof_file(name, n, m, k, kind):
    X, folder = rows(n, m, kind), tempfile.TemporaryDirectory()

    def write(n_jobs, keep=folder):
        return ef.kmeans(X, k, tol=1e-4, proof=Path(keep.name, "proof.npz"), n_jobs=n_jobs)

    peers = {"kmeans with no file": lambda: ef.kmeans(X, k, tol=1e-4, n_jobs=1)}
    if name != "verify":
        return Case(write, peers, proof)
    write(1)
    return Case(
        lambda n_jobs: ef.verify(X, Path(folder.name, "proof.npz")), peers, lambda found, *_: f"gap {found.gap:.2%}"
    )


def manifold(name, n, m, k, kind):
    X = (
        ef.datasets.spiral(n, ambient_dim=m, noise=0.01)[0]
        if k == 1
        else ef.datasets.torus(n, ambient_dim=m, noise=0.003)
    )
    if name == "dimension_test":
        import skdim

        return Case(
            lambda n_jobs: ef.dimension_test(X, n_jobs=n_jobs),
            {"TwoNN": lambda: skdim.id.TwoNN().fit(X)},
            lambda test, *_: f"{test.lower} to {test.upper}",
        )
    peers = {"Isomap": lambda: Isomap(n_neighbors=12, n_components=k).fit(X)} if n <= 4000 else {}
    if name == "PrincipalManifold":
        return Case(lambda n_jobs: ef.PrincipalManifold(k, n_jobs=n_jobs).fit_transform(X), peers)
    return Case(lambda n_jobs: ef.fit_manifold(X, k, n_jobs=n_jobs), peers, lambda fit, *_: fit.topology)


def theory(name, n, m, k, kind):
    X = ef.datasets.sphere(n, m - 1)
    if name == "rademacher_complexity":
        return Case(lambda n_jobs: ef.shattering.rademacher_complexity(X, k, n_jobs=n_jobs), {})
    return Case(
        lambda n_jobs: getattr(ef.shattering, name)(X, k, 0.15, n_jobs=n_jobs),
        {},
        lambda result, *_: getattr(result, "status", ""),
    )


def formula(name, n, m, k, kind):
    if name == "bounds.sample_size":
        return Case(lambda n_jobs: ef.bounds.sample_size(ef.Manifolds(m, 100, 0.5), 0.1, 0.05), {})
    return Case(
        lambda n_jobs: ef.datasets.torus(n, ambient_dim=m, noise=0.01),
        {"drawing the noise alone": lambda: np.random.default_rng(0).standard_normal((n, m))},
    )


def command(name, n, m, k, kind):
    folder = tempfile.TemporaryDirectory()
    path = Path(folder.name, "table.csv")
    pd.DataFrame(rows(n, m, kind)).round(6).add_prefix("x").assign(label=[f"c{i % k}" for i in range(n)]).to_csv(
        path, index=False
    )
    arguments = {
        "kmeans": f"{path} -k {k} --no-prove -j {{}}",
        "certify": f"{path} --labels label -j {{}}",
        "curve": f"{path} --no-prove -j {{}}",
        "test": f"{path} -k {k} --max-loss {3 * m} -j {{}}",
        "manifold": f"{path} -d 1 -j {{}}",
        "dimension": f"{path} -j {{}}",
        "path": f"{path} -k 2-{k} --no-prove -j {{}}",
        "apply": f"{path}.json {path} -o {path}.npy",
        "verify": f"{path} {path}.npz",
        "bounds": f"-k {k} --eps 0.1",
        "demo": "-j {}",
    }[name.split()[1]]
    script = (
        "import pandas, sklearn.cluster, threadpoolctl; threadpoolctl.threadpool_limits(1);"
        f"sklearn.cluster.KMeans({k}, n_init=10).fit(pandas.read_csv({str(path)!r}).iloc[:, :-1])"
    )

    def python(*words, keep=folder):
        return subprocess.run([sys.executable, *words], stdout=subprocess.DEVNULL, check=True)

    if saved := {
        "exactfit apply": ["--no-prove", "--save-model", f"{path}.json"],
        "exactfit verify": ["--proof", f"{path}.npz"],
    }.get(name):
        python("-m", "exactfit", "kmeans", path, "-k", str(k), *saved)
    return Case(
        lambda n_jobs: python("-m", *name.split(), *arguments.format(n_jobs).split()),
        {"pandas and KMeans": lambda: python("-c", script)} if name == "exactfit kmeans" else {},
    )


# builder, call, and inputs as (n, m, k, kind). For curves, k is the length in standard deviations; 0 is the default.
TABLE = [
    (
        kernel,
        "nearest_center",
        [
            (120, 5, 3, ""),
            (60_000, 20, 12, "float32"),
            (600_000, 20, 12, "heavy tails"),
            (700_000, 1, 6, ""),
            (30_000, 96, 700, "float32"),
            (60_000, 60, 30, "column-major"),
            (60_000, 60, 30, "unscaled"),
            (1_500, 10_000, 30, "float32"),
            (200, 2_000, 8, "sparse"),
            (50_000, 10_000, 30, "sparse"),
        ],
    ),
    (
        kernel,
        "min_dot",
        [(120, 5, 3, ""), (60_000, 48, 40, "float32"), (600_000, 48, 3, ""), (50_000, 10_000, 30, "sparse")],
    ),
    (kernel, "project_to_curve", [(120, 3, 8, ""), (20_000, 10, 60, ""), (200_000, 10, 60, "float32")]),
    (
        batch,
        "kmeans_batch",
        [
            (10, 4, 3, "9 rows"),
            (1_000, 7, 4, "18 rows, weights"),
            (100_000, 3, 3, "11 rows, float32"),
            (100, 10_000, 5, "22 rows"),
            (300, 6, 5, "45 rows, heavy tails"),
        ],
    ),
    (
        clustering,
        "kmeans",
        [
            (12, 3, 3, ""),
            (40, 10_000, 4, ""),
            (90, 6, 5, "unscaled"),
            (400, 3, 6, "weights"),
            (4_000, 3, 6, "duplicates"),
            (400, 25, 6, "heavy tails"),
            (4_000, 25, 6, ""),
            (500_000, 1, 12, "heavy tails"),
            (2_000, 10_000, 7, "sparse"),
        ],
    ),
    (
        clustering,
        "kmeans(prove=False)",
        [
            (100, 4, 3, ""),
            (5_000, 12, 9, "weights"),
            (50_000, 12, 9, "unscaled"),
            (500_000, 12, 9, "float32"),
            (50_000, 3, 100, "heavy tails"),
            (50_000, 40, 7, "column-major"),
            (1_000, 10_000, 5, ""),
            (20_000, 10_000, 10, "sparse"),
        ],
    ),
    (clustering, "certify", [(30, 4, 3, ""), (3_000, 16, 7, ""), (30_000, 2, 7, "weights"), (300_000, 16, 7, "delta")]),
    (clustering, "ExactKMeans", [(150, 4, 3, ""), (1_500, 4, 8, "")]),
    (clustering, "ExactKMeans(prove=False)", [(30_000, 30, 12, "float32")]),
    (curve, "fit_curve", [(6, 3, 2, ""), (14, 10_000, 4, "spiral"), (140, 3, 6, "spiral"), (14_000, 20, 6, "spiral")]),
    (
        curve,
        "fit_curve(prove=False)",
        [
            (300, 3, 0, "spiral"),
            (30_000, 20, 9, "spiral, weights"),
            (300_000, 20, 4, "heavy tails"),
            (30_000, 1, 2, "duplicates"),
            (1_000, 10_000, 9, "spiral"),
            (5_000, 10_000, 2, "sparse"),
        ],
    ),
    (batch, "fit_curve_batch", [(10, 3, 2, "6 rows"), (1_000, 5, 3, "9 rows, weights")]),
    (curve, "curve_path", [(3_000, 8, 0, "spiral")]),
    (curve, "PrincipalCurve(prove=False)", [(3_000, 8, 0, "spiral")]),
    (codebooks, "quantize", [(4, 64, 4, "float32"), (500, 3_072, 16, "float32, heavy tails"), (20, 40_000, 8, "")]),
    (path, "kmeans_path", [(300, 3, 8, "")]),
    (path, "kmeans_path(prove=False)", [(20_000, 12, 12, "")]),
    (proof_file, "kmeans(proof=...)", [(25, 4, 3, ""), (500, 3, 9, "")]),
    (proof_file, "verify", [(25, 4, 3, ""), (500, 3, 9, "")]),
    (manifold, "fit_manifold", [(400, 3, 1, ""), (4_000, 30, 2, ""), (200_000, 30, 2, "")]),
    (manifold, "PrincipalManifold", [(4_000, 8, 1, "")]),
    (manifold, "dimension_test", [(2_000, 5, 1, ""), (20_000, 30, 2, "")]),
    (
        population,
        "manifold_test",
        [(500, 6, 7, ""), (10_000, 40, 3, ""), (100_000, 40, 3, "float32"), (10_000, 40, 7.5, "spiral")],
    ),
    (population, "subsample_fit", [(100_000, 20, 7, ""), (1_000_000, 20, 7, ""), (100_000, 20, 7.5, "spiral")]),
    (theory, "shatter_count", [(5, 4, 2, ""), (13, 9, 2, ""), (17, 10_000, 3, "")]),
    (theory, "shatter_coefficient", [(8, 5, 2, "")]),
    (theory, "largest_shattered_subset", [(30, 8, 2, "")]),
    (theory, "rademacher_complexity", [(2_000, 30, 4, "")]),
    (formula, "bounds.sample_size", [(1, 4, 1, "")]),
    (formula, "datasets.torus", [(100_000, 50, 1, "")]),
    (command, "exactfit kmeans", [(100, 4, 3, ""), (300_000, 10, 7, "")]),
    (command, "exactfit certify", [(100, 4, 3, "")]),
    (command, "exactfit curve", [(10_000, 5, 3, "spiral")]),
    (command, "exactfit test", [(10_000, 10, 7, "")]),
    (command, "exactfit path", [(10_000, 10, 9, "")]),
    (command, "exactfit apply", [(300_000, 10, 7, "")]),
    (command, "exactfit verify", [(100, 4, 3, "")]),
    (command, "exactfit manifold", [(10_000, 5, 3, "spiral")]),
    (command, "exactfit dimension", [(10_000, 5, 3, "spiral")]),
    (command, "exactfit bounds", [(1, 1, 3, "")]),
    (command, "exactfit demo", [(1, 1, 1, "")]),
]


def cases():
    """(call, a description of the input, what builds the Case) for each row."""
    for name in dir(ef):
        getattr(ef, name)  # keeps imports out of the times
    ef.kmeans(rows(200, 2), 9), ef.fit_curve(rows(5, 2), 1.0, method="cvxpy"), machine_limits()
    for builder, name, inputs in TABLE:
        for n, m, k, kind in inputs:
            letter = "dim" if builder is manifold else "L" if builder is curve or "spiral" in kind else "k"
            size = "default length" if k == 0 else f"{letter}={k}"
            label = ", ".join(filter(None, [f"{n:,} by {m:,}", size, kind])) if n > 1 else ""
            yield name, label, functools.partial(builder, name, n, m, k, kind)
