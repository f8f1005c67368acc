"""The rows of table.py: inputs that nothing was tuned to, and the peer or baseline for each."""

import compileall
import contextlib
import functools
import io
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
from peers import kernel_calls, numpy_projection, numpy_segments
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import KDTree, distance_matrix
from sklearn.cluster import KMeans
from sklearn.manifold import Isomap
from sklearn.neighbors import NearestNeighbors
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
    if "tree" in kind:
        return ef.datasets.tree(n, 3, ambient_dim=m, noise=0.06 / math.sqrt(m + 8), rng=rng)[0]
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


def probes(name, n, m, k, kind):
    import faiss

    X, count = rows(n, m, kind), int(kind.split()[0])
    centers = np.ascontiguousarray(rows(k + 20, m)[:k], X.dtype)
    peers = {
        method: functools.partial(NearestNeighbors(n_neighbors=count, algorithm=method).fit(centers).kneighbors, X)
        for method in ["brute", *["kd_tree"] * (m <= 8)]
    }
    peers = {f"scikit-learn's {method}": call for method, call in peers.items()}
    if X.dtype == np.float32:
        peers["faiss"] = lambda: faiss.knn(X, centers, count)
    if m <= 8:
        peers["scipy's KDTree"] = lambda: KDTree(centers).query(X, count)
    return Case(lambda n_jobs: ef.nearest_centers(X, centers, count, n_jobs=n_jobs), peers)


def segments(name, n, m, k, kind):
    """A spanning tree of k + 1 rows, with its edges in no useful order."""
    import shapely

    X = rows(n, m, kind)
    vertices = rows(k + 1, m)
    edges = np.transpose(minimum_spanning_tree(distance_matrix(vertices, vertices)).nonzero())
    peers = {"numpy": lambda: numpy_segments(X, vertices[edges[:, 0]], vertices[edges[:, 1]])} if n * k < 3e7 else {}
    if m == 2:
        points, lines = shapely.points(X), shapely.linestrings(vertices[edges])
        peers["shapely"] = lambda: shapely.STRtree(lines).query_nearest(points, return_distance=True, all_matches=False)
    return Case(lambda n_jobs: ef.project_to_segments(X, vertices, edges, n_jobs=n_jobs), peers)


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


