"""Carries out a request's commands, once, for someone who may give them."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from app.commands import questions, teams
from app.commands.authority import Membership, Refusal, is_stranger, refusal
from app.commands.call import Call, IssueProblem, Source
from app.commands.command import Command
from app.commands.verbs import VERBS, unlock
from app.config.model import RepositorySettings
from app.github.markers import digest
from app.github.repository import RepositoryApi, unless
from app.jobs.job import Job
from app.pulls import snapshots
from app.pulls.comments import upsert_comment
from app.pulls.reconcile import reconcile
from app.pulls.snapshots import PullSnapshot
from app.pulls.status import is_trusted
from app.services import Services
from app.store import kv, pulls

_MAX_COMMANDS = 100
_REPOSITORY_NAME = r"[\w-]+/(?!\.\.?[/#])[\w.-]+"


@dataclass(frozen=True, slots=True)
class _Lookups:
    """What the commands need from git and GitHub, read before their transaction."""

    has_model: bool
    slots: int
    commits: dict[str, str]
    issue_problems: dict[Command, IssueProblem | None]
    teams: dict[str, Membership]


async def perform(
    services: Services,
    job: Job,
    snapshot: PullSnapshot,
    source: Source,
    commands: Sequence[Command],
    acknowledge: Callable[[], Awaitable[None]] | None = None,
) -> None:
    taken = commands[:_MAX_COMMANDS]
    # Whoever is refused below must not be able to make Ally fetch anything first.
    allowed = () if is_stranger(source.actor, snapshot.pull) else taken
    shas = {it.sha for it in allowed if it.sha}
    tracks = {it for it in taken if it.action == "track" and source.actor.maintainer}
    actions = {command.action for command in allowed}
    if actions & {"review", "retry", "reopen", "override"}:
        compare = True if "override" in actions else None
        snapshot = await snapshots.read_commits(services, snapshot, compare=compare)
    api = services.api(snapshot.installation_id, snapshot.pull.repository)
    settings = snapshot.config.settings
    intents = {it.intent for it in taken if source.actor.maintainer}
    lookups = _Lookups(
        has_model=services.settings.models() is not None,
        slots=services.settings.concurrency,
        commits=await _resolve_commits(services, snapshot, shas),
        issue_problems={it: await _check_issue(api, settings, it.text) for it in tracks},
        teams=await teams.memberships(api, source.actor.account.login, intents, settings.commands),
    )
    accepted = await services.commit(job, _apply, snapshot, source, commands, lookups)
    if accepted and acknowledge:
        await acknowledge()


async def _resolve_commits(
    services: Services, snapshot: PullSnapshot, shas: set[str]
) -> dict[str, str]:
    """With git, because GitHub's API lists only 250 of a pull request's commits."""
    pull = snapshot.pull
    commits = [pull.head_sha]
    if pull.open and not all(map(pull.head_sha.startswith, shas)):
        async with services.mirror(snapshot.installation_id, pull.repository) as mirror:
            tips = await mirror.fetch(
                branches=[pull.base_ref], pull=pull.number, commits=[pull.head_sha]
            )
            commits += await mirror.repository.commits(tips[pull.base_ref], pull.head_sha)
    matches = {sha: {it for it in commits if it.startswith(sha)} for sha in shas}
    return {sha: found.pop() for sha, found in matches.items() if len(found) == 1}


async def _check_issue(
    api: RepositoryApi, settings: RepositorySettings, reference: str
) -> IssueProblem | None:
    """Why `track` cannot use this issue. Another tracker's key cannot be checked, and passes."""
    prefix, _, digits = reference.upper().rpartition("-")
    trackers = [tracker.prefix.upper() for tracker in settings.description.trackers]
    if prefix in trackers and digits.isdecimal():
        return None
    repository = api.repository
    server = re.escape(repository.html_url.removesuffix(repository.full_name))
    flags = re.IGNORECASE | re.ASCII
    named = re.fullmatch(rf"(?:({_REPOSITORY_NAME})?#)?(\d+)", reference, flags) or re.fullmatch(
        rf"{server}({_REPOSITORY_NAME})/(?:issues|pull)/(\d+)(?:[/?#].*)?", reference, flags
    )
    if named is None:
        return "foreign"
    if len(named[2]) > 9:
        return "missing"
    other = repository.model_copy(update={"full_name": named[1] or repository.full_name})
    issue = await unless((403,), RepositoryApi(api.client, other).issue(int(named[2])))
    if issue is None:
        return "missing"
    if issue.is_pull:
        return "pull"
    return None if issue.open else "closed"


def _apply(
    connection: Connection,
    snapshot: PullSnapshot,
    source: Source,
    commands: Sequence[Command],
    lookups: _Lookups,
) -> bool:
    """Returns whether any command was accepted."""
    record = snapshots.save(connection, snapshot)
    if source.awaited > record.last_command:
        pulls.save(connection, record, last_command=source.awaited)
    is_new = _mark_seen(connection, snapshot.ref.repository_id, source, commands)
    accepted = False
    replies: dict[str, str] = {}
    for command in commands[:_MAX_COMMANDS]:
        record = pulls.require(connection, snapshot.ref)
        call = Call(
            connection,
            source,
            replies,
            command,
            record,
            snapshot.config,
            lookups.has_model,
            lookups.slots,
            commit=lookups.commits.get(command.sha or ""),
            issue_problem=lookups.issue_problems.get(command),
        )
        reason = refusal(command.intent, source.actor, record, snapshot.config, lookups.teams)
        # Only a deliberate request sends an outsider's code to a model.
        if command.action == "question" and command.unaddressed:
            reason = reason if is_trusted(record, snapshot.config) else Refusal("locked")
        accepted = accepted or (reason is None and command.action not in ("hint", "unknown"))
        if is_new:
            _run(call, reason)
    if replies:
        if len(commands) > _MAX_COMMANDS:
            call.reply_last("too_many", most=_MAX_COMMANDS)
        reply = "\n\n".join(replies.values())
        upsert_comment(connection, snapshot.ref, f"reply-{source.key}", reply, thread=source.thread)
    reconcile(connection, pulls.require(connection, snapshot.ref), at=source.at)
    return accepted


def _mark_seen(
    connection: Connection, repository_id: int, source: Source, commands: Sequence[Command]
) -> bool:
    """Whether it is new. A comment counts once, and again for each edit with other commands."""
    key = f"request:{repository_id}:{source.key}"
    has_new_commands = kv.mark_seen(connection, f"{key}-{digest(commands)}")
    return has_new_commands and (bool(source.edited_at) or kv.mark_seen(connection, key))


def _run(call: Call, refused: Refusal | None) -> None:
    command = call.command
    if refused and command.unaddressed:
        return
    if refused:
        reason, unknown = refused.reason, refused.unknown_teams
        # A failed look-up is news each time, and only a maintainer can cause one.
        once = None if unknown else f"refused-{reason}-{call.source.actor.account.id}"
        call.reply("refused", topic=once, reason=reason, action=command.intent, teams=unknown)
    elif command.action == "unknown":
        call.suggest("unknown_verb", command.suggested or Command(action="help"), verb=command.text)
    elif command.action == "approval":
        unlock(call)
    elif command.suggested:
        call.suggest("hint", command.suggested)
    elif command.action == "question":
        questions.ask(call)
    else:
        VERBS[command.action].run(call)
