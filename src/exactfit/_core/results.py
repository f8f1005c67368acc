"""What all results share: the status, a readable printed form, and a public name to pickle under."""

import dataclasses
import html
from collections.abc import Callable
from enum import StrEnum
from typing import Any, TypeVar

import numpy as np

from .._migration import upgraded

Class = TypeVar("Class", bound=type)

_CLOSED = 1e-6  # a wider gap is never printed as "optimal"


def public(module: str = "exactfit") -> Callable[[Class], Class]:
    """Name a class by its public path, so that its pickles do not depend on the file that defines it."""

    def rename(kind: Class) -> Class:
        kind.__module__ = module
        return kind

    return rename


@public()
class Status(StrEnum):
    """Why a search ended."""

    OPTIMAL = "optimal"  # gap <= tol is proven
    CONFIDENT = "confident"  # gap <= tol holds with probability 1 - delta
    SUBOPTIMAL = "suboptimal"  # a better fit than the given one was found
    TIME_LIMIT = "time_limit"
    WORK_LIMIT = "work_limit"  # the budget of work ran out
    STALLED = "stalled"  # the search gave up with budget left
    INTERRUPTED = "interrupted"
    UNPROVEN = "unproven"  # prove=False

    def __repr__(self) -> str:
        return repr(self.value)


def status_in_words(status: str, gap: float, tol: float | None) -> str:
    """The status, unless "optimal" would claim more than was proven."""
    if status not in (Status.OPTIMAL, Status.CONFIDENT) or gap <= _CLOSED:
        return str(status)
    within = f"within {100 * (gap if tol is None else tol):.3g}% of the best"
    return within if status == Status.OPTIMAL else f"{within}, with confidence"


class Result:
    """Base of the result types, which are `@dataclass(frozen=True, repr=False, eq=False)`."""

    def _shown(self) -> dict[str, str]:
        values = {
            field.name: getattr(self, field.name)
            for field in dataclasses.fields(self)  # type: ignore[arg-type]
            if field.repr and not (field.default is None and getattr(self, field.name) is None)
        }
        if {"gap", "status"} <= values.keys() and np.size(values["status"]) <= 6:
            statuses, gaps = np.atleast_1d(values["status"], values["gap"])
            values["status"] = ", ".join(
                status_in_words(*entry, values["tol"]) for entry in zip(statuses, gaps, strict=True)
            )
        return {name: _describe(value) for name, value in values.items()}

    def __repr__(self) -> str:
        width = max(map(len, shown := self._shown()))
        lines = [f"  {name:>{width}}: {text}".replace("\n", "\n    ") for name, text in shown.items()]
        return "\n".join([type(self).__name__, *lines])

    def _repr_html_(self) -> str:
        if type(self).__repr__ is not Result.__repr__:
            return f"<pre>{_escaped(repr(self))}</pre>"
        return html_table(type(self).__name__, list(self._shown().items()))

    def __setstate__(self, state: dict[str, Any]) -> None:
        optional = [field.name for field in dataclasses.fields(self) if field.default is None]  # type: ignore[arg-type]
        self.__dict__.update(dict.fromkeys(optional) | upgraded(type(self).__name__, state))


def text_table(rows: list[list[str]]) -> list[str]:
    """One line for each row, with its cells in columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.rjust, row, widths)) for row in rows]


def html_table(caption: str, rows: list[Any], header: Any = ()) -> str:
    """The first cell of each row is its name."""

    def cells(tag: str, values: Any) -> str:
        return "".join(f"<{tag}>{_escaped(str(value))}</{tag}>" for value in values)

    body = "".join(f"<tr>{cells('th', row[:1])}{cells('td', row[1:])}</tr>" for row in rows)
    return f"<table>{cells('caption', [caption])}<tr>{cells('th', header)}</tr>{body}</table>"


def _escaped(text: str) -> str:
    """A notebook would typeset what lies between two dollar signs in one run of text."""
    return html.escape(text).replace("$", "<span>$</span>")


def _describe(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.7g}"
    if isinstance(value, np.ndarray) and (value.ndim > 1 or value.size > 6):
        return f"array of shape {value.shape}"
    if isinstance(value, list | tuple) and len(value) > 6:
        return f"{len(value):,} entries"
    return str(value)