def limited(name, n, m, k, kind):
    """`kind` begins with the share by which a size may differ from the mean. The peer has one start on large input."""
    from k_means_constrained import KMeansConstrained

    slack = float(kind.split("%")[0].split()[-1]) / 100
    starts = 10 if n * k <= 20_000 else 1

    def limits(size, counts=(k,)):
        return {
            "min_size": int((1 - slack) * size / max(counts)),
            "max_size": math.ceil((1 + slack) * size / min(counts)),
        }

    def peer(X, count=k, counts=(k,)):
        return KMeansConstrained(count, *limits(len(X), counts).values(), n_init=starts, random_state=0).fit(X).labels_

    def loss(X, labels):
        return sum(X[labels == label].var(axis=0).sum() * size for label, size in enumerate(np.bincount(labels)))

    title, options = f"KMeansConstrained(n_init={starts})", {"prove": "False" not in name, "tol": 0.01}
    if name.startswith("kmeans_batch"):
        size = int(kind.split(", ")[1].split()[0])
        samples = rows(n * size, m, kind).reshape(n, size, m)
        return Case(
            lambda n_jobs: ef.kmeans_batch(samples, k, **limits(size), n_jobs=n_jobs),
            {f"a loop of {title}": lambda: [peer(X) for X in samples]},
            proof,
        )
    X = rows(n, m, kind)
    if name.startswith("kmeans_path"):
        ks = range(k // 2, k + 1)
        return Case(
            lambda n_jobs: ef.kmeans_path(X, ks, **limits(n, ks), **options, n_jobs=n_jobs),
            {f"a loop of {title}": lambda: [peer(X, count, ks) for count in ks]},
        )
    if name.startswith("certify"):
        labels = peer(X)
        return Case(lambda n_jobs: ef.certify(X, labels, **limits(n), tol=0.01, n_jobs=n_jobs), {}, proof)

    def fit(n_jobs):
        if name.startswith("ExactKMeans"):
            return ef.ExactKMeans(k, **limits(n), **options, n_jobs=n_jobs).fit(X)
        return ef.kmeans(X, k, **limits(n), **options, n_jobs=n_jobs)

    def against(ours, theirs, seconds):
        ratio = loss(X, getattr(ours, "labels_", getattr(ours, "labels", None))) / loss(X, theirs)
        return f"loss {ratio:.4f} of its" + (f", {proof(ours)}" if options["prove"] else "")

    return Case(fit, {title: lambda: peer(X)}, against)


def breaks(name, n, m, k, kind):
    import ckmeans
    import ckwrap
    import jenkspy

    values = rows(n, m, kind).ravel()
    peers = {"ckmeans": lambda: ckmeans.ckmeans(values, k), "ckwrap": lambda: ckwrap.ckmeans(values, k)}
    if n <= 5000:
        peers["jenkspy"] = lambda: jenkspy.jenks_breaks(values, k)
    return Case(lambda n_jobs: ef.natural_breaks(values, k), peers, lambda fit, *_: fit.status)


def tree(name, n, m, k, kind):
    """The peers get 50 nodes, and no choice of the leaves. They are run once first, as both compile."""
    import elpigraph
    import simpleppt

    def quietly(fit, X):
        with contextlib.redirect_stdout(io.StringIO()), np.errstate(all="ignore"):
            return fit(X)

    fits = {"simpleppt": lambda X: simpleppt.ppt(X, Nodes=50, sigma=0.01, seed=0, progress=False)}
    if n <= 300:  # beyond that it is far behind, and takes minutes
        fits["elpigraph"] = lambda X: elpigraph.computeElasticPrincipalTree(X, 50)
    X, prove = rows(n, m, kind), "False" not in name
    for fit in fits.values():
        quietly(fit, X[:100])
    peers = {peer: functools.partial(quietly, fit, X) for peer, fit in fits.items()}
    if name.startswith("PrincipalTree"):
        return Case(lambda n_jobs: ef.PrincipalTree(prove=prove, n_jobs=n_jobs).fit_transform(X), peers)
    return Case(
        lambda n_jobs: ef.fit_tree(X, leaves=k or None, prove=prove, n_jobs=n_jobs),
        peers,
        lambda fit, *_: f"{fit.leaves} leaves" + (f", {proof(fit)}" if prove else ""),
    )


def estimate(name, n, m, k, kind):
    import skdim

    X = ef.datasets.sphere(n, k, ambient_dim=m, noise=0.001)
    sample = X[:5000]  # as one would give a peer whose cost grows with the square
    return Case(
        lambda n_jobs: ef.estimate_dimension(X, n_jobs=n_jobs),
        {"TwoNN" if n <= 5000 else "TwoNN on 5,000": lambda: skdim.id.TwoNN().fit(sample)},
        lambda ours, theirs, _: f"{ours.dimension}, against {theirs.dimension_:.1f}",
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
    family = ef.Trees(k, 5) if "tree" in kind else family
    groups = np.arange(n) // 10 if "groups" in kind else None
    variance = X.var(axis=0).sum()
    if name == "manifold_test":
        return Case(
            lambda n_jobs: ef.manifold_test(X, family, max_loss=0.1 * variance, groups=groups, n_jobs=n_jobs),
            {},
            lambda test, *_: test.verdict,
        )
    return Case(
        lambda n_jobs: ef.subsample_fit(X, family, eps=0.2 * variance, groups=groups, n_jobs=n_jobs),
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
    if "tree" in kind:
        X = rows(n, m, kind)
    if "pieces" in kind:
        X[:, 0] += 4 * np.random.default_rng(0).integers(3, size=n)
    if name == "dimension_test":
        import skdim

        groups = np.arange(n) // 10 if "groups" in kind else None
        return Case(
            lambda n_jobs: ef.dimension_test(X, groups=groups, n_jobs=n_jobs),
            {"TwoNN": lambda: skdim.id.TwoNN().fit(X)},
            lambda test, *_: f"{test.lower} to {test.upper}",
        )
    peers = (
        {"Isomap": lambda: Isomap(n_neighbors=12, n_components=k).fit(X)} if n <= 4000 and "pieces" not in kind else {}
    )
    topology = "free" if "free" in name else None
    if name == "PrincipalManifold":
        return Case(lambda n_jobs: ef.PrincipalManifold(k, n_jobs=n_jobs).fit_transform(X), peers)
    return Case(
        lambda n_jobs: ef.fit_manifold(X, k, topology=topology, n_jobs=n_jobs), peers, lambda fit, *_: fit.topology
    )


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
    draw = getattr(ef.datasets, name.split(".")[1])
    return Case(
        lambda n_jobs: draw(n, ambient_dim=m, noise=0.01),
        {"drawing the noise alone": lambda: np.random.default_rng(0).standard_normal((n, m))},
    )


def command(name, n, m, k, kind):
    k = k or 3  # for the column of labels, where the command takes no k
    compileall.compile_dir(ef.__path__[0], quiet=1)  # as pip does, and has done for the peers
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
        "breaks": f"{path} -c 1 -k {k}",
        "tree": f"{path} --no-prove -j {{}}",
        "bounds": f"-k {k} --eps 0.1",
        "demo": "-j {}",
    }[name.split()[1]]
    peer, module, call = {
        "exactfit kmeans": ("KMeans", "sklearn.cluster", f"KMeans({k}, n_init=10).fit(X)"),
        "exactfit kmeans --max-size": (
            "KMeansConstrained",
            "k_means_constrained",
            f"KMeansConstrained({k}, size_max={n // k + 1}).fit(X)",
        ),
        "exactfit breaks": ("ckmeans", "ckmeans", f"ckmeans(X[:, 0].copy(), {k})"),
        "exactfit tree": ("simpleppt", "simpleppt", "ppt(X, Nodes=50, sigma=0.01, progress=False)"),
        "exactfit dimension --estimate-only": ("TwoNN", "skdim.id", "TwoNN().fit(X)"),
    }.get(name, (None,) * 3)
    script = (
        f"import pandas, {module}, threadpoolctl; threadpoolctl.threadpool_limits(1);"
        f"X = pandas.read_csv({str(path)!r}).iloc[:, :-1].to_numpy(); {module}.{call}"
    )
    words = [*name.split(), *[str(n // k + 1)] * name.endswith("--max-size")]

    def python(*words, keep=folder):
        return subprocess.run([sys.executable, *words], stdout=subprocess.DEVNULL, check=True)

    if saved := {
        "exactfit apply": ["--no-prove", "--save-model", f"{path}.json"],
        "exactfit verify": ["--proof", f"{path}.npz"],
    }.get(name):
        python("-m", "exactfit", "kmeans", path, "-k", str(k), *saved)
    return Case(
        lambda n_jobs: python("-m", *words, *arguments.format(n_jobs).split()),
        {f"pandas and {peer}": lambda: python("-c", script)} if peer else {},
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
        probes,
        "nearest_centers",
        [
            (100, 5, 20, "3 nearest"),
            (1, 128, 4_096, "16 nearest, float32"),
            (20_000, 96, 1_000, "8 nearest, float32"),
            (5_000, 96, 4_000, "100 nearest, float32"),
            (100_000, 20, 50, "2 nearest"),
            (50_000, 3, 10_000, "10 nearest"),
        ],
    ),
    (segments, "project_to_segments", [(120, 3, 8, ""), (20_000, 20, 100, ""), (50_000, 2, 2_000, "")]),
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
    (
        limited,
        "kmeans(limits, prove=False)",
        [
            (60, 4, 3, "sizes within 0%"),
            (300, 8, 5, "sizes within 0%"),
            (400, 2, 20, "sizes within 10%, heavy tails"),
            (2_000, 30, 4, "sizes within 20%"),
            (5_000, 2, 40, "sizes within 5%"),
            (30_000, 24, 10, "sizes within 0%, float32"),
        ],
    ),
    (limited, "kmeans(limits)", [(16, 3, 4, "sizes within 0%"), (200, 6, 4, "sizes within 10%")]),
    (limited, "certify(limits)", [(200, 6, 4, "sizes within 10%")]),
    (
        limited,
        "kmeans_batch(limits)",
        [(30, 3, 3, "sizes within 0%, 12 rows"), (10, 5, 2, "sizes within 20%, 30 rows")],
    ),
    (limited, "kmeans_path(limits, prove=False)", [(1_000, 6, 8, "sizes within 10%")]),
    (limited, "ExactKMeans(limits, prove=False)", [(1_000, 12, 6, "sizes within 10%")]),
    (
        breaks,
        "natural_breaks",
        [(50, 1, 5, ""), (3_000, 1, 7, "heavy tails"), (100_000, 1, 5, "duplicates"), (1_000_000, 1, 9, "heavy tails")],
    ),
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
    (
        tree,
        "fit_tree(prove=False)",
        [
            (300, 2, 0, "tree"),
            (2_000, 10, 0, "tree"),
            (2_000, 10, 5, "tree"),
            (3_000, 10, 0, ""),
            (3_000, 500, 0, "tree"),
            (60_000, 30, 0, "tree"),
        ],
    ),
    (tree, "fit_tree", [(2_000, 10, 0, "tree")]),
    (tree, "PrincipalTree(prove=False)", [(5_000, 20, 0, "tree")]),
    (codebooks, "quantize", [(4, 64, 4, "float32"), (500, 3_072, 16, "float32, heavy tails"), (20, 40_000, 8, "")]),
    (path, "kmeans_path", [(300, 3, 8, "")]),
    (path, "kmeans_path(prove=False)", [(20_000, 12, 12, "")]),
    (proof_file, "kmeans(proof=...)", [(25, 4, 3, ""), (500, 3, 9, "")]),
    (proof_file, "verify", [(25, 4, 3, ""), (500, 3, 9, "")]),
    (
        manifold,
        "fit_manifold",
        [(400, 3, 1, ""), (4_000, 30, 2, ""), (200_000, 30, 2, ""), (1_000, 10, 1, "tree"), (4_000, 10, 1, "3 pieces")],
    ),
    (manifold, 'fit_manifold(topology="free")', [(500, 3, 2, ""), (4_000, 30, 2, ""), (100_000, 30, 2, "")]),
    (manifold, "PrincipalManifold", [(4_000, 8, 1, "")]),
    (manifold, "dimension_test", [(2_000, 5, 1, ""), (20_000, 30, 2, ""), (20_000, 5, 1, "groups")]),
    (
        estimate,
        "estimate_dimension",
        [(200, 4, 2, ""), (2_000, 5, 3, ""), (3_000, 40, 12, ""), (2_000, 2_000, 5, ""), (500_000, 30, 6, "")],
    ),
    (
        population,
        "manifold_test",
        [
            (500, 6, 7, ""),
            (10_000, 40, 3, ""),
            (100_000, 40, 3, "float32"),
            (10_000, 40, 7.5, "spiral"),
            (100_000, 40, 3, "groups"),
            (10_000, 10, 3, "tree"),
        ],
    ),
    (
        population,
        "subsample_fit",
        [(100_000, 20, 7, ""), (1_000_000, 20, 7, ""), (100_000, 20, 7.5, "spiral"), (100_000, 10, 3, "tree")],
    ),
    (theory, "shatter_count", [(5, 4, 2, ""), (13, 9, 2, ""), (17, 10_000, 3, "")]),
    (theory, "shatter_coefficient", [(8, 5, 2, "")]),
    (theory, "largest_shattered_subset", [(30, 8, 2, "")]),
    (theory, "rademacher_complexity", [(2_000, 30, 4, "")]),
    (formula, "bounds.sample_size", [(1, 4, 1, "")]),
    (formula, "datasets.torus", [(100_000, 50, None, "")]),
    (formula, "datasets.tree", [(100_000, 50, None, "")]),
    (command, "exactfit kmeans", [(100, 4, 3, ""), (300_000, 10, 7, "")]),
    (command, "exactfit kmeans --max-size", [(1_000, 5, 6, "")]),
    (command, "exactfit breaks", [(100, 2, 5, ""), (300_000, 2, 5, "")]),
    (command, "exactfit tree", [(3_000, 10, None, "tree")]),
    (command, "exactfit dimension --estimate-only", [(3_000, 10, None, "")]),
    (command, "exactfit certify", [(100, 4, 3, "")]),
    (command, "exactfit curve", [(10_000, 5, None, "spiral")]),
    (command, "exactfit test", [(10_000, 10, 7, "")]),
    (command, "exactfit path", [(10_000, 10, 9, "")]),
    (command, "exactfit apply", [(300_000, 10, 7, "")]),
    (command, "exactfit verify", [(100, 4, 3, "")]),
    (command, "exactfit manifold", [(10_000, 5, None, "spiral")]),
    (command, "exactfit dimension", [(10_000, 5, None, "spiral")]),
    (command, "exactfit bounds", [(1, 1, 3, "")]),
    (command, "exactfit demo", [(1, 1, 1, "")]),
]
LETTERS = {manifold: "dim", estimate: "dim", curve: "L", tree: "leaves", segments: "edges"}  # what k is


def cases():
    """(call, a description of the input, what builds the Case) for each row."""
    for name in dir(ef):
        getattr(ef, name)  # keeps imports out of the times
    ef.kmeans(rows(200, 2), 9), ef.fit_curve(rows(5, 2), 1.0, method="cvxpy"), machine_limits()
    for builder, name, inputs in TABLE:
        for n, m, k, kind in inputs:
            letter = LETTERS.get(builder, "L" if "spiral" in kind or "tree" in kind else "k")
            size = "default length" if k == 0 else "" if k is None else f"{letter}={k:,}"
            label = ", ".join(filter(None, [f"{n:,} by {m:,}", size, kind])) if n > 1 or builder is probes else ""
            yield name, label, functools.partial(builder, name, n, m, k, kind)
