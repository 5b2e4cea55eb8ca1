"""What a backfill would review and cost. It reads GitHub and git, and calls no model."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

from sqlalchemy import Connection

from app.admin.operations import RefusedError
from app.cli.sweep import require_credentials
from app.features import backfill
from app.features.backfill import Planned
from app.features.review.request import with_settings
from app.github.app import GitHubApp
from app.github.errors import GitHubError
from app.jobs import listing
from app.pulls import base_moves
from app.pulls.status import PullState
from app.runtime import Runtime
from app.services import Services
from app.settings import Settings
from app.store import repositories, spending, sweeps
from app.store.database import Database
from app.store.records import PullRef
from app.store.repositories import Known
from app.sweep.context import WRITE_BATCH
from reviewers import engine
from reviewers.tasks import batched
from reviewers.types.problems import ReviewError
from reviewers.types.report import Usage
from reviewers.types.request import PullContext, Request
from templates import phrase

_CONCURRENT_ESTIMATES = 4


@dataclass(frozen=True, slots=True)
class Selection:
    names: Sequence[str]
    installation_id: int | None
    limit: int | None


@dataclass
class Plan:
    model: str | None
    made_at: float = 0
    planned: list[Planned] = field(default_factory=list)
    free: Counter[str] = field(default_factory=Counter)
    """Those among `planned` that go to no model, by the reason."""
    left_out: Counter[str] = field(default_factory=Counter)
    failures: dict[str, str] = field(default_factory=dict)
    unswept: bool = False
    """Ally has not yet listed some repository's pull requests."""

    @property
    def by_repository(self) -> dict[str, tuple[int, Usage]]:
        usages = defaultdict(list)
        for it in self.planned:
            usages[it.record.pull.repository.full_name].append(it.usage)
        return {name: (len(each), sum(each, Usage())) for name, each in sorted(usages.items())}

    @property
    def usage(self) -> Usage:
        return sum((it.usage for it in self.planned), Usage())

    @property
    def seconds(self) -> float:
        """Until the last one is queued."""
        return max(it.at for it in self.planned) - self.made_at


async def make_plan(
    settings: Settings, selection: Selection, progress: Callable[[int, int], None]
) -> Plan:
    credentials = require_credentials(settings)
    settings = credentials.applied_to(settings)
    models = settings.models()
    plan = Plan(models.default if models else None)
    async with Runtime(settings) as runtime:
        database, url = runtime.database, settings.github_api_url
        app = GitHubApp(runtime.session, url, credentials.app_id, credentials.private_key)
        estimator = _Estimator(Services(settings, database, app, runtime.cache), plan)
        states = []
        for known in await database.read(_selected, selection, plan):
            states += await estimator.candidates(known)
        states.sort(key=lambda it: it.record.pull.updated_at, reverse=True)
        states, by_installation = states[: selection.limit], defaultdict(list)
        for index, batch in enumerate(batched(states, _CONCURRENT_ESTIMATES)):
            for done, it in enumerate(await asyncio.gather(*map(estimator.estimate, batch)), 1):
                progress(index * _CONCURRENT_ESTIMATES + done, len(states))
                if it:
                    by_installation[it.record.installation_id].append(it)
        plan.made_at = now = time.time()
        for installation_id, wanted in by_installation.items():
            spent = await database.read(spending.of_today, installation_id)
            earlier = await database.read(backfill.planned_times, installation_id)
            plan.planned += backfill.schedule(
                wanted, settings.installation_cap, spent, now, earlier
            )
    return plan


def start(settings: Settings, plan: Plan) -> bool:
    """Whether a server or a worker is running to carry it out."""
    with closing(Database(settings)) as database:
        # Timed from the plan, so that a slow answer to the question does not bunch them up.
        for batch in batched(plan.planned, WRITE_BATCH):
            database.write_now(backfill.enqueue, batch, plan.made_at)
        return database.read_now(listing.has_live_worker)


