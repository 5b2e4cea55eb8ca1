"""What the engine needs from the App: what people said about a change, and a host to run in."""

import asyncio
import logging
import re
import time
from dataclasses import dataclass, field

from app import stall
from app.github.errors import GitHubError
from app.github.models import Pull
from app.github.repository import RepositoryApi
from app.services import Services
from app.store import notes
from app.store.records import PullRef
from app.store.spending import StoredMemo, StoredMeter
from reviewers.types.host import Host, Progress
from reviewers.types.request import PullContext, Remark

log = logging.getLogger(__name__)
_LINK = re.compile(
    r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?|refs?|addresses|implements|part of)"
    r":?[ \t]+#(\d{1,9})\b",
    re.IGNORECASE,
)
_MAX_ISSUES = 3
_MAX_EVENTS = 500


async def gather(services: Services, api: RepositoryApi, pull: Pull, focus: str) -> PullContext:
    issues, threads, kept = await asyncio.gather(
        _issues(api, pull),
        _threads(services, api, pull),
        services.database.read(notes.of_repository, pull.repository.id),
    )
    return PullContext(
        title=pull.title,
        description=pull.body,
        focus=focus,
        issues=issues,
        threads=threads,
        notes=tuple(it.note for it in kept),
    )


async def _issues(api: RepositoryApi, pull: Pull) -> tuple[Remark, ...]:
    numbers = list(dict.fromkeys(map(int, _LINK.findall(pull.body))))[:_MAX_ISSUES]
    try:
        issues = await asyncio.gather(*map(api.issue, numbers))
    except GitHubError as error:
        log.warning("reviewing without the linked issues: %s", error)
        return ()
    return tuple(
        Remark(source=f"#{issue.number}", text=f"{issue.title}\n\n{issue.body}")
        for issue in issues
        if issue and not issue.is_pull
    )


async def _threads(services: Services, api: RepositoryApi, pull: Pull) -> tuple[Remark, ...]:
    if pull.review_comments == 0:
        return ()
    try:
        threads, identity = await asyncio.gather(
            api.threads(pull.number), services.github.identity()
        )
    except GitHubError as error:
        log.warning("reviewing without other reviewers' threads: %s", error)
        return ()
    # A finding that repeats a thread is dropped, so the author's own must not count.
    left_out = (identity.slug, pull.author.login.removesuffix("[bot]"))
    return tuple(
        Remark(source=thread.author, text=thread.body, path=thread.path, line=thread.line or 0)
        for thread in threads
        if not thread.resolved and not thread.outdated and thread.author not in left_out
    )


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
    )
