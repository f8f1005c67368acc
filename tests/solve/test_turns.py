import numpy as np
import pytest

from exactfit._core.run import Run
from exactfit._solve.blocks import Blocks
from exactfit._solve.ledger import Bound, Ledger
from exactfit._solve.turns import Engine, take_turns


class Closing(Engine):
    """Leaves a share `rate` of the gap at each step."""

    share = 0.1

    def __init__(self, ledger, rate, steps=99):
        self.ledger, self.rate, self.steps, self.efforts = ledger, rate, steps, []

    def step(self, run, effort):
        self.efforts.append(effort)
        self.ledger.prove(Bound(1 - self.rate * self.ledger.gap, "closing"))
        return len(self.efforts) < self.steps


def outcome(*rates, steps=99, needs=0.0, **limits):
    ledger = Ledger("test", 1e-6)
    ledger.record(1.0)
    engines = [Closing(ledger, rate, steps) for rate in rates]
    engines[0].needs = needs
    with Run(**limits) as run:
        take_turns(ledger, run, np.inf if limits else 10.0, 0.1, engines)
        return ledger.outcome(run)["status"], engines


@pytest.mark.parametrize(
    ("rate", "options", "status"),
    [
        (0.002, {}, "optimal"),
        (0.5, {}, "work_limit"),
        (0.99, {}, "stalled"),
        (0.99, {"needs": 50}, "work_limit"),
        (0.5, {"steps": 2}, "stalled"),
        (0.99, {"time_limit": 99}, "stalled"),
        (0.99, {"time_limit": 0}, "time_limit"),
    ],
)
def test_the_status_says_what_ended_the_search(rate, options, status):
    assert outcome(rate, **options)[0] == status


def test_the_leader_gets_most_of_the_budget():
    idle, leader = outcome(1.0, 0.5)[1]
    assert sum(leader.efforts) == pytest.approx(10)
    assert idle.efforts[1:] == pytest.approx([effort / 10 for effort in leader.efforts[1:]])


@pytest.mark.parametrize("shifted", [False, True])
@pytest.mark.parametrize("count", [1, 10, 103])
def test_blocks_partition_the_rows_evenly(count, shifted, rng):
    blocks = Blocks(rng.permutation(103), count, rng if shifted else None)
    assert sorted(np.concatenate(list(blocks))) == list(range(103))
    assert np.ptp([len(block) for block in blocks]) <= 1
    assert [line[line >= 0].tolist() for line in blocks.table()] == [block.tolist() for block in blocks]
