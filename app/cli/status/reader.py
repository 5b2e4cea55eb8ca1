"""One look at a pull request: what Ally published for its head, and whether that still holds."""

import time
from datetime import datetime
from functools import partial
from typing import Literal
from urllib.parse import quote

from app.cli.status import trust
from app.cli.status.api import Api
from app.cli.status.branch import just_pushed
from app.github.models import Json
from app.github.status_format import (
    DESCRIPTION,
    REVIEW,
    WORDS,
    Description,
    Pointer,
    PullStatus,
    Result,
    Seen,
    description_digest,
    from_marker,
    is_awaited,
    marker_in,
    next_step,
    result_of,
    worst,
)
from templates import phrase

Unseen = Literal["push", "head", "change", "command"]

# Twice the time between sweeps, which find what a lost webhook would have told.
_PATIENCE_MINUTES = 10
# The workflow's own time limit.
_RUN_MINUTES = 60
_words = partial(phrase, WORDS)


class Reader:
    def __init__(self, api: Api, repository: str, number: int, app: str | None) -> None:
        self._api = api
        self._root = f"/repos/{repository}"
        self._number = number
        self._app = trust.named_app(app) if app else None
        self._has_workflow: bool | None = None

    def read(self) -> PullStatus:
        pull = self._api.get(f"{self._root}/pulls/{self._number}")
        status = self._published(pull)
        if pull["state"] != "open":
            return _closed(pull, status)
        if status is None:
            status = _unseen(pull, "head")
        elif status.next.actor != "ally":
            if _is_outdated(status, pull):
                status = _unseen(pull, "change")
            elif self._has_new_command(status, pull):
                status = _unseen(pull, "command")
        # Last, so that no push during the other requests goes unnoticed.
        if status.next.actor != "ally" and (pushed := self._pushed_head(pull)):
            return _unseen(pull, "push").model_copy(update={"head": pushed})
        return status

    def _published(self, pull: Json) -> PullStatus | None:
        if self._app is None and self._has_workflow is None:
            repository = pull["base"]["repo"]
            self._app = trust.required_app(self._api, repository)
            self._has_workflow = not self._app and trust.runs_action(self._api, repository)
        runs = [] if self._app == trust.ACTIONS else self._runs(pull, REVIEW)
        app = self._app or trust.likely_app(runs, pull, action=bool(self._has_workflow))
        if app == trust.ACTIONS:
            return self._from_statuses(pull)
        if app is None or (review := _latest(runs, app)) is None:
            return None
        if marker := marker_in(review["output"].get("text") or ""):
            return from_marker(marker)
        description = _latest(self._runs(pull, DESCRIPTION), app)
        return _without_details(pull, _shown_by_run(review), _shown_by_run(description))

    def _runs(self, pull: Json, name: str) -> list[Json]:
        path = f"{self._root}/commits/{pull['head']['sha']}/check-runs"
        return self._api.listed(path, {"check_name": name, "filter": "all"}, "check_runs")

    def _from_statuses(self, pull: Json) -> PullStatus | None:
        listed = self._api.listed(f"{self._root}/commits/{pull['head']['sha']}/statuses")
        own = [it for it in listed if (it["creator"] or {}).get("login") == f"{trust.ACTIONS}[bot]"]
        review, description = (
            next((it for it in own if it["context"] == name), None)
            for name in (REVIEW, DESCRIPTION)
        )
        if review is None:
            return None
        status = self._named_by(pull, review, description)
        # Nothing resumes a run that was killed, until the next event starts another.
        killed = status.next.actor == "ally" and _has_been_quiet(review, _RUN_MINUTES)
        return None if killed else status

    def _named_by(self, pull: Json, review: Json, description: Json | None) -> PullStatus:
        pointer = Pointer.in_url(review["target_url"] or "")
        # A run that was killed after its verdict never names its JSON.
        abandoned = review["state"] != "pending" and _has_been_quiet(review)
        if pointer and not pointer.digest and not abandoned:
            return _working(pull, "running", review["description"] or "")
        if pointer:
            for comment in self._api.listed(f"{self._root}/issues/{pointer.number}/comments"):
                marker = marker_in(comment["body"] or "")
                if marker and Pointer.to(pointer.number, marker) == pointer:
                    return from_marker(marker)
        return _without_details(pull, _shown_by_status(review), _shown_by_status(description))

    def _has_new_command(self, status: PullStatus, pull: Json) -> bool:
        seen, since = _seen(status, pull), time.time() - _PATIENCE_MINUTES * 60
        if seen is None or not pull["comments"]:
            return False
        return any(
            is_awaited(it["body"] or "")
            and it["id"] > seen.last_command
            and it["updated_at"] == it["created_at"]  # An edit need not count as a command.
            and _timestamp(it["created_at"]) > since
            for it in self._api.listed(f"{self._root}/issues/{self._number}/comments")
        )

    def _pushed_head(self, pull: Json) -> str | None:
        """A pull request takes its branch's new commit some time after the push has ended."""
        head = pull["head"]
        if pushed := just_pushed(self._api.url, head):
            return pushed
        if head["repo"] is None:
            return None
        path = f"/repos/{head['repo']['full_name']}/git/ref/heads/{quote(head['ref'])}"
        tip = self._api.optional(path)
        return str(tip["object"]["sha"]) if tip and tip["object"]["sha"] != head["sha"] else None


