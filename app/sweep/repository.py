"""The sweep of one repository, from its listing to its repairs."""

import time
from dataclasses import dataclass, field

from app.config.load import RepoConfig
from app.github.models import Pull
from app.pulls.base_moves import has_verdict
from app.store import repositories, sweeps
from app.store.sweeps import Swept
from app.sweep import conflicts, humans, polling
from app.sweep.baseline import take_baseline
from app.sweep.branches import read_branches, read_settings
from app.sweep.context import Visit, log
from app.sweep.installations import Installation, Listed, first_state
from app.sweep.recovery import Recovery
from app.sweep.reminders import Overdue
from app.sweep.repair import repair
from app.sweep.survey import Survey, Surveyor

# GitHub's `pushed_at` is in whole seconds, so a recent one may yet stand for another push.
_SETTLING_SECONDS = 3


@dataclass
class RepositorySweep:
    visit: Visit
    installation: Installation
    listed: Listed
    shared: Listed | None
    """The owner's `.github` repository, whose settings lie under this one's."""
    listed_at: float
    recovery: Recovery
    overdue: list[Overdue] = field(default_factory=list)
    unanswered: list[humans.Unanswered] = field(default_factory=list)

    async def run(self) -> None:
        """A repository that keeps failing is reported in the log once."""
        visit, read = self.visit, self.visit.services.database.read
        state = await read(sweeps.get, visit.repository.id) or await read(
            first_state, self.installation
        )
        failure = await visit.sweep.apart(visit.repository.full_name, lambda: self._sweep(state))
        if failure and not state.failing:
            log.warning("could not sweep %s: %s", visit.repository.full_name, failure)
        if bool(failure) != state.failing:
            await visit.write(sweeps.change, visit.repository.id, failing=bool(failure))

    async def _sweep(self, state: Swept) -> None:
        visit, sweep, listed_at = self.visit, self.visit.sweep, time.time()
        listing = {pull.number: pull for pull in await visit.api.open_pulls()}
        sweep.repositories += 1
        sweep.pulls += len(listing)
        placed: set[int] = set()
        if not state.baselined:
            changed_at = self.installation.updated_at.timestamp()
            placed = await take_baseline(
                visit, list(listing.values()), listed_at, state.since, changed_at
            )
        # A dry run has stored no baseline for the survey to find.
        survey = await self._repair(state, listing, listed_at, set() if sweep.job else placed)
        await self.recovery.take_in(visit.repository.id, visit)
        pushed = self._pushed(self.listed)
        if sweep.polling:
            await polling.poll_comments(visit, state)
            await self._poll_merge_queues(state, pushed, listing)
        if not await self._read_branches(state, pushed, survey):
            survey = await self._repair(state, listing, listed_at, set())
            await self._read_branches(state, pushed, survey)
        self.unanswered = await humans.find_unanswered(visit, survey.attended, survey.config)

    async def _read_branches(self, state: Swept, pushed: str | None, survey: Survey) -> bool:
        # Git would write to the cache in a dry run.
        if not survey.attended or not self.visit.sweep.job:
            return True
        found = conflicts.candidates(survey.attended)
        judged = [it.record for it, _ in survey.attended if has_verdict(it.record, it.latest)]
        return await read_branches(self.visit, state, pushed, survey.config, found, judged)

    async def _repair(
        self, state: Swept, listing: dict[int, Pull], listed_at: float, leaving_out: set[int]
    ) -> Survey:
        visit = self.visit
        config = await self._settings(state) if listing else RepoConfig()
        survey = await Surveyor(visit, listing, listed_at, config).survey(leaving_out)
        await repair(visit, survey)
        self.overdue = survey.overdue
        return survey

    async def _settings(self, state: Swept) -> RepoConfig:
        """As stored, unless they may have changed where `read_branches` would not see it."""
        visit = self.visit
        config = await visit.services.database.read(repositories.config_of, visit.repository.id)
        shared = self._pushed(self.shared) if self.shared else ""
        shared_moved = shared != state.shared_pushed
        if (shared_moved and state.baselined) or config.mistakes or not visit.sweep.job:
            config = await read_settings(visit, config)
        if shared_moved and shared is not None:
            await visit.write(sweeps.change, visit.repository.id, shared_pushed=shared)
        return config

    async def _poll_merge_queues(
        self, state: Swept, pushed: str | None, listing: dict[int, Pull]
    ) -> None:
        """GitHub pushes a branch for each group."""
        if pushed != state.queues_pushed:
            await polling.poll_merge_queues(self.visit, listing.values())
            repository_id = self.visit.repository.id
            await self.visit.write(sweeps.change, repository_id, queues_pushed=pushed or "")

    def _pushed(self, listed: Listed) -> str | None:
        """None while it is too recent to rely on."""
        at = listed.pushed_at
        if at and at.timestamp() > self.listed_at - _SETTLING_SECONDS:
            return None
        return str(at)
