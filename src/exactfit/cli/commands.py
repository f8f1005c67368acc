"""What each command does. The first line of a command's docstring is its help."""

import dataclasses
import json
from argparse import Namespace
from collections.abc import Callable
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np

import exactfit as ef

from . import output
from .reading import read_labels, read_table
from .tables import Selection


class Exit(IntEnum):
    DONE = 0
    BAD_INPUT = 2
    NO = 3
    UNDECIDED = 4
    INTERRUPTED = 130


def kmeans(options: Namespace) -> int:
    """Cluster the rows, and prove how close to the optimum that is."""
    data = _read(options)
    fit, stopped = _solve(options, ef.kmeans, data.X, options.k, sample_weight=data.weights, tol=options.tol,
                          prove=options.prove)
    output.show(options.json, data, fit, ["status", "loss", "lower_bound", "gap", "method", "inertia"], k=options.k,
                centers=fit.centers, sizes=np.bincount(fit.labels, minlength=options.k))
    _save(options, "label", fit.labels, lambda ax: ef.plot.clusters(data.X, fit, names=data.names, ax=ax))
    return _exit(options, fit, stopped)


def certify(options: Namespace) -> int:
    """Prove how close to the optimum a given clustering is."""
    from_file = Path(options.labels).is_file()
    data = _read(options, labels=None if from_file else options.labels, also=[Path(options.labels)])
    labels = read_labels(Path(options.labels), len(data.X), options.encoding) if from_file else data.labels
    proof, stopped = _solve(options, ef.certify, data.X, labels, k=options.k, sample_weight=data.weights,
                            delta=options.delta, tol=options.tol)
    output.show(options.json, data, proof,
                ["status", "k", "loss", "lower_bound", "gap", "method", "delta", "best_loss"])
    _save(options, "label", proof.best_labels, lambda ax: ef.plot.clusters(data.X, labels, names=data.names, ax=ax)
          .set_title(f"k = {proof.k}, loss {proof.loss:.4g}, gap {100 * proof.gap:.3g}%"))
    return _exit(options, proof, stopped)


def curve(options: Namespace) -> int:
    """Fit a curve of bounded length, and give each row its position along it."""
    data = _read(options)
    fit, stopped = _solve(options, ef.fit_curve, data.X, options.length, sample_weight=data.weights,
                          closed=options.closed, start=options.start, end=options.end, tol=options.tol,
                          prove=options.prove)
    output.show(options.json, data, fit, ["status", "loss", "lower_bound", "gap", "method", "length",
                                          "max_length", "closed"], vertices=fit.vertices)
    _save(options, "position", fit.position, lambda ax: ef.plot.curve(data.X, fit, names=data.names, ax=ax))
    return _exit(options, fit, stopped)


def manifold(options: Namespace) -> int:
    """Fit a smooth manifold, find its topology, and give each row its coordinates on it."""
    data = _read(options)
    fit, stopped = _solve(options, ef.fit_manifold, data.X, options.dim, topology=options.topology, reach=options.reach,
                          volume=options.volume, sample_weight=data.weights, tol=options.tol, prove=options.prove)
    output.show(options.json, data, fit, ["topology", "dim", "reach", "volume", "status", "loss", "lower_bound", "gap",
                                          "method"])
    if options.output:
        titles = data.names if options.project else [f"coordinate_{j + 1}" for j in range(fit.dim)]
        output.write_table(options.output, titles,
                           (fit.project if options.project else fit.transform)(data.X, n_jobs=options.jobs))
    if options.plot:
        output.write_figure(options.plot,
                            lambda ax: ef.plot.surface(data.X, fit, names=data.names, ax=ax) if fit.dim <= 2
                            else ef.plot.coordinates(data.X, fit, ax=ax))
    return _exit(options, fit, stopped)


def dimension(options: Namespace) -> int:
    """Bound the dimension of the population behind the rows."""
    data = _read(options)
    result, stopped = _solve(options, ef.dimension_test, data.X, reach=options.reach, max_loss=options.max_loss,
                             delta=options.delta)
    _show_test(options, data, result)
    if options.plot:
        output.write_figure(options.plot, lambda ax: ef.plot.dimension(result, ax=ax))
    return Exit.INTERRUPTED if stopped else Exit.DONE


