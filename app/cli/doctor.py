"""Runs every check that the settings allow, concurrently, and prints the results in order."""

import asyncio
import os
from collections.abc import Callable, Iterable
from contextlib import suppress

from app.credentials import find_credentials
from app.doctor import database, github, machine
from app.doctor.collect import collect, secret_values
from app.doctor.results import Result, Results, note, ok, one_line, problem
from app.settings import Settings, SettingsError, from_environment
from templates import phrase

_MAX_QUOTED = 20


async def run_checks(echo: Callable[[str], object]) -> bool:
    """True if no problem was found."""
    secrets = secret_values()
    settings, wrong = _settings()
    checks = {
        "settings": _from_results(
            [problem("setting", rule=it) for it in wrong.values()] or [ok("valid")]
        ),
        "git": machine.git(),
        "analyzers": machine.analyzers(),
        **_checks_with(settings, set(wrong)),
    }
    running = {
        topic: asyncio.create_task(collect(check, secrets)) for topic, check in checks.items()
    }
    problems = 0
    for topic, task in running.items():
        for result in await task:
            problems += result.level == "problem"
            echo(phrase("doctor.txt", "line", topic=topic, result=result))
    echo(f"\n{phrase('doctor.txt', 'total', problems=problems)}")
    return not problems


def _settings() -> tuple[Settings, dict[str, str]]:
    """With each wrong variable unset, and the rule that it broke."""
    try:
        return from_environment(Settings), {}
    except SettingsError as error:
        wrong = {rule.split()[0]: rule for rule in str(error).splitlines()}
    for name in [name for name in os.environ if name.upper() in wrong]:
        # A key pasted into the wrong variable is still a key.
        if len(os.environ.pop(name)) > _MAX_QUOTED:
            wrong[name.upper()] = wrong[name.upper()].partition(", not ")[0].rstrip(".") + "."
    return from_environment(Settings), wrong


def _checks_with(settings: Settings, wrong: set[str]) -> dict[str, Results]:
    """A check is skipped where a wrong setting's default would point it at the wrong target."""

    def unless_wrong(names: set[str], check: Callable[[], Results]) -> Results:
        return (
            _from_results([note("skipped", names=sorted(names & wrong))])
            if names & wrong
            else check()
        )

    credentials = None
    with suppress(SettingsError):
        credentials = find_credentials(settings)
    return {
        "folder": machine.data_folder(settings.data_dir),
        "app": unless_wrong({"ALLY_APP_ID", "ALLY_GITHUB_API_URL"}, lambda: _app(settings)),
        "model": unless_wrong({"ALLY_MODEL"}, lambda: machine.model(settings)),
        "native": machine.native_lens(settings),
        "database": unless_wrong(
            {"DATABASE_URL"}, lambda: database.check(settings, set_up=credentials is not None)
        ),
    }


async def _app(settings: Settings) -> Results:
    try:
        credentials = find_credentials(settings)
    except SettingsError as error:
        yield problem("bad_credentials", rule=one_line(error))
        return
    if credentials is None:
        yield problem("no_app")
        return
    async for result in github.app(credentials.applied_to(settings), credentials):
        yield result


async def _from_results(results: Iterable[Result]) -> Results:
    for result in results:
        yield result
