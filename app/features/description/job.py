"""Checks one version of a description, and publishes the result if it is still current."""

import asyncio
from base64 import b64decode
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from urllib.parse import quote

from sqlalchemy import Connection

from app.config.default_branch import DefaultBranch
from app.config.load import RepoConfig, is_settings_file, load, only_repairs
from app.features.description.check import check, exemption
from app.features.description.discovery import TemplateError, TemplateFile, find_templates
from app.features.description.model import OpenPull, Result, Submission
from app.github.models import Json, Pull
from app.github.repository import RepositoryApi, unless
from app.github.status_format import WORDS, DescriptionProblem, description_digest
from app.jobs.job import Job, JobType
from app.pulls.checks.status_json import can_wait
from app.pulls.comments import upsert_comment
from app.pulls.jobs import DESCRIPTION, DESCRIPTION_JOB, REVIEW, check_description, refresh_check
from app.pulls.reconcile import load_status, reconcile
from app.pulls.status import (
    description_is_current,
    description_result,
    description_version,
    waits_as_draft,
)
from app.services import Services
from app.store import pulls, repositories
from app.store.records import CheckState, Conclusion, DescriptionResult, PullRecord
from templates import phrase, render
from templates.scrub import whole_lines

TOPIC = "description"
_STATES = "description/states.md"
_MAX_CHARACTERS = 60_000

_MAX_COMPARED = 100
"""Related work is looked for among this many of the most recently updated pull requests."""


@dataclass(frozen=True, slots=True)
class _Outcome:
    check: CheckState
    comment: str | None = None
    worth_posting: bool = False
    """If false, an existing comment is updated but none is created."""
    problems: tuple[DescriptionProblem, ...] = ()


class _GitHubFacts:
    """`model.Facts`, read from GitHub's API."""

    def __init__(self, api: RepositoryApi, pull: Pull) -> None:
        self._api = api
        self._pull = pull
        self._changed: Mapping[str, bool] | None = None
        self._merge_base: str | None = None

    async def head(self) -> str:
        return self._pull.head_sha

    async def changed(self) -> Mapping[str, bool]:
        if self._changed is None:
            files = await self._api.pull_files(self._pull.number)
            self._changed = {file.path: file.status != "removed" for file in files}
        return self._changed

    async def versions(self, path: str) -> tuple[str, str]:
        pull = self._pull
        if self._merge_base is None:
            url = f"{self._api.url}/compare/{pull.base_sha}...{pull.head_sha}"
            compared = await self._api.client.get(url, {"per_page": 1}, keep=_merge_base)
            self._merge_base = str(compared["sha"])
        return await asyncio.gather(
            self._text(path, self._merge_base), self._text(path, pull.head_sha)
        )

    async def open_pulls(self) -> Sequence[OpenPull]:
        order = {"state": "open", "sort": "updated", "direction": "desc"}
        listed = await self._api.client.get(
            f"{self._api.url}/pulls", {"per_page": _MAX_COMPARED, **order}, keep=Pull.slim
        )
        return [
            OpenPull(other["number"], other["title"], other["body"], other["head_ref"])
            for other in listed
            if other["number"] != self._pull.number
        ]

    async def _text(self, path: str, commit: str) -> str:
        url = f"{self._api.url}/contents/{quote(path)}"
        found = await unless((404,), self._api.client.get(url, {"ref": commit}, keep=_content))
        content = found["content"] if isinstance(found, dict) else ""
        return b64decode(content).decode("utf-8-sig", errors="replace")


async def _run(services: Services, job: Job) -> None:
    if current := await services.database.read(_if_current, job):
        await services.commit(job, _publish, job, await _check(services, job, *current))
    else:
        await services.commit(job, _queue_if_outdated, job)


def _queue_if_outdated(connection: Connection, job: Job) -> None:
    """After a change of settings, no event of this pull request would queue the new check."""
    record = pulls.get(connection, job.ref)
    config = repositories.config_of(connection, job.repository_id)
    if record and record.pull.open and not description_is_current(record, config):
        check_description(connection, record, config)


def _if_current(connection: Connection, job: Job) -> tuple[PullRecord, RepoConfig] | None:
    """None if the pull request is closed, or no longer at the version that this job is for."""
    record = pulls.get(connection, job.ref)
    config = repositories.config_of(connection, job.repository_id)
    if record is None or not record.pull.open:
        return None
    return (record, config) if description_version(record, config) == job.payload else None


