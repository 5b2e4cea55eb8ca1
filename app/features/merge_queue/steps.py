"""The job that checks each member's merge where it stands: on the base and those ahead of it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from app import stall
from app.config import settings_change
from app.config.load import Loaded
from app.features.merge_queue import groups
from app.github.models import QueueEntry
from app.jobs import queue
from app.jobs.job import Job, JobType
from app.services import Services
from app.store import merge_groups, repositories
from app.store.merge_groups import Group, Step
from reviewers import engine
from reviewers.git.repository import Repository
from reviewers.ledger import Ledger
from reviewers.source.stack import brings_no_more, change_key
from reviewers.types.findings import Finding
from reviewers.types.host import Host
from reviewers.types.problems import ReviewError
from reviewers.types.report import Report
from reviewers.types.request import Request
from reviewers.types.settings import ReviewRules

_TRIES = 3


def request(connection: Connection, group: Group) -> None:
    # One at a time, so that a group can take over the steps of those ahead of it.
    serial_key = f"{KIND.name}:{group.repository_id}:{group.branch}"
    ref, key = group.ref, f"{serial_key}:{group.head}"
    queue.enqueue(connection, KIND.name, ref, group.head, serial_key=serial_key, dedupe_key=key)


@dataclass(frozen=True, slots=True)
class _Queue:
    repo: Repository
    tip: str
    trusted: str
    rules: ReviewRules

    async def steps(self, group: Group, known: Mapping[str, Step]) -> tuple[Step, ...]:
        bases, steps = [await self.repo.merge_base(self.tip, group.head)], []
        for member in group.members:
            commit = group.head if member is group.members[-1] else member.group_sha
            # An entry that GitHub could not merge has no commit, and one that has merged is done.
            if (
                commit
                and await self.repo.is_ancestor(commit, group.head)
                and not await self.repo.is_ancestor(commit, self.tip)
            ):
                steps.append(known.get(commit) or await self._step(member, commit, bases))
                bases.append(commit)
        return tuple(steps)

    async def _step(self, member: QueueEntry, commit: str, bases: Sequence[str]) -> Step:
        step, onto, head = Step(number=member.number, commit=commit), bases[-1], member.head_sha
        try:
            by_key = {await change_key(self.repo, base, head): base for base in bases}
            keys = [
                key
                for key, base in by_key.items()
                if base == onto or await brings_no_more(self.repo, onto, head, than_into=base)
            ]
        except ReviewError as error:
            return step.model_copy(update={"problem": error.problem})
        step = step.model_copy(update={"keys": tuple(keys), "base_key": next(iter(by_key))})
        if await change_key(self.repo, onto, commit) in keys:
            return step  # It is the very code that the member's own review analyzed.
        merged = await self._analyze(onto, commit)
        own = await self._analyze(onto, head) if merged.open_blocking else merged
        problem = next(iter((*merged.problems, *own.problems)), None)
        if own.problems:
            return step.model_copy(update={"problem": problem})
        findings = _new_findings(merged.open_blocking, own.open_blocking)
        return step.model_copy(update={"findings": findings, "problem": problem})

    async def _analyze(self, base: str, head: str) -> Report:
        fork = await self.repo.merge_base(base, head)
        mistakes = (await settings_change.inspect(self.repo, fork, head, Loaded())).findings
        asked = Request(
            base=base, head=head, trusted=self.trusted, rules=self.rules, findings=mistakes
        )
        clock = stall.own_clock()
        host = Host(progress=lambda progress: clock.tick())
        return (await engine.review(self.repo, asked, Ledger(), host))[0]


def _new_findings(merged: Sequence[Finding], own: Sequence[Finding]) -> tuple[Finding, ...]:
    """Those that only the merge has. A member's own are for its own check to judge."""
    spare = Counter((it.rule, it.message, it.evidence) for it in own)
    places = {(it.path, it.symbol, it.rule) for it in own}
    new = []
    # The base may have moved a file, so a place only says which of two alike is the member's.
    for it in sorted(merged, key=lambda it: (it.path, it.symbol, it.rule) not in places):
        spare[it.rule, it.message, it.evidence] -= 1
        if spare[it.rule, it.message, it.evidence] < 0:
            new.append(it)
    return tuple(new)


async def _run(services: Services, job: Job) -> None:
    queued = await services.database.read(merge_groups.of_repository, job.repository_id)
    group = next((it for it in queued if it.head == job.payload), None)
    stored = await services.database.read(repositories.get, job.repository_id)
    if group is None or stored is None:
        return
    known = {step.commit: step for it in queued for step in it.steps or () if not step.problem}
    repository = stored.repository
    api, default = services.api(job.installation_id, repository), repository.default_branch
    config = await services.default_branches.of(api, since=job.queued_at).settings()
    async with services.mirror(job.installation_id, repository) as mirror:
        commits = [group.head, *(member.head_sha for member in group.members)]
        tips = await mirror.fetch(branches={group.branch, default}, commits=commits)
        line = _Queue(mirror.repository, tips[group.branch], tips[default], config.settings.review)
        steps = await line.steps(group, known)
    passing = next((it.problem for it in steps if it.problem and it.problem.transient), None)
    if passing and job.failures + 1 < _TRIES:
        raise ReviewError(passing.code, passing.detail)
    await services.commit(job, lambda connection: groups.update(connection, job, steps=steps))


def _give_up(connection: Connection, job: Job) -> None:
    if job.state in ("failed", "cancelled") and job.problem:
        groups.update(connection, job, problem=job.problem)


KIND = JobType("merge-group-steps", _run, tries=_TRIES, changed=_give_up)
