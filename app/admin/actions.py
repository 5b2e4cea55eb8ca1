"""Which actions would help a pull request that has no verdict. Pure.

Each is offered only if the rules that `reconcile` follows say that it would have an effect.
"""

from typing import Literal

from app.days import day_start
from app.pulls.decide import can_retry
from app.pulls.status import PullState, Status, rules_digest, status_of
from app.settings import Settings
from app.store.records import ReviewRequest
from app.store.reviews import Review

Action = Literal["review", "retry", "resume", "refresh", "cancel"]

# The same commits under the same settings would end the same way.
_OF_THE_CHANGE = ("CHANGE_TOO_LARGE", "FILE_TOO_LARGE")
_NEED_A_PUSH = ("FILE_MOVED", "NO_MERGE_BASE")


def operators_request(settings: Settings) -> ReviewRequest:
    """It passes the description's gate. It does not unlock an outsider's pull request."""
    return ReviewRequest(by="the operator", maintainer=True, has_model=bool(settings.models()))


def actions(state: PullState, status: Status, settings: Settings, now: float) -> list[Action]:
    """The most useful first."""
    review = status.review
    if status.phase == "closed":
        return []
    if status.phase == "due":
        return ["refresh"]
    if review and review.pending:
        return ["cancel"]
    found: list[Action] = ["resume"] if state.record.paused else []
    if review and review.problem and would_recur(review, state, settings, now):
        return found
    if can_retry(status):
        return ["retry", *found]
    unread = review is None or review.problem or review.verdict == "analyzed"
    if unread and status_of(state, operators_request(settings)).phase == "due":
        found.append("review")
    return found


def would_recur(review: Review, state: PullState, settings: Settings, now: float) -> bool:
    """Whether the cause of the review's problem still stands, as far as Ally can know."""
    problem = review.problem
    if problem is None:
        return False
    match problem.code:
        case "AWAITING_MAINTAINER":
            return not state.trusted
        case "CAP_PULL_REQUEST":
            return problem.detail in settings.pull_request_cap.limits
        case "CAP_INSTALLATION":
            same_day = day_start(now) <= (review.finished_at or now)
            return same_day and problem.detail in settings.installation_cap.limits
        case "CONFIG_INVALID":
            return bool(state.config.mistakes)
        case "MODEL_VANISHED":
            return settings.model is None
        case code if code in _OF_THE_CHANGE:
            return review.spec.rules == rules_digest(state.config)
        case code:
            return code in _NEED_A_PUSH
