"""The names of a table's columns, so that two tables are never matched by position against them."""

from dataclasses import replace
from typing import Any, TypeVar

Fit = TypeVar("Fit")
Names = tuple[Any, ...]


def names_of(X: Any) -> Names | None:
    """A DataFrame's or an Arrow table's."""
    names = getattr(X, "column_names", getattr(X, "columns", None))
    return None if names is None else tuple(names)


def named(fit: Fit, names: Names | None) -> Fit:
    return fit if names is None else replace(fit, columns=names)  # type: ignore[type-var]


def aligned(values: Any, names: Names | None, name: str = "X") -> Any:
    """A table's columns, or a Series's entries, in the order of these names. Anything unnamed is left alone."""
    if names is None or values is None:
        return values
    is_series = hasattr(values, "iloc") and values.ndim == 1
    if is_series and names == (values.name,):  # the one column itself
        return values
    own = tuple(values.index) if is_series else names_of(values)
    if own is None or own == names or own == tuple(range(len(own))):  # pandas's numbering names nothing
        return values
    if len(set(own)) < len(own) or len(set(names)) < len(names):
        raise ValueError(f"{name} cannot be matched by its columns' names, since some repeat; pass an array")
    present = set(own)
    if missing := [each for each in names if each not in present]:
        if names == tuple(range(len(names))):
            return values
        raise ValueError(
            f"{name} lacks the columns {', '.join(map(repr, missing[:9]))}; to match by position, pass an array"
        )
    return values.select(list(names)) if hasattr(values, "column_names") else values[list(names)]
