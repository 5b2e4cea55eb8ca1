"""Runs every check that the settings allow, concurrently, and prints the results in order."""

import asyncio
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress

from app.cli.doctor import database, github, machine
from app.cli.doctor.results import Result, Results, note, ok, one_line, problem
from app.credentials import find_credentials
from app.settings import Settings, SettingsError, from_environment
from reviewers.source.secrets import MASK, mask
from templates import phrase

_TIMEOUT_SECONDS = 90
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|DATABASE_URL", re.IGNORECASE)
_USER_IN_URL = re.compile(r"(?<=://)[^\s/]+@")
_MIN_SECRET_LENGTH = 8
_MAX_QUOTED = 20


async def run_checks(echo: Callable[[str], object]) -> bool:
    """True if no problem was found."""
    secrets = [value for name, value in os.environ.items() if _SECRET_NAME.search(name)]
    settings, wrong = _settings()
    checks = {
        "settings": _from_results(
            [problem("setting", rule=it) for it in wrong.values()] or [ok("valid")]
        ),
        "git": machine.git(),
        "analyzers": machine.analyzers(),
        **_checks_with(settings, set(wrong)),
    }
    running = {topic: asyncio.create_task(_collect(check)) for topic, check in checks.items()}
    problems = 0
    for topic, task in running.items():
        for result in await task:
            problems += result.level == "problem"
            echo(_redact(secrets, phrase("doctor.txt", "line", topic=topic, result=result)))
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


async def _collect(check: Results) -> list[Result]:
    """One check's failure does not hide the others' results, nor its own earlier ones."""
    results = []
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            async for result in check:
                results.append(result)
    except Exception as error:
        results.append(problem("unfinished", cause=one_line(error) or type(error).__name__))
    return results


def _redact(secrets: list[str], text: str) -> str:
    """Servers and libraries quote what they were given."""
    for secret in secrets:
        if len(secret) >= _MIN_SECRET_LENGTH:
            text = text.replace(secret, MASK)
    return mask(_USER_IN_URL.sub("", text))
