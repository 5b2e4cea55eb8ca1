"""Merge groups: finds each one's members, and analyzes what merging them together does.

`app/pulls/checks/merge_group.py` derives a group's checks from what is stored here.
"""

import re
import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection

from app import stall
from app.config.commits import inspect_change
from app.config.load import RepoConfig
from app.deliveries import Delivery, Routes
from app.github import models
from app.github.errors import GitHubError
from app.github.models import QueueEntry
from app.jobs import queue
from app.jobs.job import Job, JobType
from app.pulls import jobs
from app.pulls.groups import MEMBERS_JOB, close_group, open_group
from app.pulls.jobs import catch_up, refresh
from app.pulls.status import description_is_current
from app.services import Services
from app.store import merge_groups, pulls, repositories
from app.store.merge_groups import Group, Step
from reviewers import engine
from reviewers.git.repository import Repository
from reviewers.ledger import Ledger
from reviewers.source.landing import already_landed, clean_merges
from reviewers.source.stack import brings_no_more, change_key
from reviewers.types.findings import Finding
from reviewers.types.host import Host
from reviewers.types.problems import Problem, ReviewError
from reviewers.types.request import Request
from reviewers.types.settings import ReviewRules

_DEADLINE_JOB = "merge-group-deadline"
_TRIES = 3
_NAMED_PULL = re.compile(r"/pr-(\d{1,9})-[0-9a-f]+$")


async def _on_checks_requested(services: Services, delivery: Delivery) -> None:
    told, job = delivery.payload["merge_group"], delivery.job
    named = _NAMED_PULL.search(told["head_ref"])
    ref = job.ref._replace(number=int(named[1]) if named else 0)
    branch = told["base_ref"].removeprefix("refs/heads/")
    await services.commit(job, open_group, ref, delivery.repository, told["head_sha"], branch)


async def _on_destroyed(services: Services, delivery: Delivery) -> None:
    job, head = delivery.job, delivery.payload["merge_group"]["head_sha"]
    await services.commit(job, close_group, job.repository_id, head)


async def _find_members(services: Services, job: Job) -> None:
    group = await services.database.read(merge_groups.get, job.repository_id, job.payload)
    known = await services.database.read(repositories.get, job.repository_id)
    if group is None or known is None:
        return
    if group.is_draft:
        merges, landed = await draft_merges(services, known.repository, group)
        members = await services.database.read(draft_members, group, merges, landed)
    else:
        api = services.api(job.installation_id, known.repository)
        members = members_of(group, await api.merge_queue(group.branch))
    if not members:
        raise GitHubError(None, "its merge queue does not list this group")
    await services.commit(job, _admit, job, members)


async def draft_merges(
    services: Services, repository: models.Repository, group: Group
) -> tuple[dict[str, str], set[str]]:
    """The head that each of its commits merges, and those heads whose work the base has.

    Anyone with write permission can edit a draft's text or push to it, so only its commits count.
    """
    async with services.mirror(group.installation_id, repository) as mirror:
        tips = await mirror.fetch(branches=[group.branch], commits=[group.head])
        merges = await clean_merges(mirror.repository, tips[group.branch], group.head)
        if not merges:
            raise GitHubError(422, "its commits are not only clean merges of pull requests")
        return merges, await already_landed(mirror.repository, tips[group.branch], merges)


def draft_members(
    connection: Connection, group: Group, merges: Mapping[str, str], landed: Collection[str]
) -> tuple[QueueEntry, ...]:
    members = []
    for commit, head in merges.items():
        known = (it.pull for it in pulls.at_head(connection, group.repository_id, head))
        # A draft can be built on an earlier one, whose members have been squashed since.
        found = [it for it in known if it.open or (head in landed and group.has_merged(it))]
        if not found:
            raise GitHubError(None, f"no open pull request has the merged commit {head}")
        pull = max(found, key=lambda it: (it.base_ref == group.branch, it.open, not it.draft))
        members.append(
            QueueEntry(number=pull.number, head_sha=head, group_sha=commit, base_ref=pull.base_ref)
        )
    return tuple(members)


def members_of(group: Group, entries: list[QueueEntry]) -> tuple[QueueEntry, ...]:
    """A group's commit holds its own entry and every entry ahead of it."""
    for position, entry in enumerate(entries, 1):
        not_shown_yet = entry.group_sha is None and entry.number == group.number
        if entry.group_sha == group.head or not_shown_yet:
            return tuple(entries[:position])
    return ()


def _admit(connection: Connection, job: Job, members: tuple[QueueEntry, ...]) -> None:
    if (group := _update(connection, job, members=members)) is None:
        return
    request_analysis(connection, group)
    wait = group.deadline - time.time() + 1
    queue.enqueue(connection, _DEADLINE_JOB, job.ref, group.head, delay=wait)
    config = repositories.config_of(connection, job.repository_id)
    for member in members:
        ref = job.ref._replace(number=member.number)
        record = pulls.get(connection, ref)
        if not (record and group.holds(member, record.pull)):
            catch_up(connection, ref, wake=True)
        elif not description_is_current(record, config):
            catch_up(connection, ref)
        elif member is members[-1]:
            # Its base may have moved unnoticed. Those ahead were compared for their own groups.
            refresh(connection, ref, wake=False)


