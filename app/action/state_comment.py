"""The comment that stores a pull request's state between runs."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from app.action.signing import Dropped, Signer, pack, without_coverage
from app.action.state import Loss, State
from app.action.workflow import ACTIONS, INSTALLATION
from app.days import DAY
from app.github.markers import marked, marker
from app.github.models import Comment, Pull, Review
from app.github.repository import RepositoryApi, unless
from app.github.status_format import Pointer, PullStatus
from app.pulls.backup import restored
from app.pulls.checks.status_marker import fitted_marker
from app.pulls.recovery import findings_in
from app.store.export import SavedComment, SavedReview
from app.store.records import PullRecord, ReviewSpec
from templates import phrase

_MARKER = "state"
_MAX_BODY = 65_536
# The state's marker and signature, and the blank lines.
_WRAPPING = 128


@dataclass(frozen=True, slots=True)
class StateComment:
    comment: Comment | None
    state: State | None
    """None unless its signature is valid."""


@dataclass(frozen=True, slots=True)
class Saved:
    comment: Comment
    dropped: Dropped | None
    pointer: Pointer | None
    """To the status's JSON, which takes the room that the state leaves."""


def find(comments: Sequence[Comment], pull: Pull, secret: str) -> StateComment:
    found = marked(comments, _MARKER, ACTIONS)
    for signed, comment in found if secret else ():
        if state := _signer(secret, pull, comment).open(signed):
            return StateComment(comment, state)
    return StateComment(found[0][1] if found else None, None)


def blank(pull: Pull, since: float) -> State:
    """When the head last moved is unknown, so an override has to be as late as the last change."""
    record = PullRecord(
        installation_id=INSTALLATION,
        pull=pull,
        read_at=0,
        due_since=since,
        moved_at=pull.updated_at.timestamp(),
    )
    return State(record=record, since=since)


def dormant_if_old(state: State) -> State:
    """With no state a day after it was opened, a pull request is older than the workflow."""
    pull = state.record.pull
    if pull.created_at.timestamp() > state.since - DAY:
        return state
    return state.replace(record=state.record.model_copy(update={"dormant_head": pull.head_sha}))


def resume(
    stored: StateComment,
    pull: Pull,
    comments: Sequence[Comment],
    reviews: Sequence[Review],
    since: float,
) -> tuple[State, Loss | None]:
    """The state to continue from, checked against the reports and comments that Ally posted."""
    reports = {key for key, _ in marked(reviews, "report", ACTIONS)}
    state = stored.state or blank(pull, since)
    loss: Loss | None = None
    if stored.state is None:
        loss = "unverified" if stored.comment else "missing" if reports else None
    elif not reports <= set(state.reports):
        loss, state = "outdated", _without_verdict(state, pull)
    if loss or not state.reviews:
        state = _with_reported_findings(state, reviews)
    state = _with_unknown_reports(state, reports - set(state.reports))
    return _with_posted_comments(state, comments).replace(reports=tuple(sorted(reports))), loss


async def save(
    api: RepositoryApi, secret: str, own: Comment | None, state: State, status: PullStatus | None
) -> Saved:
    """Only the first run adds a comment, so people are notified once."""
    pull = state.record.pull
    packed, dropped = pack(state, time.time())
    text = phrase("action/words.md", "comment", lost=state.lost, dropped=dropped)

    room = _MAX_BODY - len(text) - len(packed) - _WRAPPING
    if shown := status and fitted_marker(status, room):
        text = f"{text}\n\n{shown}"

    def body(comment: Comment) -> str:
        return f"{text}\n\n{marker(_MARKER, _signer(secret, pull, comment).sign(packed))}"

    async def find_created() -> Comment | None:
        return find(await api.comments(pull.number), pull, secret).comment

    pointer = Pointer.to(pull.number, shown) if shown else None
    if own and own.body != body(own):
        own = await unless((404,), api.edit_comment(own.id, body(own)))
    if own:
        return Saved(own, dropped, pointer)
    # The signature covers the comment's id, which it has only once it exists.
    own = await api.create_comment(
        pull.number, f"{text}\n\n{marker(_MARKER, 'new')}", find=find_created
    )
    return Saved(await api.edit_comment(own.id, body(own)), dropped, pointer)


def _with_reported_findings(state: State, reviews: Sequence[Review]) -> State:
    """A report is unsigned, so it can add a finding but cannot close one."""
    found = findings_in(reviews, ACTIONS)
    if found is None:
        return state
    ids = {it.id for it in state.ledger.entries}
    unknown = (it for it in found.ledger.entries if it.id not in ids)
    entries = tuple(it.reopened() if it.waived else it for it in unknown)
    copy = found.ledger.model_copy(update={"entries": entries})
    return state.replace(ledger=restored(state.ledger, copy))


def _with_unknown_reports(state: State, keys: set[str]) -> State:
    """A report that the state lacks gives no verdict, and the next report supersedes it."""
    pull, last = state.record.pull, max((it.id for it in state.reviews), default=0)
    unknown = (
        SavedReview(
            id=review_id,
            spec=ReviewSpec(key=key, head=pull.head_sha, base_ref=pull.base_ref, trusted=False),
            status="cancelled",
            posting=True,
            queued_at=state.since,
        )
        for review_id, key in enumerate(sorted(keys), last + 1)
    )
    return state.replace(reviews=(*state.reviews, *unknown))


def _without_verdict(state: State, pull: Pull) -> State:
    """Its findings and dismissals are genuine. Its verdict may since have been overturned."""
    reviews = tuple(
        it.model_copy(update={"status": "cancelled"})
        if it.spec.head == pull.head_sha and it.finished_at
        else it.model_copy(update={"ledger": None})
        for it in state.reviews
    )
    return state.replace(ledger=without_coverage(state.ledger), reviews=reviews)


def _with_posted_comments(state: State, comments: Sequence[Comment]) -> State:
    """An unsigned marker decides nothing. It only keeps a comment from being repeated."""
    by_topic = {it.topic: it for it in state.comments}
    for topic, comment in marked(comments, "comment", ACTIONS):
        found = SavedComment(topic=topic, github_id=comment.id, thread=comment.in_reply_to_id)
        by_topic.setdefault(topic, found)
    inline = marked((it for it in comments if it.path), "finding", ACTIONS)
    threads = {key: "unknown" for key, _ in inline} | state.record.threads
    record = state.record.model_copy(update={"threads": threads})
    return state.replace(record=record, comments=tuple(by_topic.values()))


def _signer(secret: str, pull: Pull, comment: Comment) -> Signer:
    return Signer(secret, pull.repository.id, pull.number, comment.id)
