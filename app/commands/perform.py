"""Carries out a request's commands, once, for someone who may give them."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from app.commands import questions, verbs
from app.commands.authority import is_stranger, refusal
from app.commands.call import Call, Source
from app.commands.command import Action, Command
from app.commands.issues import IssueProblem, check_issue
from app.config.write import as_yaml
from app.jobs.job import Job
from app.pulls import events
from app.pulls.comments import upsert_comment
from app.pulls.events import PullSnapshot
from app.pulls.reconcile import reconcile
from app.services import Services
from app.store import kv, pulls

MAX_COMMANDS = 100


@dataclass(frozen=True, slots=True)
class _Lookups:
    """What the commands need from git and GitHub, read before their transaction."""

    has_model: bool
    commits: dict[str, str]
    issue_problems: dict[Command, IssueProblem | None]


def _show_hint(call: Call) -> None:
    assert call.command.suggested
    call.show_command("hint", call.command.suggested)


def _show_config(call: Call) -> None:
    config = call.config
    call.reply(
        "config", files=config.files, yaml=as_yaml(config.settings), mistakes=config.mistakes
    )


ACTIONS: dict[Action, Callable[[Call], None]] = {
    "review": verbs.review,
    "retry": verbs.review,
    "pause": verbs.pause,
    "resume": verbs.resume,
    "question": questions.ask,
    "dismiss": verbs.dismiss,
    "track": verbs.track,
    "override": verbs.override,
    "remember": verbs.remember,
    "notes": verbs.list_notes,
    "forget": verbs.forget,
    "config": _show_config,
    "hint": _show_hint,
    "help": lambda call: call.reply("help"),
}


async def perform(
    services: Services,
    job: Job,
    snapshot: PullSnapshot,
    source: Source,
    commands: Sequence[Command],
    acknowledge: Callable[[], Awaitable[None]] | None = None,
) -> None:
    taken = commands[:MAX_COMMANDS]
    # Whoever is refused below must not be able to make Ally fetch anything first.
    heard = () if is_stranger(source.actor, snapshot.pull) else taken
    shas = {it.sha for it in heard if it.sha}
    tracks = {it for it in taken if it.action == "track" and source.actor.maintainer}
    actions = {command.action for command in heard}
    if actions & {"review", "retry", "override"}:
        snapshot = await events.with_change(services, snapshot, always="override" in actions)
    api = services.api(snapshot.installation_id, snapshot.pull.repository)
    settings = snapshot.config.settings
    lookups = _Lookups(
        has_model=services.settings.models() is not None,
        commits=await _resolve(services, snapshot, shas),
        issue_problems={it: await check_issue(api, settings, it.text) for it in tracks},
    )
    accepted = await services.commit(job, _apply, snapshot, source, commands, lookups)
    if accepted and acknowledge:
        await acknowledge()


async def _resolve(services: Services, snapshot: PullSnapshot, shas: set[str]) -> dict[str, str]:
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


def _apply(
    connection: Connection,
    snapshot: PullSnapshot,
    source: Source,
    commands: Sequence[Command],
    lookups: _Lookups,
) -> bool:
    """Whether any command was taken."""
    events.save(connection, snapshot)
    is_new = kv.mark_seen(
        connection, f"request:{snapshot.ref.repository_id}:{source.key}{source.edit}"
    )
    accepted = False
    replies: dict[str, str] = {}
    for command in commands[:MAX_COMMANDS]:
        record = pulls.require(connection, snapshot.ref)
        call = Call(
            connection,
            source,
            replies,
            command,
            record,
            snapshot.config,
            lookups.has_model,
            commit=lookups.commits.get(command.sha or ""),
            issue_problem=lookups.issue_problems.get(command),
        )
        reason = refusal(command.intent, source.actor, record, snapshot.config)
        accepted = accepted or (reason is None and command.action != "hint")
        if is_new:
            call.refuse(reason) if reason else ACTIONS[command.action](call)
    if replies:
        if len(commands) > MAX_COMMANDS:
            call.close_with("too_many", most=MAX_COMMANDS)
        reply = "\n\n".join(replies.values())
        upsert_comment(connection, snapshot.ref, f"reply-{source.key}", reply, thread=source.thread)
    reconcile(connection, pulls.require(connection, snapshot.ref), at=source.at)
    return accepted
