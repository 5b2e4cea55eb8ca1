"""Whatever people do, a check passes only for code that was read and that nothing blocks."""

import os
import shutil
from collections import Counter
from contextlib import closing, nullcontext

import pytest

from tests.support.random_history.model import StingyModel
from tests.support.random_history.oracle import Oracle, conclusion
from tests.support.random_history.releases import Releasers
from tests.support.random_history.steps import People
from tests.support.sweep import sweep

STEPS = 25
MAX_STEPS = 150
FEWEST_OF_EACH = 3


def seeds(default):
    first, _, last = os.environ.get("HISTORY_SEEDS", default).partition("-")
    return range(int(first), int(last or first) + 1)


class Play:
    """One history, with the server's own mishaps."""

    def __init__(self, github, start_ally, people, model):
        self.github, self.people, self.model = github, people, model
        self.start = lambda: start_ally(**model.env)
        self.ally = self.start()

    def step(self):
        chance = self.people.random.random()
        if chance < 0.08:
            return self._restart(lose_database=chance < 0.05)
        missed, model_down = 0.08 <= chance < 0.13, 0.13 <= chance < 0.18
        if model_down:
            self.model.fail(400)
        with self.github.webhooks.dropped() if missed else nullcontext():
            done = self.people.act()
        self.ally.settle()
        if missed:
            sweep(self.ally)
        self.model.reset()
        return done + " (no webhook, then a sweep)" * missed + " (the model is down)" * model_down

    def _restart(self, lose_database):
        self.ally.stop()
        if lose_database:
            shutil.rmtree(self.ally.settings.data_dir)
        self.ally = self.start()
        sweep(self.ally)
        return f"Ally restarts{' without its database' * lose_database}, and sweeps"


def checked_steps(github, start_ally, people, seed):
    """Yields the number of each step, and the oracle that has found no fault in it."""
    with StingyModel(people.repo) as model:
        play, oracle = Play(github, start_ally, people, model), Oracle(people.repo, model)
        print(f"HISTORY_SEEDS={seed}")
        for number in range(1, MAX_STEPS + 1):
            print(f"{number:3}. {play.step()}")
            model.end_step()
            pulls = people.repo.open_pulls
            print("      ", *(f"#{pull.number}:{conclusion(pull) or 'pending'}" for pull in pulls))
            faults = list(oracle.faults())
            assert not faults, f"seed {seed}, step {number}: {'; '.join(faults)}"
            yield number, oracle


@pytest.mark.timeout(400)
@pytest.mark.parametrize("seed", seeds("1-3"))
def test_a_passing_check_means_what_it_says(github, start_ally, seed):
    people, reached = People(github, seed), set()
    with closing(checked_steps(github, start_ally, people, seed)) as steps:
        for number, _ in steps:
            reached |= {(conclusion(pull), pull.head) for pull in people.repo.open_pulls}
            heads = Counter(outcome for outcome, _ in reached)
            if number >= STEPS and min(heads["success"], heads["failure"]) >= FEWEST_OF_EACH:
                return
    pytest.fail(f"seed {seed} proves little, since too few heads passed or were blocked: {heads}")


@pytest.mark.timeout(400)
@pytest.mark.parametrize("seed", seeds("2"))
def test_it_does_so_for_releases_and_reverts(github, start_ally, seed):
    with closing(checked_steps(github, start_ally, Releasers(github, seed), seed)) as steps:
        for number, oracle in steps:
            if number >= STEPS and oracle.passed_from_memory == {"release", "revert"}:
                return
    pytest.fail(f"seed {seed} proves little: only {oracle.passed_from_memory} passed from memory")
