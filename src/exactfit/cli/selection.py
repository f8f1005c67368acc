"""Choose a table's coordinates, weights and labels, and its complete rows."""

import shlex
from dataclasses import dataclass

import numpy as np

from .._core.types import Floats
from . import lookalikes
from .tables import Table, listed, printable


@dataclass(frozen=True)
class Selection:
    X: np.ndarray
    names: list[str]
    notes: list[str]  # everything in the file that is not in X
    weights: Floats | None
    labels: np.ndarray | None
    kept: np.ndarray  # for each row of the table, whether it is in X
    nameless_width: int | None  # the table's columns, if they have no names
    epsilons: Floats  # for each column, the relative spacing of the numbers that the file stores

    def lined_up(self, values: np.ndarray) -> np.ndarray:
        """Results for the rows of X as results for the table's, masked where a row was skipped."""
        if self.kept.all():
            return values
        result = np.ma.masked_all((len(self.kept), *values.shape[1:]), values.dtype)
        result[self.kept] = values
        return result


def select(
    table: Table,
    columns: list[int] | None = None,
    *,
    exclude: list[str] | None = None,
    weights: str | None = None,
    labels: str | np.ndarray | None = None,
    skip_incomplete: bool = False,
    keep_totals: bool = False,
) -> Selection:
    """`labels` names a column, or holds one label for each row of the table."""
    weight = None if weights is None else table.find(weights)
    label = table.find(labels) if isinstance(labels, str) else None
    excluded = {column for names in exclude or [] for column in table.parse(names)}
    others = [j for j in range(table.width) if j not in (weight, label)]
    wanted = table.expanded(j for j in others if table.is_coordinate(j)) if columns is None else columns
    if not (used := [j for j in wanted if j not in excluded]):
        raise ValueError(f"{table.source} has no numeric column to use; its columns are {listed(table.names)}")
    X = table.matrix(used)
    kept = _complete(table, X, used, skip_incomplete)
    w = None
    if weight is not None:
        w = table.matrix([weight])[:, 0]
        kept &= _complete(table, w[:, None], [weight], skip_incomplete)
        if (w < 0).any():
            table.refuse(int(np.argmax(w < 0)), weight, "the weight is negative")
    given = table.labels(table.find(labels)) if isinstance(labels, str) else labels
    if given is not None:
        kept &= _labelled(table, given, label, skip_incomplete)
    if not kept.any():
        raise ValueError(f"{table.source} has no complete row; leave out the emptiest columns with --exclude")
    rows = slice(None) if kept.all() else kept
    if not keep_totals:
        table.refuse_totals(X[rows], np.flatnonzero(kept))
    if columns is None and len(used) > 1 and table.may_hold_identifiers:
        _refuse_identifiers(table, X, used)
    return Selection(
        X[rows],
        [table.names[j] for j in used],
        _notes(table, others, set(used), kept),
        None if w is None else w[rows],
        None if given is None else given[rows],
        kept,
        None if table.is_named else table.width,
        np.array([table.epsilon(j) for j in used]),
    )


def _complete(table: Table, values: np.ndarray, columns: list[int], may_skip: bool) -> np.ndarray:
    """Which rows have every value."""
    if np.isfinite(float(values.min())) and np.isfinite(float(values.max())):
        return np.ones(len(values), bool)
    bad = np.isinf(values) if may_skip else ~np.isfinite(values)
    if bad.any():
        row, j = map(int, np.unravel_index(bad.argmax(), bad.shape))
        if np.isinf(values[row, j]):
            table.refuse(row, columns[j], "the value is infinite")
        remedy = "give --skip-incomplete to leave out such rows, or --exclude for the column"
        table.refuse(row, columns[j], f"the value is missing; {remedy}")
    return ~np.isnan(values).any(axis=1)


def _labelled(table: Table, labels: np.ndarray, column: int | None, may_skip: bool) -> np.ndarray:
    missing = np.isnan(labels) if labels.dtype.kind == "f" else labels == ""
    if missing.any() and not may_skip:
        row, cause = int(missing.argmax()), "the label is missing; give --skip-incomplete to leave out such rows"
        if column is None:
            raise ValueError(f"{table.source}, {table.place(row)}: {cause}")
        table.refuse(row, column, cause)
    return ~missing


def _refuse_identifiers(table: Table, X: np.ndarray, used: list[int]) -> None:
    for values, column in zip(X.T, used, strict=True):
        name = table.names[column]
        if column < table.width and (what := lookalikes.what_whole_numbers_are(name, values, is_first=column == 0)):
            raise ValueError(
                f"{table.source}, from {table.place(0)}: column {printable(name)} looks like {what}; "
                f"give --exclude {printable(shlex.quote(name))}, or name it in --columns if it is a coordinate"
            )


def _notes(table: Table, others: list[int], used: set[int], kept: np.ndarray) -> list[str]:
    notes = list(table.notes)
    if unused := [table.names[j] for j in table.expanded(others) if j not in used]:
        notes.append(f"Columns not used: {listed(unused)}.")
    if skipped := int((~kept).sum()):
        notes.append(f"Incomplete rows skipped: {skipped:,} of {len(kept):,}.")
    return notes
