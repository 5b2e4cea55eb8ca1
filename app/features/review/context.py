"""What the engine needs from the App: what people said about a change, and a host to run in."""

import asyncio
import logging
import re
import time
from collections.abc import Awaitable
from dataclasses import dataclass, field
from typing import TypeVar

from app import stall
from app.features.review.remarks import Audience
from app.github import ci
from app.github.conversation import Conversation, read_conversation
from app.github.errors import GitHubError
from app.github.models import Pull
from app.github.repository import RepositoryApi
from app.services import Services
from app.store import notes
from app.store.records import PullRef, ReviewSpec
from app.store.reviews import Review
from app.store.spending import StoredMemo, StoredMeter
from reviewers.tasks import run_both
from reviewers.types.host import Host, Progress
from reviewers.types.request import PullContext, Remark

T = TypeVar("T")

log = logging.getLogger(__name__)
_LINK = re.compile(
    r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?|refs?|addresses|implements|part of)"
    r":?[ \t]+#(\d{1,9})\b",
    re.IGNORECASE,
)
_OWN_CHECK = re.compile(r"\bAlly\b")
_MAX_ISSUES = 3
_MAX_FAILURES = 10
_MAX_ANNOTATED = 2
_MAX_ERRORS = 8
_MAX_EVENTS = 500


async def gather(
    services: Services, api: RepositoryApi, pull: Pull, focus: str, since: float | None = None
) -> PullContext:
    """With `since`, it includes the conversation from that time on."""
    # The counts are as of the last event, so a later review cannot go by them.
    has_posts = bool(since) or (since is not None and pull.comments != 0)
    issues, conversation, kept, identity = await asyncio.gather(
        _issues(api, pull),
        _conversation(api, pull, wanted=has_posts or pull.review_comments != 0),
        services.database.read(notes.of_repository, pull.repository.id),
        services.github.identity(),
    )
    audience = Audience(identity, pull.author.login)
    return PullContext(
        title=pull.title,
        description=pull.body,
        focus=focus,
        issues=issues,
        threads=audience.open_threads(conversation),
        conversation=() if since is None else audience.said_since(conversation, since),
        notes=tuple(it.note for it in kept),
    )


async def gather_for_review(
    services: Services, api: RepositoryApi, pull: Pull, spec: ReviewSpec, last: Review | None
) -> PullContext:
    """`last` is the last complete review."""
    since = last.queued_at if last and not (spec.again or spec.full) else 0
    said, failures = await run_both(
        gather(services, api, pull, spec.focus, since), _failures(api, spec.head)
    )
    return said.model_copy(update={"failures": failures})


async def _issues(api: RepositoryApi, pull: Pull) -> tuple[Remark, ...]:
    numbers = list(dict.fromkeys(map(int, _LINK.findall(pull.body))))[:_MAX_ISSUES]
    issues = await _optional("the linked issues", asyncio.gather(*map(api.issue, numbers)), [])
    return tuple(
        Remark(source=f"#{issue.number}", text=f"{issue.title}\n\n{issue.body}")
        for issue in issues
        if issue and not issue.is_pull
    )


async def _conversation(api: RepositoryApi, pull: Pull, *, wanted: bool) -> Conversation:
    if not wanted:
        return Conversation()
    return await _optional("the conversation", read_conversation(api, pull.number), Conversation())


async def _failures(api: RepositoryApi, head: str) -> tuple[Remark, ...]:
    """Whatever has failed by now. Ally never waits for CI."""
    failed = await _optional("the check runs", ci.failed_runs(api, head), [])
    # Only an App's token lists its permissions.
    if "statuses" in (await api.client.permissions() or {"statuses"}):
        failed += await _optional("the commit statuses", ci.failed_statuses(api, head), [])
    # In the Action, all workflows are one App, so only the name tells which checks are Ally's.
    failed = [it for it in failed if not _OWN_CHECK.search(it.name)]
    failed = sorted(failed, key=lambda it: (not it.annotations, it.name))[:_MAX_FAILURES]
    remarks = [Remark(source=it.name, text=it.output) for it in failed]
    for run in (it for it in failed[:_MAX_ANNOTATED] if it.annotations):
        errors = await _optional("a check's annotations", ci.errors_of(api, run), [])
        remarks += [
            Remark(source=run.name, text=it.message or "", path=it.path, line=it.start_line)
            for it in errors[:_MAX_ERRORS]
        ]
    return tuple(remarks)


async def _optional(what: str, reading: Awaitable[T], otherwise: T) -> T:
    try:
        return await reading
    except GitHubError as error:
        log.warning("reviewing without %s: %s", what, error)
        return otherwise


@dataclass
class Timeline:
    """Each event is [seconds since the start, kind, stage, detail]."""

    events: list[tuple[float, str, str, str]] = field(default_factory=list)
    _clock: stall.StallClock = field(default_factory=stall.own_clock)
    _start: float = field(default_factory=time.monotonic)

    def __call__(self, progress: Progress) -> None:
        self._clock.tick()
        if progress.kind != "pulse" and len(self.events) < _MAX_EVENTS:
            elapsed = round(time.monotonic() - self._start, 3)
            self.events.append((elapsed, progress.kind, progress.stage, progress.detail[:200]))


def host_for(services: Services, ref: PullRef, purpose: str, timeline: Timeline) -> Host:
    return Host(
        progress=timeline,
        memo=StoredMemo(services.database, ref),
        meter=StoredMeter(services.database, services.settings, ref, purpose),
        purpose=purpose,
        installation=ref.installation_id,
        cpu_seconds=services.settings.cap_review_cpu_seconds,
    )
