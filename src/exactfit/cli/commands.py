"""What each command does. The first line of a command's docstring is its help."""

import dataclasses
import functools
from argparse import Namespace
from collections.abc import Callable, Mapping
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import exactfit as ef

from .._core import checks
from .._core.files import write_or_rescue
from ..plot._manifolds import projection_for
from ..plot._words import proof, set_title
from . import output, report
from .inputs import Input, read_input
from .model_files import read_model, write_model
from .models import Model
from .tables import listed
from .text import STANDARD_STREAM
from .tree_records import SavedTree


class Exit(IntEnum):
    DONE = 0
    BAD_INPUT = 2
    NO = 3
    UNDECIDED = 4
    INTERRUPTED = 130


class _Solved(NamedTuple):
    result: Any
    interrupted: bool = False  # by Ctrl-C
    failure: OSError | None = None  # to write the proof


_Writer = Callable[[Path], object]
_PROVEN = ["status", "loss", "lower_bound", "gap", "method"]
_LIMITS = ["min_size", "max_size"]
_MANIFOLD = ["topology", "dim", "reach", "volume", "explained", *_PROVEN]


def kmeans(options: Namespace) -> int:
    """Cluster the rows, and prove how close to the optimum that is."""
    given = read_input(options)
    solved = _solve(
        options,
        ef.kmeans,
        given.X,
        options.k,
        sample_weight=given.data.weights,
        tol=options.tol,
        prove=options.prove,
        proof=options.proof,
        **_fields(options, _LIMITS),
    )
    fit = solved.result
    centers = given.scaling.undo(fit.centers)
    is_limited = fit.min_size is not None or fit.max_size is not None  # and then a size is what the limits count
    sizes = np.bincount(fit.labels, given.data.weights if is_limited else None, options.k)
    values = _fields(fit, [*_PROVEN, "inertia", *_LIMITS])
    text = f"{report.in_lines(values, fit.tol)}\n\n{report.centers_in_lines(given.data.names, centers, sizes)}"
    writers = {
        "save_model": _model_writer(_model(options, given, fit.centers)),
        "output": _rows_writer(given, ["label"], fit.labels),
        "plot": _plot_writer(lambda ax: ef.plot.clusters(given.X, fit, names=given.axis_names, ax=ax)),
    }
    _deliver(
        options, given, values | {"k": options.k, "centers": centers, "sizes": sizes}, text, writers, solved.failure
    )
    return _exit(options, fit, solved.interrupted)


def path(options: Namespace) -> int:
    """Cluster the rows for each of several k, and show how the loss falls."""
    given = read_input(options)
    if (most := max(span[-1] for span in options.k)) > len(given.X):
        raise ValueError(f"-k goes up to {most:,}, but there are only {len(given.X):,} rows")
    ks = sorted({k for span in options.k for k in span})
    result, interrupted, _ = _solve(
        options,
        ef.kmeans_path,
        given.X,
        ks,
        sample_weight=given.data.weights,
        tol=options.tol,
        prove=options.prove,
        **_fields(options, _LIMITS),
    )
    writers = {"plot": _plot_writer(lambda ax: ef.plot.loss_path(result, ax=ax))}
    _deliver(options, given, _fields(result, ["ks", *_PROVEN]), str(result), writers)
    return max(_exit(options, fit, interrupted) for fit in result.fits)


def breaks(options: Namespace) -> int:
    """Cut one column into Jenks's natural classes, with the least variance within them."""
    given = read_input(options)
    if len(names := given.data.names) > 1:
        raise ValueError(f"breaks are for one column, but there are {listed(names)}; choose one with --columns")
    classes = ef.natural_breaks(given.X, options.k, sample_weight=given.data.weights)
    sizes = np.bincount(classes.labels, minlength=options.k)
    values = _fields(classes, ["status", "loss", "lower_bound", "gap", "explained"])
    shown = values | {"least value": repr(float(classes.breaks[0]))}
    text = f"{report.in_lines(shown, classes.tol)}\n\n{report.classes_in_lines(classes, sizes)}"
    values |= _fields(classes, ["breaks", "centers"]) | {"k": options.k, "sizes": sizes}
    _deliver(options, given, values, text, {"output": _rows_writer(given, ["label"], classes.labels)})
    return Exit.DONE


