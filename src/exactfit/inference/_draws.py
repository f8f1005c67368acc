"""What counts as one independent draw: a row, a stretch of consecutive rows, or a group.

The population is that of a row picked at random from a new draw, so groups count equally whatever their sizes. For
stretches, which are all of one length, that is the population of a row at a random time. Two facts carry every bound:

- One random row from each draw is an independent sample of that population. Blocks are made of those.
- A fixed shape's mean loss over any rows of a draw, each of which is uniform within it, is one independent value. It
  has the population's loss as its mean, and the same limits as one row's loss. The upper bounds use those means, and
  the flatness bound weights the rows so that it is at most their average.

Stretches have gaps between them, since the end of one would be like the start of the next.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from .._core import checks
from .._core.types import Indices
from ._order import Reader, order_of

LEAST_STRETCHES = 20  # a series that is shorter, beside its span, is too short to measure that span
_SORTED = "The file looks sorted, by class or by a column, so the population has the classes in the file's proportions."


class Draws(ABC):
    """They are numbered from 0 to `count`."""

    unit: ClassVar[str]  # their name, in the plural
    count: int

    @abstractmethod
    def sizes(self, draws: Indices) -> Indices: ...

    @abstractmethod
    def rows_at(self, draws: Indices, places: Indices) -> Indices:
        """The number of the row at each place in each draw."""

    @abstractmethod
    def locate(self, rows: Indices) -> tuple[Indices, Indices]:
        """The draws of these rows, and their places in them."""

    @property
    @abstractmethod
    def assumption(self) -> str:
        """What a result rests on, in sentences."""

    @property
    def are_too_few(self) -> bool:
        """Whether they cannot be trusted to be independent. Then `assumption` says so."""
        return False

    def pick(self, draws: Indices, rng: np.random.Generator) -> Indices:
        """A random row of each."""
        return self.rows_at(draws, rng.integers(self.sizes(draws)))

    def companions(self, picked: Indices, most: int) -> tuple[Indices, Indices]:
        """Up to `most` rows from the draw of each picked row, draw after draw, and how many each gave.

        They go round the draw at even steps from the picked row, so each is as uniform as that one.
        """
        draws, places = self.locate(picked)
        sizes = self.sizes(draws)
        counts = np.minimum(sizes, most)
        owners = np.repeat(np.arange(len(picked)), counts)
        turns = np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]
        steps = turns * sizes[owners] // counts[owners]
        return self.rows_at(draws[owners], (places[owners] + steps) % sizes[owners]), counts


@dataclass(frozen=True)
class Rows(Draws):
    unit = "rows"
    count: int
    are_sorted: bool = False

    def sizes(self, draws: Indices) -> Indices:
        return np.ones_like(draws)

    def rows_at(self, draws: Indices, places: Indices) -> Indices:
        return draws

    def locate(self, rows: Indices) -> tuple[Indices, Indices]:
        return rows, np.zeros_like(rows)

    @property
    def assumption(self) -> str:
        independent = f"This assumes that the {self.count:,} rows are independent draws from one population."
        if not self.are_sorted:
            return independent
        return f"{independent} {_SORTED} If its runs of like rows are subjects, or phases of a series, give groups."


@dataclass(frozen=True)
class Stretches(Draws):
    """Each is half a span long, and its last row is a span before the next one's first.

    The count of draws matters more to the margins than their lengths do, and longer ones would be fewer.
    """

    unit = "stretches"
    n_rows: int
    span: int
    are_sorted: bool = False

    @property
    def length(self) -> int:
        return -(-self.span // 2)

    @property
    def period(self) -> int:
        return self.length - 1 + self.span

    @property
    def count(self) -> int:  # type: ignore[override]
        return (self.n_rows - self.length) // self.period + 1

    @property
    def are_too_few(self) -> bool:
        return self.count < LEAST_STRETCHES

    def sizes(self, draws: Indices) -> Indices:
        return np.full_like(draws, self.length)

    def rows_at(self, draws: Indices, places: Indices) -> Indices:
        return draws * self.period + places

    def locate(self, rows: Indices) -> tuple[Indices, Indices]:
        return np.divmod(rows, self.period)

    @property
    def assumption(self) -> str:
        seen = f"The {self.n_rows:,} rows look dependent, like a time series or repeated measurements"
        remedy = (
            "If you know which rows belong together, give groups. If they are independent, and were only sorted, give "
            'groups="rows", or --independent on the command line.'
        )
        if self.are_too_few:
            return (
                f"{seen}. They hold fewer than {LEAST_STRETCHES} independent stretches, which is too few to claim "
                f"anything about their population. {remedy}"
            )
        counted = (
            f"{seen}, so the sample is {self.count:,} stretches of {self.length:,} with gaps between them. This "
            f"assumes that rows {self.span:,} or more apart are independent draws from one population."
        )
        return f"{counted} {_SORTED} {remedy}" if self.are_sorted else f"{counted} {remedy}"


@dataclass(frozen=True, eq=False)
class Groups(Draws):
    unit = "groups"
    count: int
    labels: Indices  # each row's group
    places: Indices  # each row's place in its group
    rows: Indices  # group after group
    starts: Indices  # of each group in `rows`, and then its end

    @classmethod
    def of(cls, labels: Indices) -> "Groups":
        rows = np.argsort(labels, kind="stable")
        starts = np.r_[0, np.cumsum(np.bincount(labels))]
        places = np.empty_like(rows)
        places[rows] = np.arange(len(rows)) - starts[labels[rows]]
        return cls(len(starts) - 1, labels, places, rows, starts)

    def sizes(self, draws: Indices) -> Indices:
        return self.starts[draws + 1] - self.starts[draws]

    def rows_at(self, draws: Indices, places: Indices) -> Indices:
        return self.rows[self.starts[draws] + places]

    def locate(self, rows: Indices) -> tuple[Indices, Indices]:
        return self.labels[rows], self.places[rows]

    @property
    def assumption(self) -> str:
        return (
            f"This assumes that the {self.count:,} groups are independent draws. The population is that of a random "
            "row of a new group, so groups count equally, whatever their sizes."
        )


def draws_of(groups: Any, read: Reader, n: int, width: int) -> Draws:
    """From the caller's `groups`, or else from the order of n rows that store `width` entries each."""
    if groups is None:
        order = order_of(read, n, width)
        return Rows(n, order.is_sorted) if order.span == 1 else Stretches(n, order.span, order.is_sorted)
    if isinstance(groups, str) and groups == "rows":
        return Rows(n)
    labels = _numbered(groups, n)
    if not labels.any():
        raise ValueError("groups has only one label, but a group must be held out; a bound usually takes hundreds")
    return Groups.of(labels)


