"""Carries out a request's commands, once, for someone who may give them."""

from collections.abc import Awaitable, Callable, Sequence

from sqlalchemy import Connection

from app.commands import memory, questions, reviewing, settling
from app.commands.authority import is_stranger, refusal
from app.commands.call import Call, Source
from app.commands.command import Action, Command
from app.config.write import as_yaml
from app.jobs.job import Job
from app.review import observe
from app.review.advance import advance
from app.review.observe import Sight
from app.services import Services
from app.speech import say_later
from app.store import facts, pulls

MOST_COMMANDS = 100


def _show_config(call: Call) -> None:
    config = call.config
    call.reply(
        "config", files=config.files, yaml=as_yaml(config.settings), mistakes=config.mistakes
    )


ACTIONS: dict[Action, Callable[[Call], None]] = {
    "review": reviewing.review,
    "retry": reviewing.review,
    "pause": reviewing.pause,
    "resume": reviewing.resume,
    "question": questions.ask,
    "dismiss": settling.dismiss,
    "track": settling.track,
    "override": settling.override,
    "remember": memory.remember,
    "notes": memory.list_notes,
    "forget": memory.forget,
    "config": _show_config,
    "help": lambda call: call.reply("help"),
}


async def perform(
    services: Services,
    job: Job,
    sight: Sight,
    source: Source,
    commands: Sequence[Command],
    acknowledge: Callable[[], Awaitable[None]] | None = None,
) -> None:
    named = next((command.sha for command in commands if command.sha), None)
    # A passer-by is refused below, and must not be able to make Ally fetch anything first.
    known = not is_stranger(source.speaker, sight.pull)
    commit = await _resolve(services, sight, named) if named and known else None
    has_model = services.settings.models() is not None
    heeded = await services.commit(job, _apply, sight, source, commands, has_model, commit)
    if heeded and acknowledge:
        await acknowledge()


async def _resolve(services: Services, sight: Sight, sha: str) -> str | None:
    """With git, because GitHub's API lists only 250 of a pull request's commits."""
    pull = sight.pull
    if pull.head_sha.startswith(sha):
        return pull.head_sha
    if not pull.open:
        return None
    async with services.mirror(sight.installation_id, pull.repository) as mirror:
        tips = await mirror.fetch(
            branches=[pull.base_ref], pull=pull.number, commits=[pull.head_sha]
        )
        commits = await mirror.repository.commits(tips[pull.base_ref], pull.head_sha)
    matches = [commit for commit in commits if commit.startswith(sha)]
    return matches[0] if len(matches) == 1 else None


def _apply(
    connection: Connection,
    sight: Sight,
    source: Source,
    commands: Sequence[Command],
    has_model: bool,
    commit: str | None,
) -> bool:
    """Whether any command was taken."""
    observe.store(connection, sight)
    is_new = facts.first_sight(
        connection, f"request:{sight.place.repository_id}:{source.key}{source.edit}"
    )
    heeded = False
    said: dict[str, str] = {}
    for command in commands[:MOST_COMMANDS]:
        record = pulls.require(connection, sight.place)
        call = Call(connection, source, said, command, record, sight.config, has_model, commit)
        reason = refusal(command.action, source.speaker, record, sight.config.settings)
        heeded = heeded or reason is None
        if is_new:
            call.refuse(reason) if reason else ACTIONS[command.action](call)
    if said:
        if len(commands) > MOST_COMMANDS:
            call.close_with("too_many", most=MOST_COMMANDS)
        reply = "\n\n".join(said.values())
        say_later(connection, sight.place, f"reply-{source.key}", reply, thread=source.thread)
    advance(connection, pulls.require(connection, sight.place), at=source.at)
    return heeded