async def _check(services: Services, job: Job, record: PullRecord, config: RepoConfig) -> _Outcome:
    pull, settings = record.pull, config.settings.description
    submission = _submission(pull)
    if exempt := exemption(submission, settings):
        reason = phrase(_STATES, "exempt", exemption=exempt)
        return _Outcome(_state("skipped", "skipped", reason), reason)
    if waits_as_draft(pull, config):
        return _Outcome(_state("draft", None, phrase(_STATES, "draft")))
    api = services.api(job.installation_id, pull.repository)
    facts = _GitHubFacts(api, pull)
    # The defaults may be laxer than what was meant, so they judge only a repair of the settings.
    if config.mistakes and not await _is_repair(config, facts):
        return _Outcome(_unchecked(phrase(_STATES, "invalid", mistakes=config.mistakes)))
    branch = services.default_branches.of(api, since=job.queued_at)
    try:
        templates = await _templates_of(branch)
    except TemplateError as error:
        return _Outcome(_unchecked(phrase(_STATES, "unusable", cause=str(error))))
    result = await check(submission, settings, templates, facts, branch.own)
    return _checked(result, gated=settings.gate_review)


async def _templates_of(branch: DefaultBranch) -> list[TemplateFile]:
    if own := await find_templates(branch.own):
        return own
    inherited = await find_templates(branch.owner)
    if not inherited:
        return []
    # GitHub takes templates only from a public `.github`, and a private one must not be quoted.
    return [] if await branch.owner.is_private() else inherited


async def _is_repair(config: RepoConfig, facts: _GitHubFacts) -> bool:
    changed = await facts.changed()
    if not any(map(is_settings_file, changed)):
        return False
    paths = filter(is_settings_file, sorted({*config.files, *changed}))
    after = {path: (await facts.versions(path))[1] for path in paths if changed.get(path, True)}
    return only_repairs(config, changed, await asyncio.to_thread(load, after))


def _submission(pull: Pull) -> Submission:
    return Submission(
        body=pull.body,
        title=pull.title,
        branch=pull.head_ref,
        author=pull.author.login,
        labels=pull.labels,
        repository=pull.repository.full_name,
        closes_issues=pull.base_ref == pull.repository.default_branch,
    )


def _checked(result: Result, *, gated: bool) -> _Outcome:
    text = render("description/comment.md", result=result, gated=gated)
    text = whole_lines(text, _MAX_CHARACTERS)
    conclusion: Conclusion = "success" if result.ok else "failure"
    worth_posting = bool(result.problems or result.advice)
    problems = tuple(
        DescriptionProblem(message=phrase(WORDS, "description_problem", problem=it), **asdict(it))
        for it in result.problems
    )
    state = _state(conclusion, conclusion, text, len(problems))
    return _Outcome(state, text, worth_posting, problems)


def _unchecked(cause: str) -> CheckState:
    return _state("unchecked", "action_required", cause)


def _state(name: str, conclusion: Conclusion | None, summary: str, problems: int = 0) -> CheckState:
    title = phrase(_STATES, "title", state=name, problems=problems)
    return CheckState(title=title, summary=summary, conclusion=conclusion)


def _publish(connection: Connection, job: Job, outcome: _Outcome) -> None:
    if not (current := _if_current(connection, job)):
        _queue_if_outdated(connection, job)
        return
    record = _store(connection, current[0], job.payload, outcome)
    if outcome.comment:
        # Installing Ally must not set it commenting on every pull request that was already open.
        dormant = record.dormant_head == record.pull.head_sha
        quiet = dormant or not outcome.worth_posting
        upsert_comment(connection, job.ref, TOPIC, outcome.comment, only_edit=quiet)
    if current[1].settings.description.gate_review:
        reconcile(connection, record)


def _store(connection: Connection, record: PullRecord, of: str, outcome: _Outcome) -> PullRecord:
    pull = record.pull
    refresh_check(connection, record.ref, pull.head_sha, DESCRIPTION)
    if not can_wait(load_status(connection, record), description_result(record), outcome.check):
        refresh_check(connection, record.ref, pull.head_sha, REVIEW)
    result = DescriptionResult(
        of=of,
        head=pull.head_sha,
        check=outcome.check,
        problems=outcome.problems,
        text_digest=description_digest(pull.title, pull.body),
    )
    return pulls.save(connection, record, description=result)


def _on_job_change(connection: Connection, job: Job) -> None:
    """Show a failed job in the check. It is stored with no version, so any event retries it."""
    if job.state == "failed" and job.problem and (current := _if_current(connection, job)):
        failed = _unchecked(phrase(_STATES, "failed", problem=job.problem))
        _store(connection, current[0], "", _Outcome(failed))


def _merge_base(comparison: Json) -> Json:
    return {"sha": comparison["merge_base_commit"]["sha"]}


def _content(file: Json) -> Json:
    return {"content": file.get("content") or ""}


JOB_TYPE = JobType(DESCRIPTION_JOB, _run, changed=_on_job_change)