def _on_members_failure(connection: Connection, job: Job) -> None:
    if job.state in ("failed", "cancelled") and job.problem:
        _update(connection, job, trouble=job.problem.detail or job.problem.code)


async def _meet_deadline(services: Services, job: Job) -> None:
    if group := await services.database.read(merge_groups.get, job.repository_id, job.payload):
        await services.commit(job, jobs.refresh_checks, group.ref, group.head)


def _update(connection: Connection, job: Job, **changes: object) -> Group | None:
    """The job's group, unless it has left the queue."""
    if group := merge_groups.get(connection, job.repository_id, job.payload):
        group = merge_groups.save(connection, group, **changes)
        jobs.refresh_checks(connection, group.ref, group.head)
    return group


def request_analysis(connection: Connection, group: Group) -> None:
    # One at a time, so that a group can take over the steps of those ahead of it.
    serial_key = f"{ANALYZE_JOB_TYPE.name}:{group.repository_id}:{group.branch}"
    ref, key = group.ref, f"{serial_key}:{group.head}"
    queue.enqueue(
        connection, ANALYZE_JOB_TYPE.name, ref, group.head, serial_key=serial_key, dedupe_key=key
    )


async def _analyze_group(services: Services, job: Job) -> None:
    queued = await services.database.read(merge_groups.of_repository, job.repository_id)
    group = next((it for it in queued if it.head == job.payload), None)
    stored = await services.database.read(repositories.get, job.repository_id)
    if group is None or stored is None:
        return
    known = {step.commit: step for it in queued for step in it.steps or () if not step.problem}
    repository = stored.repository
    api, default = services.api(job.installation_id, repository), repository.default_branch
    config = await services.repo_config(api, since=job.queued_at)
    async with services.mirror(job.installation_id, repository) as mirror:
        commits = [group.head, *(member.head_sha for member in group.members)]
        tips = await mirror.fetch(branches={group.branch, default}, commits=commits)
        clock = stall.own_clock()
        host = Host(
            progress=lambda progress: clock.tick(),
            installation=job.installation_id,
            cpu_seconds=services.settings.cap_review_cpu_seconds,
        )
        analyzer = _QueueAnalyzer(
            mirror.repository, tips[group.branch], tips[default], config.settings.review, host
        )
        steps = await analyzer.steps(group, known)
    transient = next((it.problem for it in steps if it.problem and it.problem.transient), None)
    if transient and job.failures + 1 < _TRIES:
        raise ReviewError(transient.code, transient.detail)
    await services.commit(job, lambda connection: _update(connection, job, steps=steps))


def _on_analysis_failure(connection: Connection, job: Job) -> None:
    if job.state in ("failed", "cancelled") and job.problem:
        _update(connection, job, problem=job.problem)


class _Analysis(NamedTuple):
    blocking: Sequence[Finding]
    """Each repeat of a rule by itself, since the merge may add just one."""
    problems: Sequence[Problem]


@dataclass(frozen=True, slots=True)
class _QueueAnalyzer:
    repo: Repository
    tip: str
    trusted: str
    rules: ReviewRules
    host: Host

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
                step = known.get(commit) or await self._step(member, commit, bases)
                if member.base_ref != group.branch:
                    change = await inspect_change(self.repo, bases[-1], commit, RepoConfig())
                    step = step.model_copy(update={"mistakes": change.findings})
                steps.append(step)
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
        own = await self._analyze(onto, head) if merged.blocking else merged
        problem = next(iter((*merged.problems, *own.problems)), None)
        if own.problems:
            return step.model_copy(update={"problem": problem})
        findings = _new_findings(merged.blocking, own.blocking)
        return step.model_copy(update={"findings": findings, "problem": problem})

    async def _analyze(self, base: str, head: str) -> _Analysis:
        fork = await self.repo.merge_base(base, head)
        mistakes = (await inspect_change(self.repo, fork, head, RepoConfig())).findings
        asked = Request(
            base=base, head=head, trusted_commit=self.trusted, rules=self.rules, findings=mistakes
        )
        report, ledger = await engine.review(self.repo, asked, Ledger(), self.host)
        blocking = [it.finding for it in ledger.entries if it.finding.blocking]
        return _Analysis(blocking, report.problems)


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


ANALYZE_JOB_TYPE = JobType(
    "merge-group-steps", _analyze_group, tries=_TRIES, changed=_on_analysis_failure
)
ROUTES: Routes = {
    "merge_group.checks_requested": _on_checks_requested,
    "merge_group.destroyed": _on_destroyed,
}
JOB_TYPES = (
    JobType(MEMBERS_JOB, _find_members, tries=5, changed=_on_members_failure),
    JobType(_DEADLINE_JOB, _meet_deadline),
    ANALYZE_JOB_TYPE,
)
