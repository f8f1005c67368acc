"""What the price engine keeps of its work, on request, so that a proof file can be written."""

from dataclasses import dataclass, field
from typing import NamedTuple

from exactfit._core.types import Floats

from ._layout import Layout


class Priced(NamedTuple):
    """The pricing of all the layout's points that gave a relaxation its bound."""

    prices: Floats
    ceilings: Floats  # one a group
    by_pairs: bool
    bound: float


@dataclass
class Case:
    """One choice of regions: its best pricing, and the branch that split it, with the cases that are not empty."""

    priced: Priced | None = None
    branch: tuple[int, Floats] | None = None
    children: list["Case"] = field(default_factory=list)


class PriceEvidence(NamedTuple):
    layout: Layout
    root: Case  # goes on growing, which only raises its bound
