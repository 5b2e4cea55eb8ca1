"""Gathers what people said about a change, for the model."""

import asyncio
import logging
import re

from app.github.errors import GitHubError
from app.github.models import Pull
from app.github.repository import RepositoryApi
from app.services import Services
from app.store import notes
from reviewers.types.request import PullContext, Remark

log = logging.getLogger(__name__)

_LINK = re.compile(
    r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?|refs?|addresses|implements|part of)"
    r":?[ \t]+#(\d{1,9})\b",
    re.IGNORECASE,
)
_MAX_ISSUES = 3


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
