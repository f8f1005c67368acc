import logging
import math

import pytest

from exactfit._core.run import Run
from exactfit._solve.engine import Engine, Registry
from exactfit._solve.ledger import Bound, Ledger
from exactfit._solve.scheduler import schedule


class Closing(Engine):
    """Each unit of work leaves a share `rate` of the gap. It spends `greed` times what it is given."""

    name = "closing"

    def __init__(self, search, rate=0.5, least=0.0, steps=math.inf, greed=1.0):
        super().__init__(search)
        self.rate, self.least, self.steps, self.greed, self.spent = rate, least, steps, greed, []

    def forecast(self):
        return self.least if len(self.spent) < self.steps else math.inf

    def step(self, run, work):
        assert self.least <= work < math.inf
        self.spent.append(self.greed * work)
        self.close(self.rate ** self.spent[-1])
        return self.spent[-1]

    def close(self, share):
        self.search.prove(Bound(1 - share * self.search.gap, self.name))


class Fitting(Closing):
    name = "fitting"

    @classmethod
    def suits(cls, search):
        return search.name != "no fits"

    def close(self, share):
        self.search.record(share * min(self.search.loss, 1.0))


def outcome(*settings, budget=10.0, kind=Closing, by_default=False, **limits):
    ledger = Ledger("test", 1e-6)
    if kind is Closing:
        ledger.record(1.0)
    engines = [kind(ledger, **options) for options in settings]
    with Run(work_limit=None if limits or by_default else budget, **limits) as run:
        spent = schedule(ledger, engines, math.inf if limits else budget, run)
        assert spent == pytest.approx(sum(sum(engine.spent) for engine in engines))
        return ledger.outcome(run)["status"], [sum(engine.spent) for engine in engines]


@pytest.mark.parametrize(
    ("engine", "limits", "status"),
    [
        ({"rate": 0.002}, {}, "optimal"),
        ({"rate": 0.5}, {}, "work_limit"),
        ({"rate": 1.0}, {}, "stalled"),
        ({"rate": 0.5, "least": 50}, {}, "work_limit"),
        ({"rate": 0.5, "steps": 2}, {}, "stalled"),
        ({"rate": 1.0}, {"time_limit": 99}, "stalled"),
        ({"rate": 0.5}, {"time_limit": 0}, "time_limit"),
    ],
)
def test_the_status_says_what_ended_the_search(engine, limits, status):
    assert outcome(engine, **limits)[0] == status


@pytest.mark.parametrize("kind", [Closing, Fitting])
@pytest.mark.parametrize("loser", [1.0, 0.99])
def test_the_winner_gets_most_of_the_budget(kind, loser):
    lost, won = outcome({"rate": loser}, {"rate": 0.5}, kind=kind)[1]
    assert lost + won == pytest.approx(10)
    assert won > 7


def test_only_a_default_search_ends_when_its_gap_closes_slowly():
    status, (spent,) = outcome({"rate": 0.98}, budget=16.0, by_default=True)
    assert status == "stalled"
    assert spent < 8
    assert outcome({"rate": 0.98}, budget=16.0) == ("work_limit", [pytest.approx(16)])
    assert outcome({"rate": 0.8}, budget=16.0, by_default=True) == ("work_limit", [pytest.approx(16)])


def test_a_default_search_tries_every_engine_before_it_stalls():
    assert outcome({"rate": 0.98}, {"rate": 0.5, "least": 30}, budget=100.0, by_default=True)[0] == "optimal"


def test_a_budget_that_was_hardly_used_did_not_end_the_search():
    assert outcome({"rate": 0.5, "steps": 2}, {"least": 50})[0] == "stalled"


def test_a_step_that_does_not_fit_is_never_started():
    assert outcome({"least": 11}, {"rate": 0.9})[1] == [0, pytest.approx(10)]


@pytest.mark.parametrize("greed", [0.3, 1.3])
def test_the_work_that_counts_is_what_was_spent(greed):
    assert 9 < outcome({"rate": 0.5, "greed": greed})[1][0] <= 13


def test_an_engine_that_gains_nothing_is_not_fed():
    assert outcome({"rate": 1.0})[1][0] < 5


class SlowStarter(Closing):
    """It shows nothing for its first `delay` of work, and then closes the whole gap."""

    def __init__(self, search, delay, says_so, **options):
        super().__init__(search, **options)
        self.delay, self.says_so = delay, says_so

    def is_warming_up(self):
        return self.says_so and sum(self.spent) < self.delay

    def close(self, share):
        super().close(1.0 if sum(self.spent) < self.delay else 0.0)


def test_an_engine_that_is_warming_up_keeps_its_turn():
    def rivals_work(says_so):
        ledger = Ledger("test", 1e-6)
        ledger.record(1.0)
        rival = Closing(ledger, rate=0.05, least=0.15)
        with Run(work_limit=10) as run:
            schedule(ledger, [SlowStarter(ledger, 0.2, says_so, least=0.05), rival], 10, run)
        assert ledger.done
        return sum(rival.spent)

    assert rivals_work(says_so=True) == 0 < rivals_work(says_so=False)


def test_a_costly_first_step_is_not_crowded_out():
    """Small fruitless steps would each be better value, until it no longer fitted."""
    idle, costly = outcome({"rate": 1.0}, {"rate": 0.5, "least": 8})[1]
    assert idle < 1
    assert costly > 9


def test_a_step_that_cannot_end_in_time_is_never_started():
    assert outcome({"least": 1e4}, time_limit=99) == ("time_limit", [0])


def test_the_trace_has_a_row_for_each_engine(caplog):
    with caplog.at_level(logging.DEBUG, "exactfit"):
        spent = outcome({"rate": 1.0}, {"rate": 0.5})[1]
    table = caplog.records[-1]
    assert [row.work for row in table.accounts] == pytest.approx(spent)
    assert table.accounts[0].gain == 0 < table.accounts[1].gain
    assert table.getMessage().count("closing") == 2


def test_a_registry_gives_the_engines_that_suit_and_are_on():
    registry = Registry(Closing, Fitting)

    def names(search):
        return [engine.name for engine in registry.engines_for(Ledger(search, 0))]

    assert names("no fits") == ["closing"]
    with registry.without("closing"):
        assert names("any") == ["fitting"]
    assert names("any") == ["closing", "fitting"]
    with pytest.raises(ValueError, match="no engine is named 'other'"), registry.without("other"):
        pass


class Scouting(Closing):
    """Its first step only learns how long a useful one is."""

    def step(self, run, work):
        if not self.least:
            self.least = 0.3
            return 1e-4
        return super().step(run, work)


class Modest(Closing):
    def most_gain(self):
        return 0.002


def test_an_engine_that_has_only_scouted_keeps_its_claim_to_a_first_step():
    ledger = Ledger("test", 0.5)
    ledger.record(1.0)
    idle, scouting = Closing(ledger, rate=1.0), Scouting(ledger, rate=1e-3)
    with Run(work_limit=10) as run:
        schedule(ledger, [idle, scouting], 10, run)
    assert ledger.done
    assert sum(idle.spent) < 0.11  # its steps have a quarter of a first step's hope, so none is longer than 0.15


def test_an_engine_that_can_close_little_of_the_gap_waits():
    ledger = Ledger("test", 0.5)
    ledger.record(1.0)
    modest, bounding = Modest(ledger, rate=1.0), Closing(ledger, rate=1e-3, least=0.3)
    with Run(work_limit=10) as run:
        schedule(ledger, [modest, bounding], 10, run)
    assert ledger.done
    assert not modest.spent