def certify(options: Namespace) -> int:
    """Prove how close to the optimum a given clustering is."""
    given = read_input(options)
    labels = given.data.labels
    certificate, interrupted, failure = _solve(
        options,
        ef.certify,
        given.X,
        labels,
        k=options.k,
        sample_weight=given.data.weights,
        delta=options.delta,
        tol=options.tol,
        proof=options.proof,
        **_fields(options, _LIMITS),
    )

    def draw(ax: Any) -> None:
        ef.plot.clusters(given.X, labels, names=given.axis_names, ax=ax)
        set_title(ax, [f"k = {certificate.k:,}", *proof(certificate)])

    values = _fields(certificate, ["status", "k", "loss", "lower_bound", "gap", "method", "delta", "best_loss"])
    values |= _fields(certificate, _LIMITS)
    writers = {"output": _rows_writer(given, ["label"], certificate.best_labels), "plot": _plot_writer(draw)}
    _deliver(options, given, values, report.in_lines(values, certificate.tol), writers, failure)
    return _exit(options, certificate, interrupted)


def verify(options: Namespace) -> int:
    """Recompute the loss and the lower bound from the rows and a proof file, without the solver."""
    tol = None if options.tol is None else checks.tolerance(options.tol)
    given = read_input(options)
    weights = given.data.weights
    checked = ef.verify(given.X, options.proof_file, sample_weight=weights)
    total = len(given.X) if weights is None else float(weights.sum())
    values = _fields(checked, ["k", *_LIMITS, "loss", "lower_bound", "gap", "method"])
    values |= {"inertia": checked.loss * total, "inertia_bound": checked.lower_bound * total}
    text = report.in_lines(values)
    if not checked.same_data:
        text += "\n\nThe proof was written for other rows or weights. Give the options that chose and scaled them then."
    writers = {"save_data": lambda path: output.write_data(path, given.X, weights)}
    _deliver(options, given, values | {"same_data": checked.same_data}, text, writers)
    if not checked.same_data:
        return Exit.NO
    return Exit.DONE if tol is None or checked.gap <= tol else Exit.UNDECIDED


