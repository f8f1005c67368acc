"""What each command does. The first line of a command's docstring is its help."""

import dataclasses
import functools
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import Any

import numpy as np

import exactfit as ef

from .._core import checks
from . import output, report
from .inputs import Input, read_input
from .model_files import read_model, write_model
from .models import Model


class Exit(IntEnum):
    DONE = 0
    BAD_INPUT = 2
    NO = 3
    UNDECIDED = 4
    INTERRUPTED = 130


def kmeans(options: Namespace) -> int:
    """Cluster the rows, and prove how close to the optimum that is."""
    given = read_input(options)
    fit, stopped = _solve(
        options,
        ef.kmeans,
        given.X,
        options.k,
        sample_weight=given.data.weights,
        tol=options.tol,
        prove=options.prove,
        proof=options.proof,
    )
    centers, sizes = given.scaling.undo(fit.centers), np.bincount(fit.labels, minlength=options.k)
    with _showing(
        options,
        given,
        fit,
        ["status", "loss", "lower_bound", "gap", "method", "inertia"],
        report.centers_in_lines(given.data.names, centers, sizes),
        k=options.k,
        centers=centers,
        sizes=sizes,
    ):
        _save_model(options, given, fit.centers)
        _save_rows(options, given, ["label"], fit.labels)
        _save_plot(options, lambda ax: ef.plot.clusters(given.X, fit, names=given.axis_names, ax=ax))
    return _exit(options, fit, stopped)


def path(options: Namespace) -> int:
    """Cluster the rows for each of several k, and show how the loss falls."""
    given = read_input(options)
    if (most := max(span[-1] for span in options.k)) > len(given.X):
        raise ValueError(f"-k goes up to {most:,}, but there are only {len(given.X):,} rows")
    result, stopped = _solve(
        options,
        ef.kmeans_path,
        given.X,
        sorted({k for span in options.k for k in span}),
        sample_weight=given.data.weights,
        tol=options.tol,
        prove=options.prove,
    )
    values = {name: getattr(result, name) for name in ("ks", "loss", "lower_bound", "gap", "status", "method")}
    try:
        _save_plot(options, lambda ax: ef.plot.loss_path(result, ax=ax))
    finally:
        report.show(
            options, {**values, "standardization": given.scaling.record()}, report.path_in_lines(result), given.data
        )
    return max(_exit(options, fit, stopped) for fit in result.fits)


def certify(options: Namespace) -> int:
    """Prove how close to the optimum a given clustering is."""
    given = read_input(options)
    labels = given.data.labels
    proof, stopped = _solve(
        options,
        ef.certify,
        given.X,
        labels,
        k=options.k,
        sample_weight=given.data.weights,
        delta=options.delta,
        tol=options.tol,
        proof=options.proof,
    )
    with _showing(options, given, proof, ["status", "k", "loss", "lower_bound", "gap", "method", "delta", "best_loss"]):
        _save_rows(options, given, ["label"], proof.best_labels)
        _save_plot(
            options,
            lambda ax: ef.plot.clusters(given.X, labels, names=given.axis_names, ax=ax).set_title(
                f"k = {proof.k}, loss {proof.loss:.4g}, gap {100 * proof.gap:.3g}%"
            ),
        )
    return _exit(options, proof, stopped)


def verify(options: Namespace) -> int:
    """Recompute the loss and the lower bound from the rows and a proof file, without the solver."""
    tol = None if options.tol is None else checks.tolerance(options.tol)
    given = read_input(options)
    checked = ef.verify(given.X, options.proof_file, sample_weight=given.data.weights)
    total = len(given.X) if given.data.weights is None else float(given.data.weights.sum())
    values = {name: getattr(checked, name) for name in ("k", "loss", "lower_bound", "gap", "method")}
    values |= {"inertia": checked.loss * total, "inertia_bound": checked.lower_bound * total}
    note = (
        None
        if checked.same_data
        else (
            "The proof was written for other rows or weights, which may widen the gap. "
            "Give the options that chose and scaled them then."
        )
    )
    report.show(
        options,
        {**values, "same_data": checked.same_data, "standardization": given.scaling.record()},
        report.in_lines({**values, "note": note}),
        given.data,
    )
    return Exit.DONE if tol is None or checked.gap <= tol else Exit.UNDECIDED


def curve(options: Namespace) -> int:
    """Fit a curve of bounded length, and give each row its position along it."""
    given = read_input(options)
    fit, stopped = _solve(
        options,
        ef.fit_curve,
        given.X,
        options.length,
        sample_weight=given.data.weights,
        closed=options.closed,
        start=given.point(options.start, "start"),
        end=given.point(options.end, "end"),
        tol=options.tol,
        prove=options.prove,
    )
    with _showing(
        options,
        given,
        fit,
        ["status", "loss", "lower_bound", "gap", "method", "length", "max_length", "closed", "note"],
        vertices=given.scaling.undo(fit.vertices),
    ):
        _save_model(options, given, fit.vertices)
        _save_rows(options, given, ["position"], fit.position)
        _save_plot(options, lambda ax: ef.plot.curve(given.X, fit, names=given.axis_names, ax=ax))
    return _exit(options, fit, stopped)


def manifold(options: Namespace) -> int:
    """Fit a smooth manifold, find its topology, and give each row its coordinates on it."""
    given = read_input(options)
    fit, stopped = _solve(
        options,
        ef.fit_manifold,
        given.X,
        options.dim,
        topology=options.topology,
        reach=options.reach,
        volume=options.volume,
        sample_weight=given.data.weights,
        tol=options.tol,
        prove=options.prove,
    )
    with _showing(
        options, given, fit, ["topology", "dim", "reach", "volume", "status", "loss", "lower_bound", "gap", "method"]
    ):
        _save_places(options, given, _save_model(options, given, fit))
        _save_plot(
            options,
            lambda ax: (
                ef.plot.surface(given.X, fit, names=given.axis_names, ax=ax)
                if fit.dim <= 2
                else ef.plot.coordinates(given.X, fit, ax=ax)
            ),
        )
    return _exit(options, fit, stopped)


