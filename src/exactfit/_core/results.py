"""What all results share: the status, the gap, and a readable printed form."""

import dataclasses
from enum import StrEnum
from typing import Any

import numpy as np

EPS = float(np.finfo(np.float64).eps)


class Status(StrEnum):
    """Why a search ended."""

    OPTIMAL = "optimal"  # gap <= tol is proven
    CONFIDENT = "confident"  # gap <= tol holds with probability 1 - delta
    SUBOPTIMAL = "suboptimal"  # the bound is tight, and a better fit than the given one exists
    TIME_LIMIT = "time_limit"
    WORK_LIMIT = "work_limit"  # the work budget ran out, or no engine can tighten the bound further
    INTERRUPTED = "interrupted"
    UNPROVEN = "unproven"  # prove=False

    def __repr__(self) -> str:
        return repr(self.value)


def rounding_floor(variance: Any) -> Any:
    """The mean loss that rounding the coordinates of data with this variance could produce by itself."""
    return (64 * EPS) ** 2 * variance


def inner_tolerance(tol: float) -> float:
    """What a search aims at: a little inside `tol`, which leaves room for the rounding charged to its bound."""
    return max(tol - 1e-7, tol / 2)


def relative_gap(loss: Any, lower_bound: Any, floor: Any = 0.0) -> Any:
    """`1 - lower_bound / loss`, or 0 for a loss of at most `floor`. Takes scalars or arrays."""
    if isinstance(loss, float):
        return 0.0 if loss <= floor else max(1.0 - float(lower_bound) / float(loss), 0.0)
    return np.maximum(1 - np.divide(lower_bound, loss, out=np.ones_like(loss), where=loss > floor), 0.0)


class Result:
    """Base of the result types, which are `@dataclass(frozen=True, repr=False, eq=False)`."""

    def __repr__(self) -> str:
        fields = [field.name for field in dataclasses.fields(self) if field.repr]  # type: ignore[arg-type]
        width = max(map(len, fields))
        lines = [f"  {name:>{width}}: {_describe(getattr(self, name))}".replace("\n", "\n    ") for name in fields]
        return "\n".join([type(self).__name__, *lines])


def _describe(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.7g}"
    if isinstance(value, np.ndarray) and (value.ndim > 1 or value.size > 6):
        return f"array of shape {value.shape}"
    if isinstance(value, list | tuple) and len(value) > 6:
        return f"{len(value):,} entries"
    return str(value)
