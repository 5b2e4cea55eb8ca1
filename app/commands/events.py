"""The ways of asking: a comment, a check's Re-run button, and a native review request."""

import asyncio
import re
from functools import partial

from sqlalchemy import Connection

from app.checks import written
from app.checks.requests import DESCRIPTION, REVIEW
from app.commands.authority import Speaker
from app.commands.call import Source
from app.commands.command import Command
from app.commands.parse import parse_all
from app.commands.perform import perform
from app.deliveries import Delivery, Routes
from app.description import requests as description
from app.github.models import Account, Comment, Identity, Repository
from app.github.repository import RepositoryApi
from app.jobs.job import Job
from app.logins import same_login
from app.markers import digest, is_own_output, key_in
from app.review.observe import can_write, observe
from app.services import Services
from app.store import pulls
from app.store.records import PullRecord

_SHA = re.compile(r"[0-9a-f]{40}")


async def hear(
    services: Services,
    job: Job,
    repository: Repository,
    comment: Comment,
    was: str | None = None,
    *,
    surface: str = "comment",
) -> None:
    """`was` is the text before an edit, which counts if it adds or completes a command."""
    identity = await services.github.identity()
    if is_own_output(comment, identity):
        return
    parse = partial(parse_all, slug=identity.slug, in_thread=bool(comment.in_reply_to_id))
    commands = await asyncio.to_thread(parse, comment.body)
    earlier = await asyncio.to_thread(parse, was) if was else []
    if not commands or commands == earlier or not all(map(_is_unfinished, earlier)):
        return
    api = services.api(job.installation_id, repository)
    sight, speaker, finding_id = await asyncio.gather(
        observe(services, job, repository, job.number),
        _speaker(api, comment.author),
        _finding_of_thread(api, job.number, comment, identity),
    )
    if comment.in_reply_to_id and finding_id is None:
        commands = await asyncio.to_thread(parse_all, comment.body, identity.slug)
    source = Source(
        key=f"{'thread' if comment.path else surface}-{comment.id}",
        speaker=speaker,
        at=job.queued_at,
        written_at=comment.created_at.timestamp() if comment.created_at else job.queued_at,
        thread=(comment.in_reply_to_id or comment.id) if comment.path else None,
        finding_id=finding_id,
        edit=f"-{digest(commands)}" if earlier else "",
    )
    # GitHub's REST API takes no reaction to a review.
    acknowledge = None if surface == "review" else partial(api.react, comment)
    await perform(services, job, sight, source, commands, acknowledge)


def _is_unfinished(command: Command) -> bool:
    needs_text = command.action in ("override", "track", "remember")
    return command.action == "help" or (needs_text and not command.text)


async def _on_review(services: Services, delivery: Delivery) -> None:
    """The summary of a person's review can hold commands too."""
    review = delivery.payload["review"]
    summary = Comment.from_api(review | {"created_at": review.get("submitted_at")})
    await hear(services, delivery.job, delivery.repository, summary, surface="review")


async def _on_comment(services: Services, delivery: Delivery) -> None:
    payload = delivery.payload
    if "issue" in payload and not payload["issue"].get("pull_request"):
        return
    comment, was = Comment.from_api(payload["comment"]), None
    if delivery.action == "edited":
        was = payload.get("changes", {}).get("body", {}).get("from")
        # Whoever can write may edit other people's comments, but cannot speak for them.
        if was is None or payload["sender"]["id"] != comment.author.id:
            return
    await hear(services, delivery.job, delivery.repository, comment, was)


async def _on_review_request(services: Services, delivery: Delivery) -> None:
    payload, job = delivery.payload, delivery.job
    team = (payload.get("requested_team") or {}).get("slug")
    account = (payload.get("requested_reviewer") or {}).get("login", "")
    names = (team, f"{delivery.repository.owner}/{team}") if team else (account,)
    api = services.api(job.installation_id, delivery.repository)
    settings = (await services.default_branches.of(api, since=job.queued_at).settings()).settings
    if not any(same_login(name, settings.review.request_aliases) for name in names):
        return
    by_ally = payload["sender"]["login"] == (await services.github.identity()).login
    if not (by_ally and any(same_login(name, settings.sweep.reviewers) for name in names)):
        await _press(services, delivery, job.number, Command(action="review"))


async def _on_rerun(services: Services, delivery: Delivery) -> None:
    """GitHub lists no pull requests for a fork's commit, so they are found by its SHA."""
    subject, job = delivery.payload[delivery.event], delivery.job
    names = [subject["name"]] if delivery.event == "check_run" else [REVIEW, DESCRIPTION]
    if not _SHA.fullmatch(head := subject["head_sha"]):
        return
    records = await services.database.read(pulls.open_at, job.repository_id, head)
    for record in records:
        if DESCRIPTION in names:
            await services.commit(job, _describe_again, record)
        # On a shared head the button may be meant for the other one, so it unlocks no outsider.
        if REVIEW in names and (len(records) == 1 or record.insider or record.unlocked):
            await _press(services, delivery, record.pull.number, Command(action="retry"))


def _describe_again(connection: Connection, record: PullRecord) -> None:
    written.doubt(connection, record.pull.repository.id, record.pull.head_sha, DESCRIPTION)
    description.request(connection, record)


async def _press(services: Services, delivery: Delivery, number: int, command: Command) -> None:
    job, repository = delivery.job, delivery.repository
    api = services.api(job.installation_id, repository)
    sight, speaker = await asyncio.gather(
        observe(services, job, repository, number),
        _speaker(api, Account.from_api(delivery.payload["sender"])),
    )
    source = Source(f"press-{job.id}-{number}", speaker, job.queued_at, job.queued_at)
    await perform(services, job, sight, source, [command])


async def _speaker(api: RepositoryApi, account: Account) -> Speaker:
    return Speaker(account, maintainer=not account.is_bot and await can_write(api, account.login))


async def _finding_of_thread(
    api: RepositoryApi, number: int, comment: Comment, identity: Identity
) -> str | None:
    if comment.in_reply_to_id is None:
        return None
    first = (it for it in await api.review_comments(number) if it.id == comment.in_reply_to_id)
    return next((key_in(it, "finding", identity) for it in first), None)


ROUTES: Routes = {
    "issue_comment.created": _on_comment,
    "issue_comment.edited": _on_comment,
    "pull_request_review_comment.created": _on_comment,
    "pull_request_review_comment.edited": _on_comment,
    "pull_request_review.submitted": _on_review,
    "pull_request.review_requested": _on_review_request,
    "check_run.rerequested": _on_rerun,
    "check_suite.rerequested": _on_rerun,
}