def draws_in(X: Any, groups: Any) -> Draws:
    """For a dense or CSR table with finite values."""
    n = X.shape[0]
    return draws_of(groups, X.__getitem__, n, max(X.size // n, 1))


def _numbered(groups: Any, n: int) -> Indices:
    """Each row's group, numbered in order of appearance, so that the labels' names change nothing."""
    labels = np.asarray(checks.unmasked(groups, "groups"), dtype=object if isinstance(groups, list | tuple) else None)
    if labels.shape != (n,):
        given = repr(groups) if labels.ndim == 0 else f"an array of shape {labels.shape}"
        raise ValueError(f'groups must be "rows", or one label for each of the {n:,} rows, not {given}')
    missing = np.fromiter(map(_is_missing, labels), bool, n) if labels.dtype == object else labels != labels
    if missing.any():
        raise ValueError(f"groups has no label for row {missing.argmax()}")
    numbers: dict[Any, int] = {}
    try:
        return np.fromiter((numbers.setdefault(label, len(numbers)) for label in labels.tolist()), np.intp, n)
    except TypeError as error:
        raise ValueError(f"groups must hold labels such as numbers or strings: {error}") from None


def _is_missing(label: Any) -> bool:
    """None, or a value that does not equal itself: NaN, NaT, or the NA of pandas, whose comparisons give NA."""
    equals_itself = label == label
    return label is None or (equals_itself is not True and equals_itself is not np.True_)
