"""The ways of asking: a comment, a check's Re-run button, an approval, a review request."""

import asyncio
import re
from collections import Counter
from datetime import datetime
from functools import partial

from sqlalchemy import Connection

from app.commands.call import Actor, Source
from app.commands.command import Command
from app.commands.parse import parse
from app.commands.perform import perform
from app.commands.unaddressed import follows_ally, read_reply
from app.deliveries import Delivery, Routes
from app.features.review.hints import may_need_hint
from app.github.markers import is_own_output, key_in
from app.github.models import Account, Comment, Identity, Json, Repository, same_login
from app.github.repository import RepositoryApi
from app.github.status_format import is_awaited
from app.jobs.job import Job
from app.pulls import snapshots
from app.pulls.jobs import DESCRIPTION, REVIEW, check_description, supersede_reports
from app.services import Services
from app.store import checks, pulls, repositories
from app.store.records import PullRecord, PullRef

_SHA = re.compile(r"[0-9a-f]{40}")


async def handle_comment(
    services: Services,
    job: Job,
    repository: Repository,
    comment: Comment,
    previous_body: str | None = None,
    *,
    surface: str = "comment",
    edited_at: float = 0,
) -> None:
    """`previous_body` is the text before an edit."""
    identity = await services.github.identity()
    if is_own_output(comment.author.login, comment.body, identity):
        return

    async def read(body: str, *, in_thread: bool = False) -> list[Command]:
        return await asyncio.to_thread(parse, body, identity.slug, in_thread=in_thread)

    in_thread = bool(comment.in_reply_to_id)
    earlier = await read(previous_body, in_thread=in_thread) if previous_body else []
    commands = _new_commands(await read(comment.body, in_thread=in_thread), earlier, in_thread)
    unaddressed = None
    if not commands and previous_body is None:
        unaddressed = await asyncio.to_thread(read_reply, comment)
    if not (commands or unaddressed):
        return
    api = services.api(job.installation_id, repository)
    first = comment.in_reply_to_id
    thread = await api.thread_comments(job.number, first) if first else []
    finding_id = key_in(thread[0], "finding", identity) if thread else None
    if unaddressed:
        if not (finding_id and follows_ally(comment, thread, identity)):
            return
        commands = [unaddressed]
    elif in_thread and finding_id is None:
        commands = _new_commands(await read(comment.body), earlier, in_thread=False)
    snapshot, actor = await asyncio.gather(
        snapshots.read(services, job, repository, job.number), _actor(api, comment.author)
    )
    in_conversation = surface == "comment" and not comment.path
    source = Source(
        key=f"{'thread' if comment.path else surface}-{comment.id}",
        actor=actor,
        at=job.queued_at,
        written_at=comment.created_at.timestamp() if comment.created_at else job.queued_at,
        thread=(comment.in_reply_to_id or comment.id) if comment.path else None,
        finding_id=finding_id,
        awaited=comment.id if in_conversation and is_awaited(comment.body) else 0,
        edited_at=edited_at,
        comment_id=0 if surface == "review" else comment.id,
    )
    # GitHub's REST API takes no reaction to a review.
    acknowledge = None if surface == "review" else partial(api.react, comment)
    await perform(services, job, snapshot, source, commands, acknowledge)


def is_echo(payload: Json, identity: Identity | None) -> bool:
    """Whether a delivery only tells of a comment or report that Ally wrote, and needs no job."""
    match payload.get("comment") or payload.get("review"):
        case {"user": {"login": str(login)}, "body": str(body)} if identity:
            return is_own_output(login, body, identity)
    return False


def _new_commands(
    commands: list[Command], earlier: list[Command], in_thread: bool
) -> list[Command]:
    """An edit counts if it removes no command, or if it corrects one that may have failed.

    A command with other words, such as a longer reason, is still the one that was carried out.
    """
    now, before = set(commands), set(earlier)
    replaced = before - now
    failed = {it for it in replaced if _is_correctable(it, in_thread)}
    missing = Counter((it.action, it.target) for it in replaced - failed)
    added = []
    for command in (it for it in commands if it not in before):
        if missing[command.action, command.target]:
            missing[command.action, command.target] -= 1
        else:
            added.append(command)
    return added if failed or not missing.total() else []


def _is_correctable(command: Command, in_thread: bool) -> bool:
    """`in_thread`: a finding's thread, where a command need not name the finding."""
    need_target = ("forget",) if in_thread else ("forget", "dismiss", "reopen")
    lacks_target = command.action in need_target and not command.target
    lacks_text = command.action in ("dismiss", "override", "remember") and not command.text
    return lacks_target or lacks_text or command.action in ("help", "hint", "track", "unknown")


async def _on_review(services: Services, delivery: Delivery) -> None:
    """The summary of a person's review can hold commands too."""
    review = delivery.payload["review"]
    summary = Comment.from_api(review | {"created_at": review.get("submitted_at")})
    await handle_comment(services, delivery.job, delivery.repository, summary, surface="review")
    if review["state"].upper() == "APPROVED" and not summary.author.is_bot:
        await _on_approval(services, delivery, summary)


