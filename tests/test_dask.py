"""A real cluster of worker processes on loopback."""

import dataclasses
import os
from concurrent.futures import Executor

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster

import exactfit as ef


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            scheduler_port=0,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


class Watched(Executor):
    """Counts the pieces of work. Given a marker file, it has the first worker to start a second piece die."""

    def __init__(self, client, marker=None):
        self.inner, self.marker, self.pieces = client.get_executor(pure=False), marker, 0

    def submit(self, task, *args):
        self.pieces += 1
        marker = self.marker if self.pieces == 2 else None

        def piece(*args):
            if marker is not None and not marker.exists():
                marker.touch()
                os._exit(1)
            return task(*args)

        return self.inner.submit(piece, *args)


def assert_same(first, second):
    for field in dataclasses.fields(first):
        if field.name not in ("witness", "fits"):
            np.testing.assert_equal(getattr(first, field.name), getattr(second, field.name), field.name)


JOBS = {
    "kmeans_batch": lambda rng, **on: ef.kmeans_batch(rng.standard_normal((3000, 14, 5)), 3, **on),
    "fit_curve_batch": lambda rng, **on: ef.fit_curve_batch(rng.standard_normal((100, 7, 2)), 2.0, **on),
    "blocks": lambda rng, **on: ef.kmeans(ef.datasets.blobs(3000, 4, ambient_dim=30, noise=0.2)[0], 4, tol=0.02, **on),
    "manifold_test": lambda rng, **on: ef.manifold_test(
        ef.datasets.sphere(3000, 9), ef.Points(3), max_loss=0.55, radius=1.001, **on
    ),
}


@pytest.mark.parametrize("job", JOBS)
def test_a_cluster_gives_the_local_result(client, job):
    executor = Watched(client)
    assert_same(JOBS[job](np.random.default_rng(0), executor=executor), JOBS[job](np.random.default_rng(0)))
    assert executor.pieces > 0


def test_a_worker_that_dies_changes_nothing(client, tmp_path):
    job, marker = JOBS["kmeans_batch"], tmp_path / "died"
    assert_same(job(np.random.default_rng(0), executor=Watched(client, marker)), job(np.random.default_rng(0)))
    assert marker.exists()


def test_a_client_is_accepted_as_the_executor(client, rng):
    samples = rng.standard_normal((50, 8, 2))
    assert_same(ef.kmeans_batch(samples, 2, executor=client), ef.kmeans_batch(samples, 2))


@pytest.mark.parametrize("kernel", [ef.nearest_center, ef.min_dot, ef.project_to_curve])
def test_kernels_map_over_chunks(client, kernel, rng):
    X, targets = rng.standard_normal((1000, 6)), rng.standard_normal((5, 6))
    lazy = kernel(da.from_array(X, (300, 4)), targets)
    for got, expected in zip(dask.compute(*lazy, scheduler=client), kernel(X, targets), strict=True):
        np.testing.assert_array_equal(got, expected, strict=True)
    X[777, 2] = np.nan
    with pytest.raises(ValueError, match="row 777"):
        kernel(da.from_array(X, 300), targets)[1].compute(scheduler="sync")


def test_an_array_too_large_to_load():
    X = da.broadcast_to(da.ones((1, 8), chunks=-1), (10**11, 8), chunks=(10**7, 8))
    assert ef.nearest_center(X, np.eye(8))[1].shape == (10**11,)


def test_subsample_fit_draws_the_same_rows_from_dask(client):
    X = ef.datasets.blobs(50_000, 3, ambient_dim=5)[0]
    with client.as_current(), dask.config.set(scheduler=client):
        remote = ef.subsample_fit(da.from_array(X, 10_000), ef.Points(3), eps=0.1, radius=1.2)
    local = ef.subsample_fit(X, ef.Points(3), eps=0.1, radius=1.2)
    np.testing.assert_array_equal(remote.fit.centers, local.fit.centers)
    assert remote.excess_bound == local.excess_bound <= 0.1