def curve(options: Namespace) -> int:
    """Fit a curve of bounded length, and give each row its position along it."""
    given = read_input(options)
    fit, interrupted, _ = _solve(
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
    values = _fields(fit, [*_PROVEN, "length", "max_length", "closed", "note"])
    text = report.in_lines(values, fit.tol)
    writers = {
        "save_model": _model_writer(_model(options, given, fit.vertices)),
        "output": _rows_writer(given, ["position"], fit.position),
        "plot": _plot_writer(lambda ax: ef.plot.curve(given.X, fit, names=given.axis_names, ax=ax)),
    }
    _deliver(options, given, values | {"vertices": given.scaling.undo(fit.vertices)}, text, writers)
    return _exit(options, fit, interrupted)


def tree(options: Namespace) -> int:
    """Fit a tree of bounded length, and give each row its distance from the root and its branch."""
    given = read_input(options)
    fit, interrupted, _ = _solve(
        options,
        ef.fit_tree,
        given.X,
        options.length,
        leaves=options.leaves,
        root=given.point(options.root, "root") if options.root_row is None else given.row(options.root_row, "root-row"),
        sample_weight=given.data.weights,
        tol=options.tol,
        prove=options.prove,
    )
    values = _fields(fit, [*_PROVEN, "length", "max_length", "leaves", "max_leaves", "note"])
    text = f"{report.in_lines(values, fit.tol)}\n\n{report.branches_in_lines(fit)}"
    model = _model(options, given, SavedTree(fit.vertices, fit.edges, fit.edge_branch))
    writers = {
        "save_model": _model_writer(model),
        "output": _rows_writer(given, model.titles(), np.column_stack([fit.position, fit.branch])),
        "plot": _plot_writer(lambda ax: ef.plot.tree(given.X, fit, names=given.axis_names, ax=ax)),
    }
    values |= _fields(fit, ["edges", "edge_branch", "paths", "support"])
    _deliver(options, given, values | {"vertices": given.scaling.undo(fit.vertices)}, text, writers)
    return _exit(options, fit, interrupted)


def manifold(options: Namespace) -> int:
    """Fit a manifold, name its topology if it has a clear one, and give each row its coordinates on it."""
    given = read_input(options)
    fit, interrupted, _ = _solve(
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

    def draw(ax: Any) -> None:
        if fit.dim <= 2:
            ef.plot.surface(given.X, fit, names=given.axis_names, ax=ax)
        else:
            ef.plot.coordinates(given.X, fit, ax=ax)

    model = _model(options, given, fit.shape)
    values = _fields(fit, [*_MANIFOLD, "log_volume", "candidates", "withheld"])
    values["pieces"] = [_fields(piece, _MANIFOLD) for piece in fit.pieces]
    writers = {
        "save_model": _model_writer(model),
        "output": _places_writer(options, given, model),
        "plot": _plot_writer(draw, projection=projection_for(fit)),
    }
    _deliver(options, given, values, report.manifold_in_lines(fit, _MANIFOLD), writers)
    return _exit(options, fit, interrupted)


def apply(options: Namespace) -> int:
    """Give new rows their clusters, positions or coordinates under a saved model."""
    model = read_model(options.model)
    given = read_input(options, model)
    values = {"kind": model.kind, "loss": float(model.squared_distance(given.X, options.jobs).mean())}
    text = report.in_lines(values)
    writers = {"output": _places_writer(options, given, model)}
    _deliver(options, given, values | {"standardization": model.scaling.record()}, text, writers)
    return Exit.DONE


def dimension(options: Namespace) -> int:
    """Estimate the dimension of the population behind the rows, and prove an interval for it."""
    if options.estimate_only:
        return _estimate_only(options)
    if options.output:
        raise ValueError("--output writes each row's own estimate, so it needs --estimate-only")
    given = read_input(options)
    result, interrupted, _ = _solve(
        options,
        ef.dimension_test,
        given.X,
        reach=options.reach,
        max_loss=options.max_loss,
        delta=options.delta,
        groups=_groups(options, given),
    )
    values = _fields(result) | {"estimation": _estimate_fields(result.estimation)}
    writers = {"plot": _plot_writer(lambda ax: ef.plot.dimension(result, ax=ax))}
    _deliver(options, given, values, str(result), writers)
    return Exit.INTERRUPTED if interrupted else Exit.DONE


def _estimate_only(options: Namespace) -> int:
    if options.reach is not None or options.max_loss is not None:
        raise ValueError("--reach and --max-loss set the scale of the interval, which --estimate-only leaves out")
    given = read_input(options)
    result, interrupted, _ = _solve(options, ef.estimate_dimension, given.X)
    values = {"estimate": result.dimension, "estimation": _estimate_fields(result)}
    writers = {
        "output": _rows_writer(given, ["dimension"], result.local),
        "plot": _plot_writer(lambda ax: ef.plot.dimension(result, ax=ax)),
    }
    _deliver(options, given, values, str(result), writers)
    return Exit.INTERRUPTED if interrupted else Exit.DONE


def _estimate_fields(estimate: Any) -> dict[str, Any]:
    """What has one value for each row goes to --output."""
    return {name: value for name, value in _fields(estimate).items() if name != "local"}


def test(options: Namespace) -> int:
    """Test whether the population behind the rows lies near k points, a curve, a tree or a manifold."""
    family = _family(options)
    given = read_input(options)
    result, interrupted, _ = _solve(
        options,
        ef.manifold_test,
        given.X,
        family,
        max_loss=options.max_loss,
        delta=options.delta,
        groups=_groups(options, given),
        radius=options.radius,
        center=options.center,
    )
    writers = {"plot": _plot_writer(lambda ax: ef.plot.interval(result, ax=ax), size=(7, 2.1))}
    _deliver(options, given, _fields(result), str(result), writers)
    if interrupted:
        return Exit.INTERRUPTED
    return {"near": Exit.DONE, "far": Exit.NO}.get(result.verdict, Exit.UNDECIDED)


def bounds(options: Namespace) -> int:
    """Relate the number of rows to the excess loss that they guarantee, whatever the data."""
    family = _family(options)
    radius = 1.0 if options.radius is None else options.radius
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
    if options.leaves is not None:
        if options.length is None:
            raise ValueError("--leaves makes a family of trees, which also needs --length")
        return ef.Trees(options.length, options.leaves)
    if options.points is not None:
        return ef.Points(options.points)
    if options.length is not None:
        return ef.Curves(options.length)
    if options.manifolds is None:
        return ef.IntrinsicManifolds(*options.intrinsic)
    dim, volume, reach = options.manifolds
    return ef.Manifolds(dim, None if volume == np.inf else volume, reach)


def _groups(options: Namespace, given: Input) -> Any:
    return "rows" if options.independent else given.data.labels


def _solve(options: Namespace, solver: Callable[..., Any], *args: Any, **keywords: Any) -> _Solved:
    try:
        result = solver(
            *args,
            **keywords,
            time_limit=options.time_limit,
            n_jobs=options.jobs,
            rng=options.seed,
            progress=options.progress,
            work_limit=options.work_limit,
        )
    except (KeyboardInterrupt, OSError) as error:
        if not hasattr(error, "result"):
            raise
        if isinstance(error, OSError):
            return _Solved(error.result, failure=error)
        return _Solved(error.result, interrupted=True)
    return _Solved(result)


def _fields(result: Any, names: list[str] | None = None) -> dict[str, Any]:
    """By default, all of them."""
    return {name: getattr(result, name) for name in names or [field.name for field in dataclasses.fields(result)]}


def _deliver(
    options: Namespace,
    given: Input,
    values: dict[str, Any],
    text: str,
    writers: Mapping[str, _Writer],
    failure: OSError | None = None,
) -> None:
    """Write the files whose options were given, and print the result. One that fails does not hold back the rest."""
    failures: list[Exception] = [failure] if failure else []
    try:
        for option, write in writers.items():
            try:
                if (path := getattr(options, option)) == STANDARD_STREAM:
                    write(path)
                elif path:
                    write_or_rescue(path, write)
            except (OSError, ValueError) as error:
                failures.append(error)
    finally:
        report.show(options, {"standardization": given.scaling.record()} | values, text, given.data)
    if failures:
        raise OSError("\n".join(map(str, failures)))


def _model(options: Namespace, given: Input, shape: Any) -> Model:
    return Model(options.command, shape, given.data.names, given.data.nameless_width, given.scaling)


def _model_writer(model: Model) -> _Writer:
    return lambda path: write_model(path, model)


def _rows_writer(given: Input, titles: list[str], values: np.ndarray) -> _Writer:
    return lambda path: output.write_table(path, titles, given.data.lined_up(values))


def _places_writer(options: Namespace, given: Input, model: Model) -> _Writer:
    """The rows are placed only if the file is asked for."""

    def write(path: Path) -> None:
        places = model.place(given.data.X, options.project, options.jobs)
        output.write_table(path, model.titles(options.project), given.data.lined_up(places))

    return write


def _plot_writer(draw: Callable[[Any], object], **keywords: Any) -> _Writer:
    return lambda path: output.write_figure(path, draw, **keywords)


def _exit(options: Namespace, result: Any, interrupted: bool) -> Exit:
    if interrupted:
        return Exit.INTERRUPTED
    if not options.require_proof or result.status in ("optimal", "confident"):
        return Exit.DONE
    return Exit.NO if result.status == "suboptimal" else Exit.UNDECIDED