def test(options: Namespace) -> int:
    """Test whether the population behind the rows lies near k points, a curve or a manifold."""
    family = _family(options)
    data = _read(options)
    result, stopped = _solve(options, ef.manifold_test, data.X, family, max_loss=options.max_loss, delta=options.delta,
                             radius=options.radius, center=options.center)
    _show_test(options, data, result)
    if options.plot:
        output.write_figure(options.plot, lambda ax: ef.plot.interval(result, ax=ax), (7, 2.1))
    return Exit.INTERRUPTED if stopped else {"near": Exit.DONE, "far": Exit.NO}.get(result.verdict, Exit.UNDECIDED)


def bounds(options: Namespace) -> int:
    """Relate the number of rows to the excess loss that they guarantee, whatever the data."""
    family, radius = _family(options), 1.0 if options.radius is None else options.radius
    eps, n, delta = options.eps, options.n_samples, options.delta
    if n is None:
        n = ef.bounds.sample_size(family, eps, delta, radius=radius)
    else:
        eps = ef.bounds.excess_risk(family, n, delta, radius=radius)
    if options.json:
        print(json.dumps({"family": str(family), "n_samples": n, "eps": eps, "delta": delta, "radius": radius}))
    else:
        print(f"With {n:,} rows from a population in a ball of radius {radius:g}, the best fit of {family}\n"
              f"is within {eps:.6g} of the population's best loss, with probability {1 - delta:.12g}.")
    return Exit.DONE


def demo(options: Namespace) -> int:
    """Solve thousands of samples of real data exactly, and see how often scikit-learn misses the optimum."""
    from .. import demo

    trials = demo.run(samples=options.samples, n_jobs=options.jobs, show=(lambda line: None) if options.json else print)
    if options.json:
        print(json.dumps({"trials": [trial._asdict() for trial in trials]}))
    return Exit.DONE


def _show_test(options: Namespace, data: Selection, result: Any) -> None:
    if options.json:
        output.show(True, data, result, [field.name for field in dataclasses.fields(result)])
    else:
        print(output.provenance(data), result, sep="\n")


def _family(options: Namespace) -> Any:
    if options.points is not None:
        return ef.Points(options.points)
    if options.length is not None:
        return ef.Curves(options.length)
    if options.manifolds is None:
        return ef.IntrinsicManifolds(*options.intrinsic)
    dim, volume, reach = options.manifolds
    return ef.Manifolds(dim, None if volume == np.inf else volume, reach)


def _read(options: Namespace, labels: str | None = None, also: list[Path] | None = None) -> Selection:
    """Check the outputs first, so that no search is wasted on a result that cannot be saved."""
    output.check_destinations(getattr(options, "output", None), options.plot, [options.file, *(also or [])])
    table = read_table(options.file, encoding=options.encoding, skip=options.skip, delimiter=options.delimiter,
                       header=options.header, decimal=options.decimal)
    return table.select(options.columns, getattr(options, "weights", None), labels)


def _solve(options: Namespace, solver: Callable[..., Any], *args: Any, **keywords: Any) -> tuple[Any, bool]:
    """The result, and whether Ctrl-C cut it short."""
    try:
        return solver(*args, **keywords, time_limit=options.time_limit, n_jobs=options.jobs, rng=options.seed,
                      progress=options.progress), False
    except KeyboardInterrupt as interrupt:
        if not hasattr(interrupt, "result"):
            raise
        return interrupt.result, True


def _save(options: Namespace, title: str, values: np.ndarray, draw: Callable[[Any], object]) -> None:
    if options.output:
        output.write_table(options.output, [title], values)
    if options.plot:
        output.write_figure(options.plot, draw)


def _exit(options: Namespace, result: Any, interrupted: bool) -> Exit:
    if interrupted:
        return Exit.INTERRUPTED
    if not options.require_proof or result.status in ("optimal", "confident"):
        return Exit.DONE
    return Exit.NO if result.status == "suboptimal" else Exit.UNDECIDED