async def _on_approval(services: Services, delivery: Delivery, approval: Comment) -> None:
    job, repository = delivery.job, delivery.repository
    record = await services.database.read(pulls.get, job.ref)
    if record and (record.insider or record.unlocked):
        return
    snapshot, actor = await asyncio.gather(
        snapshots.read(services, job, repository, job.number),
        _actor(services.api(job.installation_id, repository), approval.author),
    )
    if actor.maintainer and not snapshot.insider:
        written_at = approval.created_at.timestamp() if approval.created_at else job.queued_at
        source = Source(f"approval-{approval.id}", actor, job.queued_at, written_at)
        command = Command(action="approval", unaddressed=True)
        await perform(services, job, snapshot, source, [command])


async def _on_resolved(services: Services, delivery: Delivery) -> None:
    await services.commit(delivery.job, _look_at_threads, delivery.job.ref)


def _look_at_threads(connection: Connection, ref: PullRef) -> None:
    if may_need_hint(connection, ref):
        supersede_reports(connection, ref)


async def _on_comment(services: Services, delivery: Delivery) -> None:
    payload = delivery.payload
    if "issue" in payload and not payload["issue"].get("pull_request"):
        return
    comment, previous_body, edited_at = Comment.from_api(payload["comment"]), None, 0.0
    if delivery.action == "edited":
        previous_body = payload.get("changes", {}).get("body", {}).get("from")
        # Whoever can write may edit other people's comments, but cannot speak for them.
        if previous_body is None or payload["sender"]["id"] != comment.author.id:
            return
        edited_at = datetime.fromisoformat(payload["comment"]["updated_at"]).timestamp()
    await handle_comment(
        services, delivery.job, delivery.repository, comment, previous_body, edited_at=edited_at
    )


async def _on_review_request(services: Services, delivery: Delivery) -> None:
    payload, job = delivery.payload, delivery.job
    team = (payload.get("requested_team") or {}).get("slug")
    account = (payload.get("requested_reviewer") or {}).get("login", "")
    names = (team, f"{delivery.repository.owner}/{team}") if team else (account,)
    api = services.api(job.installation_id, delivery.repository)
    settings = (await services.repo_config(api, since=job.queued_at)).settings
    if not any(same_login(name, settings.review.request_aliases) for name in names):
        return
    by_ally = payload["sender"]["login"] == (await services.github.identity()).login
    if not (by_ally and any(same_login(name, settings.sweep.reviewers) for name in names)):
        await _handle_button(services, delivery, job.number, Command(action="review"))


async def _on_rerun(services: Services, delivery: Delivery) -> None:
    """GitHub lists no pull requests for a fork's commit, so they are found by its SHA."""
    subject, job = delivery.payload[delivery.event], delivery.job
    names = [subject["name"]] if delivery.event == "check_run" else [REVIEW, DESCRIPTION]
    if not _SHA.fullmatch(head := subject["head_sha"]):
        return
    records = await services.database.read(pulls.open_at, job.repository_id, head)
    for record in records:
        if DESCRIPTION in names:
            await services.commit(job, _recheck_description, record)
        # On a shared head the button may be meant for the other one, so it unlocks no outsider.
        if REVIEW in names and (len(records) == 1 or record.insider or record.unlocked):
            await _handle_button(services, delivery, record.pull.number, Command(action="retry"))


def _recheck_description(connection: Connection, record: PullRecord) -> None:
    checks.doubt(connection, record.pull.repository.id, record.pull.head_sha, DESCRIPTION)
    check_description(
        connection, record, repositories.config_of(connection, record.ref.repository_id)
    )


async def _handle_button(
    services: Services, delivery: Delivery, number: int, command: Command
) -> None:
    job, repository = delivery.job, delivery.repository
    api = services.api(job.installation_id, repository)
    snapshot, actor = await asyncio.gather(
        snapshots.read(services, job, repository, number),
        _actor(api, Account.from_api(delivery.payload["sender"])),
    )
    source = Source(f"press-{job.id}-{number}", actor, job.queued_at, job.queued_at)
    await perform(services, job, snapshot, source, [command])


async def _actor(api: RepositoryApi, account: Account) -> Actor:
    return Actor(account, maintainer=not account.is_bot and await api.can_write(account.login))


ROUTES: Routes = {
    "issue_comment.created": _on_comment,
    "issue_comment.edited": _on_comment,
    "pull_request_review_comment.created": _on_comment,
    "pull_request_review_comment.edited": _on_comment,
    "pull_request_review.submitted": _on_review,
    "pull_request_review_thread.resolved": _on_resolved,
    "pull_request.review_requested": _on_review_request,
    "check_run.rerequested": _on_rerun,
    "check_suite.rerequested": _on_rerun,
}
