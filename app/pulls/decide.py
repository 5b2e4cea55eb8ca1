"""Which review to start, given a status, and when a failed one is tried again. Pure."""

from dataclasses import dataclass

from app.days import DAY, day_start
from app.jobs.job import backoff
from app.pulls.status import PullState, Status, rules_digest
from app.settings import Settings
from app.store.records import ReviewRequest, ReviewSpec
from app.store.reviews import Review
from reviewers.types.problems import Problem

_MAX_BACKOFF = 3600
# An attempt that ends in one of these has been paid for, so they are not retried for ever.
_COSTLY = ("ANALYZER_FAILED", "MODEL_BAD_OUTPUT", "STALLED", "VERIFICATION_FAILED")
_MAX_COSTLY_RUNS = 6
# Its workers may have died of something else. If the review kills them, each run takes three more.
_MAX_LOST_RUNS = 2
# An event about an old merge, such as a new label, starts no review.
_RECENT_MERGE_SECONDS = 7 * DAY


@dataclass(frozen=True, slots=True)
class Retry:
    """Run again a review that failed or ended incomplete, if it is still the one that counts."""

    review_id: int
    automatic: bool = False
    """The sweep's, which keeps its place in the queue and counts towards the backoff."""
    delay: float = 0


@dataclass(frozen=True, slots=True)
class NewReview:
    spec: ReviewSpec
    delay: float = 0
    queued_at: float | None = None
    runs: int = 1
    problem: Problem | None = None
    """Why the run before it failed."""


def decide(state: PullState, status: Status, retry: Retry | None = None) -> NewReview | None:
    review = status.review
    if status.starts_review:
        return NewReview(_spec(state, status.request))
    if not (retry and review and review.id == retry.review_id and can_retry(status)):
        return None
    if retry.automatic:
        problem = review.problem if review.problem and review.problem.transient else None
        new = NewReview(_spec(state, None), retry.delay, review.queued_at, review.runs + 1, problem)
        return new if status.automatic else None
    # A published review has already reread the change, so retry only its unread files.
    reread = {"again": False, "full": False} if review.status == "done" else {}
    present = {"rules": rules_digest(state.config), "trusted": state.trusted}
    return NewReview(review.spec.model_copy(update=reread | present))


def is_cleared(state: PullState) -> bool:
    """Whether a merged head passed by its own review, and by nothing else."""
    review = state.review
    clear = review is not None and review.complete and review.verdict == "clear"
    return clear and not (state.record.active_override or state.exemption)


def decide_after_merge(
    state: PullState, earlier: Review | None, retry: Retry | None, now: float
) -> NewReview | None:
    """`earlier` is the latest review since the merge."""
    if not state.trusted:
        return None
    if earlier is None:
        if not _was_merged_unread(state, now):
            return None
        head, base_ref = state.record.pull.head_sha, state.record.pull.base_ref
        rules = rules_digest(state.config)
        spec = ReviewSpec(head=head, base_ref=base_ref, current=False, trusted=True, rules=rules)
        return NewReview(spec.model_copy(update={"after_merge": True}))
    if not (retry and retry.review_id == earlier.id and earlier.problem) or earlier.pending:
        return None
    return NewReview(earlier.spec, retry.delay, runs=earlier.runs + 1 if retry.automatic else 1)


def _was_merged_unread(state: PullState, now: float) -> bool:
    """Not one that the settings, or a pause, leave unread on purpose."""
    record, review, at = state.record, state.review, state.record.pull.merged_at
    if (review and review.complete) or not at or at.timestamp() < now - _RECENT_MERGE_SECONDS:
        return False
    if state.exemption:
        return False
    requested = record.pending_request or (review and review.spec.asked_by)
    automatic = state.config.settings.review.auto and not (record.paused or state.dormant)
    return bool(requested or automatic)


def can_retry(status: Status) -> bool:
    review = status.review
    if review is None or review.pending or review.problem is None or review.awaits_maintainer:
        return False
    return not status.suspended or review.spec.asked_by is not None


def _spec(state: PullState, request: ReviewRequest | None) -> ReviewSpec:
    """What was asked of a review that did not finish passes to the one that replaces it."""
    pull, before = state.record.pull, state.latest
    head = state.earlier_commit or pull.head_sha
    focus, asked_by, again, full = "", None, False, False
    if before and not before.complete:
        transient = before.problem and before.problem.transient
        if before.status != "done" or before.post is None or transient:
            focus = before.spec.focus
        if before.status != "done":
            again, full = before.spec.again, before.spec.full
        if before.pending:
            asked_by = before.spec.asked_by
    if request:
        asked_by, full = request.by, full or request.full
        if before and before.complete and before.spec.head == head:
            again = request.retry or bool(request.focus)
        if request.focus not in focus:
            focus = f"{focus}\n\n{request.focus}".strip()
    return ReviewSpec(
        head=head,
        base_ref=pull.base_ref,
        current=state.earlier_commit is None,
        trusted=state.trusted,
        rules=rules_digest(state.config),
        asked_by=asked_by,
        focus=focus,
        again=again,
        full=full,
    )


def is_retried(review: Review) -> bool:
    """Whether Ally keeps retrying after its problem."""
    problem = review.problem
    if problem and problem.code == "WORKER_LOST":
        return review.runs < _MAX_LOST_RUNS
    if problem is None or not problem.transient:
        return False
    return review.pending or problem.code not in _COSTLY or review.runs < _MAX_COSTLY_RUNS


def retry_at(review: Review, settings: Settings, now: float) -> float | None:
    """When the sweep should retry a review that has ended. None: not as things stand."""
    if review.pending or review.problem is None or review.finished_at is None:
        return None
    if review.problem.code == "MODEL_VANISHED":
        return now if settings.model else None
    if review.problem.code == "CAP_INSTALLATION":
        return now if day_start(now) > review.finished_at else None
    if not is_retried(review):
        return None
    return review.finished_at + backoff(settings.retry_delay, review.runs, _MAX_BACKOFF)