def _latest(runs: list[Json], app: str) -> Json | None:
    return max((it for it in runs if trust.is_by(it, app)), key=lambda it: it["id"], default=None)


def _shown_by_run(run: Json | None) -> tuple[Result, str]:
    return (result_of(run["conclusion"]), run["output"]["title"] or "") if run else ("pending", "")


def _shown_by_status(status: Json | None) -> tuple[Result, str]:
    return (result_of(status["state"]), status["description"] or "") if status else ("pending", "")


def _seen(status: PullStatus, pull: Json) -> Seen | None:
    return next((it for it in status.seen if it.number == pull["number"]), None)


def _is_outdated(status: PullStatus, pull: Json) -> bool:
    """A commit keeps its checks when it is retargeted, or offered in another pull request."""
    if status.head != pull["head"]["sha"]:
        return True
    if status.next.action == "mark_ready" and status.number == pull["number"] and not pull["draft"]:
        return True
    if (seen := _seen(status, pull)) is None:
        return status.phase != "unknown"
    if not set(seen.labels) <= {it["name"] for it in pull["labels"]}:
        return True
    digest = description_digest(pull["title"], pull["body"] or "")
    return seen.base != pull["base"]["ref"] or seen.description not in ("", digest)


def _working(pull: Json, phase: str, title: str) -> PullStatus:
    return PullStatus(
        number=pull["number"],
        head=pull["head"]["sha"],
        result="pending",
        phase=phase,
        title=title,
        url=pull["html_url"],
        next=next_step("ally", "wait", _words("working"), pull["html_url"]),
    )


def _unseen(pull: Json, what: Unseen) -> PullStatus:
    title, url = _words("unseen", what=what), pull["html_url"]
    step = next_step("ally", "wait", f"{title}.", url)
    if what != "push" and _has_been_quiet(pull):
        message = _words("silent", minutes=_PATIENCE_MINUTES)
        step = next_step("maintainer", "request_review", message, url)
    return _working(pull, "unseen", title).model_copy(update={"next": step})


def _has_been_quiet(resource: Json, minutes: int = _PATIENCE_MINUTES) -> bool:
    return time.time() - _timestamp(resource["updated_at"]) > minutes * 60


def _without_details(
    pull: Json, review: tuple[Result, str], description: tuple[Result, str]
) -> PullStatus:
    """An earlier release wrote the checks, or the Action's comment was edited or never saved."""
    result, message, url = (
        worst((review[0], description[0])),
        _words("no_details"),
        pull["html_url"],
    )
    status = _working(pull, "unknown", review[1])
    steps = {
        "passed": next_step("nobody", "none", _words("passed")),
        "blocked": next_step(
            "author", "fix" if review[0] == result else "edit_description", message, url
        ),
        "incomplete": next_step("author", "retry", message, url),
        "pending": next_step("author", "request_review", message, url)
        if _has_been_quiet(pull)
        else status.next,
    }
    described = Description(result=description[0], title=description[1])
    return status.model_copy(
        update={
            "result": result,
            "next": steps[result],
            "description": described,
            "truncated": True,
        }
    )


def _closed(pull: Json, status: PullStatus | None) -> PullStatus:
    """It keeps the result that it had, but nothing more will happen."""
    if status is None or status.result == "pending" or (status.seen and not _seen(status, pull)):
        status = _working(pull, "closed", _words("closed"))
        status = status.model_copy(update={"result": "incomplete"})
    step = next_step("nobody", "none", _words("closed"))
    return status.model_copy(update={"phase": "closed", "next": step})


def _timestamp(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()
