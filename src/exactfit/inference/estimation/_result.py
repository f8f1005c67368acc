"""The result of `estimate_dimension`."""

import textwrap
from dataclasses import dataclass

from ..._core.results import Result, public
from ..._core.types import Floats


@public()
@dataclass(frozen=True, repr=False, eq=False)
class DimensionEstimate(Result):
    """An estimate of the intrinsic dimension. It is no guarantee: `dimension_test` proves an interval.

    Attributes
    ----------
    dimension : int
        If the rows have strata of different dimensions, that of the median row.
    unrounded : float
        The mean of the candidate dimensions, each weighted by its support.
    support : float
        The share of the support that `dimension` has, from 0 to 1.
    local : ndarray of shape (n,)
        The dimension about each row, not rounded.
    scales, by_scale : ndarray of shape (p,)
        Rising radii, in the units of X, and the dimension at which the number of neighbours grows at each.
    scale : float
        The radius at which the rows look most like `dimension`.
    noise : float
        The standard deviation, in one column, of the noise that was found and set aside; 0 if none was.
    strata : dict
        The share of the distinct rows that has each dimension. It has one entry unless they differ.
    n_used : int
        How many distinct rows were measured.
    cut_short : bool
        Whether the time or the work ran out, so that more of it could change the result.
    note : str
        What to know before quoting `dimension`; empty if there is nothing.
    """

    dimension: int
    unrounded: float
    support: float
    local: Floats
    scales: Floats
    by_scale: Floats
    scale: float
    noise: float
    strata: dict[int, float]
    n_used: int
    cut_short: bool
    note: str

    def __repr__(self) -> str:
        lines = [f"The dimension is about {self.dimension}. This is an estimate, not a proof."]
        if self.scale:
            lines.append(
                f"  It was read from {self.n_used:,} distinct rows, at a radius of {self.scale:.3g}. "
                f"Before rounding it is {self.unrounded:.2f}."
            )
        if self.noise:
            lines.append(f"  Noise of about {self.noise:.3g} in each column was set aside.")
        if self.cut_short:
            lines.append("  The time or the work ran out, so a larger time_limit or work_limit could change it.")
        if self.note:
            lines.append(f"  {self.note}")
        return "\n".join(textwrap.fill(line, 100, subsequent_indent="    ") for line in lines)
