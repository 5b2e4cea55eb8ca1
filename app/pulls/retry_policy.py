"""Whether a head is still owed a review, and whether a failed one is tried again. Pure."""

from collections.abc import Sequence
from itertools import pairwise

from app.jobs.job import backoff
from app.pulls.decide import covers
from app.settings import Settings
from app.store.records import PullRecord
from app.store.reviews import Review
from app.store.spending import day_start

_MAX_BACKOFF = 3600
# An attempt that ends in one of these has been paid for, so they are not retried for ever.
_COSTLY = ("ANALYZER_FAILED", "MODEL_BAD_OUTPUT", "STALLED", "VERIFICATION_FAILED")
_MAX_COSTLY_RUNS = 6


def is_expected(record: PullRecord) -> bool:
    """Nobody has told Ally to leave this head alone."""
    set_aside = record.hold or record.exemption or record.active_override or record.paused
    return record.pull.open and not record.pull.draft and not set_aside


def has_answered(review: Review) -> bool:
    """The next move is a person's."""
    if review.status != "done":
        return False
    awaits_maintainer = review.problem and review.problem.code == "AWAITING_MAINTAINER"
    return review.complete or review.verdict == "blocked" or bool(awaits_maintainer)


def awaiting_since(record: PullRecord, history: Sequence[Review]) -> float | None:
    """None where the head is not waiting for Ally."""
    of_head = [
        review
        for review in history
        if review.spec.current and review.status != "cancelled" and covers(review, record.pull)
    ]
    if not is_expected(record) or not of_head or has_answered(of_head[-1]):
        return None
    # A head that is being reviewed again has waited only since then.
    for earlier, later in reversed(list(pairwise(of_head))):
        if has_answered(earlier):
            return max(record.due_since, later.queued_at, earlier.finished_at or 0)
    return record.due_since


def is_retried(review: Review) -> bool:
    """Whether its problem is one that Ally keeps trying to get past."""
    problem = review.problem
    if problem is None or not problem.transient:
        return False
    return review.pending or problem.code not in _COSTLY or review.runs < _MAX_COSTLY_RUNS


def retry_at(review: Review, settings: Settings, now: float) -> float | None:
    """When a review that has ended should be ordered again. None: not as things stand."""
    if review.pending or review.problem is None or review.finished_at is None:
        return None
    if review.problem.code == "MODEL_VANISHED":
        return now if settings.model else None
    if review.problem.code == "CAP_INSTALLATION":
        return now if day_start(now) > review.finished_at else None
    if not is_retried(review):
        return None
    return review.finished_at + backoff(settings.retry_delay, review.runs, _MAX_BACKOFF)
