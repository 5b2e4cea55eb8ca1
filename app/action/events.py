"""What a run acts on. GitHub cancels all but one waiting run, so its own event is not enough."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from app.action.state import State
from app.action.workflow import ACTIONS, Workflow
from app.commands.parse import parse
from app.commands.unaddressed import read_reply
from app.deliveries import route_of
from app.github.markers import is_own_output
from app.github.models import Comment, Json, Review
from app.registry import ROUTES

Event = tuple[str, Json]

# A reply that did not name Ally is not worth answering long after it was written.
_REPLY_SECONDS = 86_400


@dataclass(frozen=True, slots=True)
class ListedComment:
    comment: Comment
    raw: Json

    @property
    def edited(self) -> bool:
        return bool(self.raw["updated_at"] != self.raw["created_at"])


def happened_at(workflow: Workflow) -> float:
    payload = workflow.payload
    if relay := payload.get("workflow_run"):
        return _timestamp(relay["created_at"])
    subject = payload.get("comment") or payload.get("pull_request") or payload["issue"]
    return _timestamp(subject["updated_at"])


def to_deliver(
    workflow: Workflow, state: State, listed: list[ListedComment], reviews: list[Review]
) -> list[Event]:
    """In the order in which they happened. The server ignores a command that it has seen."""
    own = workflow.payload.get("comment") or workflow.payload.get("review")
    timed = [
        ((_timestamp(it.raw["created_at"]), it.comment.id), _created(workflow, it))
        for it in listed
        if _may_have_been_missed(it, state) and not (own and own["id"] == it.comment.id)
    ]
    timed += _missed_approvals(workflow, state, reviews)
    routed = route_of(workflow.event, workflow.payload) in ROUTES
    if routed and (own is None or _addresses_ally(Comment.from_api(own))):
        order = happened_at(workflow), own["id"] if own else 0
        timed.append((order, (workflow.event, workflow.payload)))
    return [event for _, event in sorted(timed, key=lambda it: it[0])]


def _missed_approvals(
    workflow: Workflow, state: State, reviews: list[Review]
) -> Iterator[tuple[tuple[float, int], Event]]:
    """From the listing, since the run that a fork's approval starts gets no secrets."""
    if state.record.insider or state.record.unlocked:
        return
    for review in reviews:
        at, author = review.submitted_at, review.author
        if (
            review.state == "APPROVED"
            and at
            and at.timestamp() >= state.since
            and not author.is_bot
        ):
            raw = review.model_dump(mode="json") | {"body": "", "user": author.model_dump()}
            fields = {
                "action": "submitted",
                "review": raw,
                "pull_request": {"number": workflow.number},
            }
            yield (
                (at.timestamp(), review.id),
                ("pull_request_review", _common_fields(workflow) | fields),
            )


def _may_have_been_missed(listed: ListedComment, state: State) -> bool:
    """A listing does not say who edited a comment, so an edited one is never a command."""
    recent = _timestamp(listed.raw["created_at"]) >= state.since
    return recent and not listed.edited and _addresses_ally(listed.comment)


def _addresses_ally(comment: Comment) -> bool:
    """`@github-actions` does not count: other workflows take commands by that name."""
    if is_own_output(comment.author.login, comment.body, ACTIONS):
        return False
    if parse(comment.body, "ally", in_thread=bool(comment.in_reply_to_id)):
        return True
    recent = comment.created_at and time.time() - comment.created_at.timestamp() < _REPLY_SECONDS
    return bool(recent and read_reply(comment))


def _created(workflow: Workflow, listed: ListedComment) -> Event:
    payload = _common_fields(workflow) | {"action": "created", "comment": listed.raw}
    event = "pull_request_review_comment" if listed.comment.path else "issue_comment"
    return event, payload | {"pull_request": {"number": workflow.number}}


def rerun(workflow: Workflow, state: State) -> Iterator[Event]:
    """Re-running the job acts as the check's Re-run button, if the review did not complete."""
    last = state.reviews[-1] if state.reviews else None
    if workflow.rerun_by and last and last.problem and last.finished_at:
        pressed = {
            "action": "rerequested",
            "check_suite": {"head_sha": last.spec.head},
            "sender": {"id": 0, "login": workflow.rerun_by},
        }
        yield "check_suite", _common_fields(workflow) | pressed


def _common_fields(workflow: Workflow) -> Json:
    return {name: workflow.payload[name] for name in ("installation", "repository")}


def _timestamp(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()
