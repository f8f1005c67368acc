"""Read what a command's options name, and check it before any search begins."""

from argparse import Namespace
from collections import Counter
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np

from .._core import checks
from .._core.types import Floats
from . import output
from .labels import read_labels
from .models import Model
from .reading import read_table
from .scaling import Scaling, constant_columns
from .selection import Selection, select
from .tables import Table, listed
from .text import STANDARD_STREAM

_WRITTEN = ("output", "plot", "save_model", "proof", "save_data")
_READ = ("file", "model", "labels", "proof_file")
_OPTIONAL = (*_WRITTEN, *_READ, "weights", "groups", "exclude", "standardize")  # which some commands lack


@dataclass(frozen=True)
class Input:
    data: Selection
    scaling: Scaling
    X: np.ndarray  # the selected rows, scaled

    @property
    def axis_names(self) -> list[str]:
        before = "" if self.data.nameless_width is None else "column "
        after = "" if self.scaling.mean is None else " (standardised)"
        return [before + name + after for name in self.data.names]

    def point(self, values: list[float] | None, name: str) -> Floats | None:
        """A point given in the table's units, in those of X."""
        return None if values is None else self.scaling.apply(checks.point(values, self.X.shape[1], name))

    def row(self, number: int, option: str) -> int:
        """A row of the table, counted from 1, as the number of one of X."""
        kept = self.data.kept
        if not 1 <= number <= len(kept):
            raise ValueError(f"--{option} must be from 1 to {len(kept):,}, not {number}")
        if not kept[number - 1]:
            raise ValueError(f"--{option} {number} is a row that was skipped")
        return int(kept[: number - 1].sum())


def read_input(given: Namespace, model: Model | None = None) -> Input:
    """The outputs are checked first, so that no search is wasted on a result that cannot be saved."""
    options = Namespace(**dict.fromkeys(_OPTIONAL) | vars(given))
    values = vars(options)
    output.check_destinations(
        {f"--{name.replace('_', '-')}": values[name] for name in _WRITTEN if values[name]},
        [Path(values[name]) for name in _READ if values[name]],
    )
    table = read_table(
        options.file,
        encoding=options.encoding,
        skip=options.skip,
        ignore_lines=options.ignore_lines,
        delimiter=options.delimiter,
        header=options.header,
        decimal=options.decimal,
        keep_gaps=options.skip_incomplete,
    )
    columns = None if options.columns is None else table.parse(options.columns)
    if model is not None:
        columns = model.columns_in(table, columns)
    data = select(
        table,
        columns,
        exclude=options.exclude,
        weights=options.weights,
        labels=_labels(options, table) if options.groups is None else options.groups,
        skip_incomplete=options.skip_incomplete,
        keep_totals=options.keep_totals,
    )
    counts_clusters = options.labels is not None and options.k is None
    if counts_clusters and data.labels is not None and len(np.unique(data.labels)) == len(data.X) > 2:
        raise ValueError(
            f"--labels {options.labels} gives every row its own cluster, as identifiers would; name the "
            f"column of labels, or give -k {len(data.X)} if that is meant"
        )
    if options.save_model and (twice := [name for name, count in Counter(data.names).items() if count > 1]):
        raise ValueError(f"a model matches columns by name, but several are named {listed(twice)}; rename them")
    if options.standardize or (model is not None and model.scaling.mean is not None):
        data.notes.append("The columns were standardised: losses and lengths are in standard deviations.")
    return _standardized(data) if options.standardize else Input(data, Scaling(), data.X)


def _standardized(data: Selection) -> Input:
    constant = constant_columns(data.X, data.weights, data.epsilons)
    scaling = Scaling.standardizing(data.X, data.weights, constant)
    X = scaling.apply(data.X)
    if constant.any():
        counted = np.ones(len(X), bool) if data.weights is None else data.weights > 0
        X[np.ix_(counted, constant)] = 0
        data.notes.append(f"Columns that are constant, to rounding: {listed(list(compress(data.names, constant)))}.")
    return Input(data, scaling, X)


def _labels(options: Namespace, table: Table) -> str | np.ndarray | None:
    """The name of a column, or what a file holds."""
    if options.labels is None:
        return None
    path = Path(options.labels)
    if path == options.file == STANDARD_STREAM:
        raise ValueError("the table and the labels cannot both come from standard input")
    is_column = table.is_named and options.labels in table.names
    if is_column and path.is_file():
        raise ValueError(
            f"--labels {options.labels} could be a column or a file; give the column's number, or ./{options.labels}"
        )
    if not is_column and (path == STANDARD_STREAM or path.exists()):
        return read_labels(path, table.n_rows, options.encoding, options.label_column)
    if options.label_column is not None:
        raise ValueError(f"--label-column is for a file of labels, but there is no file {options.labels}")
    return str(options.labels)