def apply(options: Namespace) -> int:
    """Give new rows their clusters, positions or coordinates under a saved model."""
    model = read_model(options.model)
    given = read_input(options, model)
    values = {"kind": model.kind, "loss": float(model.squared_distance(given.X, options.jobs).mean())}
    _save_places(options, given, model)
    report.show(options, {**values, "standardization": model.scaling.record()}, report.in_lines(values), given.data)
    return Exit.DONE


def dimension(options: Namespace) -> int:
    """Bound the dimension of the population behind the rows."""
    given = read_input(options)
    result, stopped = _solve(
        options, ef.dimension_test, given.X, reach=options.reach, max_loss=options.max_loss, delta=options.delta
    )
    with _showing(options, given, result):
        _save_plot(options, lambda ax: ef.plot.dimension(result, ax=ax))
    return Exit.INTERRUPTED if stopped else Exit.DONE


def test(options: Namespace) -> int:
    """Test whether the population behind the rows lies near k points, a curve or a manifold."""
    family = _family(options)
    given = read_input(options)
    result, stopped = _solve(
        options,
        ef.manifold_test,
        given.X,
        family,
        max_loss=options.max_loss,
        delta=options.delta,
        radius=options.radius,
        center=options.center,
    )
    with _showing(options, given, result):
        _save_plot(options, lambda ax: ef.plot.interval(result, ax=ax), size=(7, 2.1))
    return Exit.INTERRUPTED if stopped else {"near": Exit.DONE, "far": Exit.NO}.get(result.verdict, Exit.UNDECIDED)


def bounds(options: Namespace) -> int:
    """Relate the number of rows to the excess loss that they guarantee, whatever the data."""
    family, radius = _family(options), 1.0 if options.radius is None else options.radius
    eps, n, delta = options.eps, options.n_samples, options.delta
    if n is None:
        n = ef.bounds.sample_size(family, eps, delta, radius=radius)
    else:
        eps = ef.bounds.excess_risk(family, n, delta, radius=radius)
    report.show(
        options,
        {"family": family, "n_samples": n, "eps": eps, "delta": delta, "radius": radius},
        f"With {n:,} rows from a population in a ball of radius {radius:g}, the best fit of {family}\n"
        f"is within {eps:.6g} of the population's best loss, with probability {1 - delta:.12g}.",
    )
    return Exit.DONE


def demo(options: Namespace) -> int:
    """Solve thousands of samples of real data exactly, and see how often scikit-learn misses the optimum."""
    from .. import demo

    trials = demo.run(
        samples=options.samples,
        n_jobs=options.jobs,
        show=(lambda line: None) if options.json else functools.partial(report.say, options),
    )
    if options.json:
        report.show(options, {"trials": [trial._asdict() for trial in trials]}, "")
    return Exit.DONE


def _family(options: Namespace) -> Any:
    if options.points is not None:
        return ef.Points(options.points)
    if options.length is not None:
        return ef.Curves(options.length)
    if options.manifolds is None:
        return ef.IntrinsicManifolds(*options.intrinsic)
    dim, volume, reach = options.manifolds
    return ef.Manifolds(dim, None if volume == np.inf else volume, reach)


def _solve(options: Namespace, solver: Callable[..., Any], *args: Any, **keywords: Any) -> tuple[Any, bool]:
    """The result, and whether Ctrl-C cut it short."""
    try:
        return solver(
            *args,
            **keywords,
            time_limit=options.time_limit,
            n_jobs=options.jobs,
            rng=options.seed,
            progress=options.progress,
            work_limit=options.work_limit,
        ), False
    except KeyboardInterrupt as interrupt:
        if not hasattr(interrupt, "result"):
            raise
        return interrupt.result, True


@contextmanager
def _showing(
    options: Namespace, given: Input, result: Any, fields: list[str] | None = None, table: str = "", **more: Any
) -> Iterator[None]:
    """Print these fields of a fit, or all of a test, after saving the files, and even if that fails."""
    values = {name: getattr(result, name) for name in fields or [field.name for field in dataclasses.fields(result)]}
    text = f"{report.in_lines(values, result.tol)}\n\n{table}".rstrip() if fields else str(result)
    try:
        yield
    finally:
        report.show(options, {**values, **more, "standardization": given.scaling.record()}, text, given.data)


def _save_model(options: Namespace, given: Input, shape: Any) -> Model:
    model = Model(options.command, shape, given.data.names, given.data.nameless_width, given.scaling)
    if options.save_model:
        write_model(options.save_model, model)
    return model


def _save_rows(options: Namespace, given: Input, titles: list[str], values: np.ndarray) -> None:
    if options.output:
        output.write_table(options.output, titles, given.data.lined_up(values))


def _save_places(options: Namespace, given: Input, model: Model) -> None:
    if options.output:
        _save_rows(
            options, given, model.titles(options.project), model.place(given.data.X, options.project, options.jobs)
        )


def _save_plot(options: Namespace, draw: Callable[[Any], object], **keywords: Any) -> None:
    if options.plot:
        output.write_figure(options.plot, draw, **keywords)


def _exit(options: Namespace, result: Any, interrupted: bool) -> Exit:
    if interrupted:
        return Exit.INTERRUPTED
    if not options.require_proof or result.status in ("optimal", "confident"):
        return Exit.DONE
    return Exit.NO if result.status == "suboptimal" else Exit.UNDECIDED
