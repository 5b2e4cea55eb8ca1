"""The App and the repository to test on, and the reasons for refusing them."""

import asyncio
import os
import re
from contextlib import contextmanager
from dataclasses import dataclass
from unittest import mock

from app.credentials import Credentials, find_credentials
from app.doctor import machine
from app.doctor.collect import collect, secret_values
from app.settings import Settings, SettingsError, from_environment
from tests.live.api import Api, ApiError, as_app, as_installation, with_token

BRANCHES = "ally-live/"
NEEDED = {
    "ALLY_LIVE_REPOSITORY": "the scratch repository, as OWNER/NAME",
    "ALLY_LIVE_TOKEN": "the token of a person who can write to it",
    "ALLY_MODEL": "the model, as provider:name",
}


class Refused(Exception):
    """Nothing has been changed on GitHub."""


@dataclass
class Target:
    api_url: str
    credentials: Credentials
    app: Api
    installation: Api
    identity: dict
    has_webhook: bool
    repository: dict
    maintainer: Api
    outsider: Api | None


def find_target(env):
    # The settings and the model's library read the process's environment.
    with mock.patch.dict(os.environ, env, clear=True):
        settings, credentials = _settings(env)
        target = _on_github(env, settings, credentials)
        _try_model(settings)
    return target


def _settings(env):
    try:
        settings = from_environment(Settings)
        credentials = find_credentials(settings)
    except SettingsError as error:
        raise Refused(str(error)) from None
    missing = [f"Set {name} to {it}." for name, it in NEEDED.items() if not env.get(name)]
    if env.get("ALLY_MODEL") and not settings.models():
        missing.append("ALLY_MODEL must name a model.")
    if not credentials:
        missing.append("Set ALLY_APP_ID and ALLY_PRIVATE_KEY, or ALLY_DATA_DIR after set-up.")
    if missing:
        raise Refused("\n".join(missing))
    return credentials.applied_to(settings), credentials


def _on_github(env, settings, credentials):
    url, name = settings.github_api_url, env["ALLY_LIVE_REPOSITORY"]
    _need_scratch(name)
    app = as_app(url, credentials)
    with _or_refuse("GitHub did not accept the App's ID and key"):
        identity, hook = app("GET", "/app"), app.find("/app/hook/config")
    maintainer, repository = _person(env, "ALLY_LIVE_TOKEN", url, writes=True)
    _need_unused(maintainer, repository)
    outsider = None
    if env.get("ALLY_LIVE_FORK_TOKEN"):
        outsider, _ = _person(env, "ALLY_LIVE_FORK_TOKEN", url, writes=False)
    return Target(
        api_url=url,
        credentials=credentials,
        app=app,
        installation=_only_installation(url, app, repository["full_name"]),
        identity=identity,
        has_webhook=bool(hook and hook.get("url")) and not settings.poll,
        repository=repository,
        maintainer=maintainer,
        outsider=outsider,
    )


def _person(env, variable, url, writes):
    """Their client, and the repository as they see it."""
    name, token = env["ALLY_LIVE_REPOSITORY"], env[variable].strip()
    # Python's own error for a bad header would quote it.
    if not re.fullmatch(r"[!-~]+", token):
        raise Refused(f"{variable} must be one token, with no spaces or line breaks.")
    person = with_token(url, token)
    with _or_refuse(f"{variable} cannot read {name}"):
        repository = person("GET", f"/repos/{name}")
    if repository["permissions"]["push"] != writes:
        raise Refused(f"{variable}'s account must {'have' if writes else 'lack'} write access.")
    return person, repository


def _need_scratch(name):
    if not re.fullmatch(r"[\w.-]+/[\w.-]*scratch[\w.-]*", name, re.I | re.A):
        raise Refused('ALLY_LIVE_REPOSITORY must be OWNER/NAME, with "scratch" in NAME.')


def _need_unused(maintainer, repository):
    name = repository["full_name"]
    # GitHub redirects the old name of a renamed repository.
    _need_scratch(name)
    with _or_refuse(f"{name} needs a first commit that ALLY_LIVE_TOKEN can read"):
        maintainer("GET", f"/repos/{name}/git/ref/heads/{repository['default_branch']}")
    with _or_refuse(f"ALLY_LIVE_TOKEN cannot read the pull requests of {name}"):
        pulls = maintainer("GET", f"/repos/{name}/pulls?per_page=100")
    if any(not pull["head"]["ref"].startswith(BRANCHES) for pull in pulls):
        raise Refused(f"{name} has open pull requests that are not this test's.")


def _only_installation(url, app, name):
    """The test's server sweeps all that the App can see, and would review it."""
    with _or_refuse(f"The App must be installed on {name}"):
        installation = as_installation(url, app, app("GET", f"/repos/{name}/installation")["id"])
        repositories = installation("GET", "/installation/repositories")["total_count"]
        installations = len(app("GET", "/app/installations"))
    if repositories > 1 or installations > 1:
        raise Refused(f"The App is installed on more than {name}. Make one for this test alone.")
    return installation


def _try_model(settings):
    for result in asyncio.run(collect(machine.model(settings), secret_values())):
        if result.level == "problem":
            raise Refused(f"{result.finding} {result.fix}")


@contextmanager
def _or_refuse(words):
    try:
        yield
    except ApiError as error:
        raise Refused(f"{words}: {error}") from None