def _selected(connection: Connection, selection: Selection, plan: Plan) -> list[Known]:
    known = [
        found
        for installation_id, repository_id in sorted(repositories.all_ids(connection))
        if selection.installation_id in (None, installation_id)
        and (found := repositories.get(connection, repository_id))
    ]
    by_name = {it.repository.full_name.lower(): it for it in known}
    names = dict.fromkeys(name.strip().lower() for name in selection.names)
    unknown = [name for name in names if name not in by_name]
    if unknown or (selection.installation_id and not known):
        raise RefusedError(
            phrase("backfill.txt", "unknown", names=unknown, installation=selection.installation_id)
        )
    chosen = [by_name[name] for name in names] or known
    states = (sweeps.get(connection, it.repository.id) for it in chosen)
    plan.unswept = not chosen or not all(state and state.baselined for state in states)
    return chosen


@dataclass(frozen=True)
class _Estimator:
    services: Services
    plan: Plan
    _writers: dict[tuple[PullRef, str], bool] = field(default_factory=dict)
    _started_at: float = field(default_factory=time.time)

    async def candidates(self, known: Known) -> list[PullState]:
        """Judged by the settings and the pull requests as GitHub has them now."""
        states = await self.services.database.read(backfill.dormant_in, known.repository.id)
        if not states:
            return []
        api = self.services.api(known.installation_id, known.repository)
        try:
            config = await self.services.repo_config(api)
            listed = {pull.number: pull for pull in await api.open_pulls()}
        except GitHubError as error:
            self.plan.failures[known.repository.full_name] = str(error)
            return []
        chosen = []
        for state in states:
            pull = listed.get(state.record.pull.number)
            if pull is None or not pull.same_change(state.record.pull):
                continue  # The next sweep reviews a new head in any case.
            record = state.record.model_copy(update={"pull": pull})
            state = replace(state, record=record, config=config)
            hold = "invalid" if config.mistakes else backfill.status_if_started(state).hold
            # A description that holds the review is only checked once the backfill has begun.
            if hold in (None, "description"):
                chosen.append(state)
            else:
                self.plan.left_out[str(hold)] += 1
        return chosen

    async def estimate(self, state: PullState) -> Planned | None:
        pull = state.record.pull
        try:
            usage = await self._usage(state)
        except (GitHubError, ReviewError) as error:
            self.plan.failures[f"{pull.repository.full_name}#{pull.number}"] = str(error)
            return None
        try:
            self.services.settings.review_cap.check(usage)
        except ReviewError:
            self.plan.left_out["cap"] += 1
            return None
        return Planned(state.record, usage)

    async def _usage(self, state: PullState) -> Usage:
        services, record, pull = self.services, state.record, state.record.pull
        if backfill.status_if_started(state).exemption:
            self.plan.free["exempt"] += 1
            return Usage()
        if (models := services.settings.models()) is None:
            return Usage()
        insider = await self._is_insider(state)
        if not replace(state, record=record.model_copy(update={"insider": insider})).trusted:
            self.plan.free["outsider"] += 1
            return Usage()
        async with services.mirror(record.installation_id, pull.repository) as mirror:
            tips = await base_moves.fetch(
                mirror, pull, pull.base_ref, pull.head_sha, self._started_at
            )
            request = Request(
                base=tips[pull.base_ref],
                head=pull.head_sha,
                trusted_commit=tips[pull.repository.default_branch],
                models=models,
                pull_context=PullContext(title=pull.title, description=pull.body),
            )
            repo = mirror.repository
            request = await with_settings(repo, request, state.config, outsider=not insider)
            return await engine.estimate(repo, request)

    async def _is_insider(self, state: PullState) -> bool:
        record, pull = state.record, state.record.pull
        key = record.ref._replace(number=0), pull.author.login
        if not pull.is_by_own_bot and key not in self._writers:
            api = self.services.api(record.installation_id, pull.repository)
            self._writers[key] = await api.can_write(pull.author.login)
        return pull.is_by_own_bot or self._writers[key]
