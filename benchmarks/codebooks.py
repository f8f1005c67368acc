"""Codebooks beside flash1dkmeans, jenkspy, faiss and SuperKMeans, on one thread: python benchmarks/codebooks.py

With --tokens it trains indexes of distilgpt2's token embeddings instead, and with --model it runs the guide's examples.
Both download that model.
"""

import re
import sys
import time
from pathlib import Path

import faiss
import flash1dkmeans
import jenkspy
import numpy as np
import superkmeans
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from sklearn.datasets import load_sample_image
from threadpoolctl import threadpool_limits

import exactfit as ef

RNG = np.random.default_rng(0)


def timed(call, *args, repeats=3, **keywords):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = call(*args, **keywords)
        times.append(time.perf_counter() - started)
    return result, min(times)


def by_flash(W, weights, k):
    return [flash1dkmeans.kmeans_1d(x, k, sample_weights=w, random_state=0) for x, w in zip(W, weights, strict=True)]


def lines():
    print("| values in a row | k | ns a value | speed-up | its loss over ours |\n|--:|--:|--:|--:|--:|")
    for n, k in (32, 4), (256, 8), (1024, 16), (4096, 16), (4096, 256), (14_336, 8), (50_000, 16):
        shape = (300_000 // (n + 400), n)
        W, weights = RNG.laplace(size=shape).astype("f4"), RNG.exponential(size=shape).astype("f4")
        (ours, seconds), (theirs, peer) = (
            timed(ef.quantize, W, k, sample_weight=weights, n_jobs=1),
            timed(by_flash, W, weights, k),
        )
        losses = np.average((W - [centers[labels] for centers, labels in theirs]) ** 2, axis=1, weights=weights)
        print(
            f"| {n:,} | {k} | {1e9 * seconds / W.size:.0f} | {peer / seconds:.1f}x | "
            f"{losses.sum() / ours.loss.sum():.2f} |"
        )


def by_faiss(X, k):
    model = faiss.Kmeans(X.shape[1], k, min_points_per_centroid=1)
    model.train(X)
    return model.centroids


def by_superkmeans(X, k):
    return superkmeans.SuperKMeans(k, X.shape[1], hierarchical=False, sampling_fraction=1.0, n_threads=1).train(X)


def many_centers():
    photo = load_sample_image("flower.jpg").astype("f4")
    topics = RNG.standard_normal((1500, 768)) / np.arange(1, 769) ** 0.4
    print("\n| data | shape | k | peer | its seconds | our share of them | our loss over its |")
    print("|---|---|--:|---|--:|--:|--:|")
    for name, rows, k in [
        ("colours", photo.reshape(-1, 3), 128),
        ("Laplace noise", RNG.laplace(size=(60_000, 16)), 4096),
        ("patches", np.lib.stride_tricks.sliding_window_view(photo, (4, 4, 3))[::2, ::2, 0].reshape(-1, 48), 512),
        ("topics", topics[RNG.integers(1500, size=20_000)] + 0.15 * RNG.standard_normal((20_000, 768)), 128),
    ]:
        X = np.ascontiguousarray(rows, np.float32)
        for peer, train in ("faiss", by_faiss), ("SuperKMeans", by_superkmeans):
            centers, seconds = timed(train, X, k, repeats=2)
            fit, ours = timed(ef.kmeans, X, k, prove=False, time_limit=seconds / 2, n_jobs=1, repeats=1)
            ratio = ef.nearest_center(X, fit.centers)[1].mean() / ef.nearest_center(X, centers)[1].mean()
            print(
                f"| {name} | {len(X):,} x {X.shape[1]} | {k:,} | {peer} | {seconds:.2f} | "
                f"{ours / seconds:.2f} | {ratio:.3f} |"
            )


def breaks():
    values = RNG.gamma(2, size=20_000)
    (ours, seconds), (theirs, peer) = timed(ef.natural_breaks, values, 6), timed(jenkspy.jenks_breaks, values, 6)
    same = np.allclose(ours.breaks, theirs)
    print(f"\nSix classes of 20,000 values: {1e3 * seconds:.1f} ms, {peer / seconds:.0f}x jenkspy; same breaks: {same}")


def probes():
    print("\n| queries | columns | centres | count | times faiss.knn |\n|--:|--:|--:|--:|--:|")
    for n, m, k, count in (
        (1, 96, 2048, 16),
        (1, 1024, 512, 8),
        (32, 256, 4096, 16),
        (8000, 16, 512, 8),
        (8000, 96, 2048, 16),
        (2000, 768, 2048, 64),
    ):
        X, centers = RNG.standard_normal((n, m), "f4"), RNG.standard_normal((k, m), "f4")
        repeats = 5 if n > 100 else 200
        seconds = timed(ef.nearest_centers, X, centers, count, n_jobs=1, repeats=repeats)[1]
        peer = timed(faiss.knn, X, centers, count, repeats=repeats)[1]
        print(f"| {n:,} | {m:,} | {k:,} | {count} | {peer / seconds:.1f}x |")


def quality(X, centers):
    """The loss, and how many times more rows a query scans than with equal lists."""
    labels, squares = ef.nearest_center(X, centers)
    return np.array([squares.mean(), len(centers) * ((np.bincount(labels) / len(X)) ** 2).sum()])


def tokens():
    with safe_open(hf_hub_download("distilbert/distilgpt2", "model.safetensors"), "np") as model:
        X = RNG.permutation(model.get_tensor("transformer.wte.weight"))
    print("| k | SuperKMeans | its seconds | our share of them | our loss over its | our imbalance | its imbalance |")
    print("|--:|---|--:|--:|--:|--:|--:|")
    for k, mode in (256, "hierarchical"), (1024, "hierarchical"), (4096, "hierarchical"), (1024, "flat"):
        options = (
            {"hierarchical": True} if mode == "hierarchical" else {"hierarchical": False, "sampling_fraction": 1.0}
        )
        centers, seconds = timed(superkmeans.SuperKMeans(k, X.shape[1], n_threads=1, **options).train, X, repeats=1)
        fit, ours = timed(ef.kmeans, X, k, prove=False, time_limit=seconds / 2, n_jobs=1, repeats=1)
        own, peer = quality(X, fit.centers), quality(X, centers)
        print(
            f"| {k:,} | {mode} | {seconds:.2f} | {ours / seconds:.2f} | {own[0] / peer[0]:.3f} | {own[1]:.1f} | "
            f"{peer[1]:.1f} |"
        )


if __name__ == "__main__":
    if "--model" in sys.argv:
        guide, names = (Path(__file__).parents[1] / "docs" / "codebooks.md").read_text(), {}
        for block in re.findall(r"^```py(?:thon)?\n(.*?)^```", guide, re.MULTILINE | re.DOTALL):
            print(f"{timed(exec, block, names, repeats=1)[1]:.1f} s")
    else:
        with threadpool_limits(1):
            for table in [tokens] if "--tokens" in sys.argv else [lines, breaks, many_centers, probes]:
                table()
