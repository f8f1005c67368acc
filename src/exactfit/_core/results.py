"""What all results share: the status, a readable printed form, and a public name to pickle under."""

import dataclasses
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

    def __repr__(self) -> str:
        values = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)  # type: ignore[arg-type]
                  if field.repr and not (field.default is None and getattr(self, field.name) is None)}
        if "gap" in values and np.size(values["status"]) <= 6:
            statuses, gaps = np.atleast_1d(values["status"], values["gap"])
            values["status"] = ", ".join(status_in_words(*entry, values["tol"])
                                         for entry in zip(statuses, gaps, strict=True))
        width = max(map(len, values))
        lines = [f"  {name:>{width}}: {_describe(value)}".replace("\n", "\n    ") for name, value in values.items()]
        return "\n".join([type(self).__name__, *lines])

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(upgraded(type(self).__name__, state))


def _describe(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.7g}"
    if isinstance(value, np.ndarray) and (value.ndim > 1 or value.size > 6):
        return f"array of shape {value.shape}"
    if isinstance(value, list | tuple) and len(value) > 6:
        return f"{len(value):,} entries"
    return str(value)
