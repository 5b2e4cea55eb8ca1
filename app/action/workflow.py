"""What the runner gives a step (its event and token), and the files that take its results."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

from app.github.client import Client
from app.github.errors import GitHubError
from app.github.models import Identity, Json, Repository
from app.settings import SettingsError
from app.store.records import PullRef
from templates.scrub import whole_lines

# Every workflow writes under this one account.
ACTIONS = Identity(app_id=15368, slug="github-actions", login="github-actions[bot]")

# A workflow has no installation, and zero would mean every one.
INSTALLATION = 1
_MIN_SECRET_LENGTH = 32
# The runner drops the whole of a summary that is over 1 MiB.
_MAX_SUMMARY_BYTES = 1_040_000


@dataclass(frozen=True, slots=True)
class Workflow:
    event: str
    payload: Json = field(repr=False)
    repository: Repository
    number: int | None
    """The pull request that the run is for."""
    token: str = field(repr=False)
    secret: str = field(repr=False)
    """Signs the state. Empty when none was given."""
    run_url: str
    rerun_by: str | None
    summary_file: str | None
    output_file: str | None

    @classmethod
    def read(cls, variables: Mapping[str, str]) -> "Workflow":
        for name in ("GITHUB_EVENT_NAME", "GITHUB_EVENT_PATH", "GITHUB_TOKEN"):
            if not variables.get(name):
                raise SettingsError(f"{name} must be set: `ally action` runs in GitHub Actions.")
        secret = variables.get("ALLY_SIGNING_SECRET", "").strip()
        if 0 < len(secret) < _MIN_SECRET_LENGTH:
            raise SettingsError(
                f"ALLY_SIGNING_SECRET must have {_MIN_SECRET_LENGTH} characters or more, since its "
                "signatures are public. `openssl rand -hex 32` makes one."
            )
        try:
            payload = json.loads(Path(variables["GITHUB_EVENT_PATH"]).read_bytes())
            repository = Repository.from_api(payload["repository"])
        except (OSError, ValueError, LookupError, TypeError):
            raise SettingsError("GITHUB_EVENT_PATH must name a repository's event.") from None
        rerun = variables.get("GITHUB_RUN_ATTEMPT", "1") != "1"
        return cls(
            event=variables["GITHUB_EVENT_NAME"].removesuffix("_target"),
            payload=payload | {"installation": {"id": INSTALLATION}},
            repository=repository,
            number=_number(payload, variables.get("ALLY_PULL_REQUEST", "").strip()),
            token=variables["GITHUB_TOKEN"],
            secret=secret,
            run_url=f"{repository.html_url}/actions/runs/{variables.get('GITHUB_RUN_ID', '')}",
            rerun_by=variables.get("GITHUB_TRIGGERING_ACTOR") if rerun else None,
            summary_file=variables.get("GITHUB_STEP_SUMMARY"),
            output_file=variables.get("GITHUB_OUTPUT"),
        )

    def ref(self, number: int = 0) -> PullRef:
        return PullRef(INSTALLATION, self.repository.id, number)

    def write_results(self, summary: str, outputs: Mapping[str, str]) -> None:
        """With no file for the summary, as outside a runner, it is printed."""
        if self.summary_file:
            _append(self.summary_file, whole_lines(summary, _MAX_SUMMARY_BYTES, in_bytes=True))
        else:
            print(summary)
        if self.output_file:
            _append(self.output_file, "\n".join(f"{key}={value}" for key, value in outputs.items()))


@dataclass(frozen=True, slots=True)
class WorkflowToken:
    """Used in place of the App."""

    client: Client

    def installation(self, installation_id: int) -> Client:
        return self.client

    async def identity(self) -> Identity:
        return ACTIONS


class ReadOnlyClient(Client):
    """For a run that cannot sign its state: it would repeat its posts on every run."""

    async def _refuse(self, *arguments: Any, **options: Any) -> NoReturn:
        raise GitHubError(403, "nothing is written without a signing secret")

    create = post = patch = put = delete = _refuse


def annotate(level: str, message: str) -> None:
    """Show a line at the top of the run's page."""
    escaped = message.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
    print(f"::{level} title=Ally::{escaped}", flush=True)


def _number(payload: Json, given: str) -> int | None:
    if "workflow_run" in payload and given:
        if not re.fullmatch("[1-9][0-9]{0,8}", given):
            raise SettingsError("The input `pull-request` must be a pull request's number.")
        return int(given)
    issue = payload.get("issue") or {}
    subject = issue if issue.get("pull_request") else payload.get("pull_request")
    return int(subject["number"]) if subject else None


def _append(path: str, text: str) -> None:
    with open(path, "a", encoding="utf-8") as file:
        file.write(f"{text}\n")
