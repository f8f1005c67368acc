"""The one call into the k-means and curve solvers."""

from typing import Any

from .._core.run import Run
from .._core.types import Kernel, Seed
from ..clustering import solve_kmeans
from ..families import Curves, Points


def solve(
    data: Any,
    family: Points | Curves,
    kernel: Kernel,
    *,
    tol: float,
    prove: bool,
    rng: Seed,
    run: Run,
    effort: float | None,
) -> Any:
    """A `KMeansResult` or a `CurveResult`."""
    if isinstance(family, Points):
        return solve_kmeans(data, None, family.k, tol=tol, prove=prove, rng=rng, run=run, effort=effort, kernel=kernel)
    from ..curves import solve_curve

    return solve_curve(data, None, family.length, tol=tol, prove=prove, rng=rng, run=run, effort=effort, kernel=kernel)
