"""The dimension of some points that are taken to have just one."""

from dataclasses import dataclass, replace

from ..._core.run import Run
from ..._core.types import Floats
from .._budget import Budget
from ._choice import Choice, choose, evidence, scores_by_all, scores_by_growth
from ._cloud import Cloud, cloud_of, largest_clump
from ._growth import Growth, growth_of
from ._spectra import local_spectra, quadric_spectra


@dataclass(frozen=True)
class Reading:
    """Some points' dimension, and what it was read from."""

    cloud: Cloud
    growth: Growth
    signs: dict[str, Floats]
    choice: Choice
    clumped: bool = False  # whether the signs and the choice are those of the largest of some separate clumps


def read(points: Floats, columns: int, budget: Budget, run: Run) -> Reading:
    cloud = cloud_of(points, columns, budget, run)
    growth = growth_of(cloud.points, budget, run)
    clump = largest_clump(cloud.points, budget)
    if clump is not None and (run.stopped or budget.left < budget.spent):
        budget.spend(fell_short=True)
    elif clump is not None:
        # The spectra of all the points would show how the clumps are placed, and not what is in them.
        inside = read(cloud.points[clump], cloud.most, budget, run)
        return replace(inside, cloud=cloud, growth=growth, clumped=True)
    for_local = budget.part(0.6)
    local = local_spectra(cloud, growth, for_local, run)
    quadrics = quadric_spectra(cloud, growth, budget.part(0.8), run)
    signs = evidence(cloud, growth, local, quadrics)
    # Spectra that a limit left untaken must not count as spectra without a drop.
    is_blind = run.stopped or (for_local.fell_short and len(local) < 2)
    scores = scores_by_growth(signs) if is_blind else scores_by_all(signs, growth)
    return Reading(cloud, growth, signs, choose(scores, growth))
