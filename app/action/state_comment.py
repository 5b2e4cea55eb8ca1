"""The comment in which a pull request's state waits for the next run."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from app.action.signing import Seal, Shed, pack, without_coverage
from app.action.state import Loss, State
from app.action.token import ACTIONS
from app.action.workflow import INSTALLATION
from app.github.markers import key_in, marker
from app.github.models import Comment, Pull, Review
from app.github.repository import RepositoryApi, unless
from app.pulls.backup import restored
from app.pulls.recovery import findings_in
from app.store.export import SavedComment, SavedReview
from app.store.metrics import DAY
from app.store.records import PullRecord, ReviewSpec
from templates import phrase

_KIND = "state"


@dataclass(frozen=True, slots=True)
class Kept:
    comment: Comment | None
    state: State | None
    """None unless its signature holds."""


def find(comments: Sequence[Comment], pull: Pull, secret: str) -> Kept:
    marked = [(it, signed) for it in comments if (signed := key_in(it, _KIND, ACTIONS))]
    for comment, signed in marked if secret else ():
        if state := _seal(secret, pull, comment).open(signed):
            return Kept(comment, state)
    return Kept(marked[0][0] if marked else None, None)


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
    return state.having(record=state.record.model_copy(update={"dormant_head": pull.head_sha}))


def resume(
    kept: Kept, pull: Pull, comments: Sequence[Comment], reviews: Sequence[Review], since: float
) -> tuple[State, Loss | None]:
    """The state to go on from, held against what Ally can be seen to have written."""
    reports = {key for it in reviews if (key := key_in(it, "report", ACTIONS))}
    state = kept.state or blank(pull, since)
    loss: Loss | None = None
    if kept.state is None:
        loss = "unverified" if kept.comment else "missing" if reports else None
    elif not reports <= set(state.reports):
        loss, state = "outdated", _to_be_read_again(state, pull)
    if loss or not state.reviews:
        state = _with_reported_findings(state, reviews)
    state = _with_strays(state, reports - set(state.reports))
    return _adopt(state, comments).having(reports=tuple(sorted(reports))), loss


def _with_reported_findings(state: State, reviews: Sequence[Review]) -> State:
    """A report is unsigned, so it can add a finding but settle none."""
    found = findings_in(reviews, ACTIONS)
    if found is None:
        return state
    unknown = (it for it in found.ledger.entries if state.ledger.get(it.id) is None)
    entries = tuple(it.reopened() if it.waived else it for it in unknown)
    copy = found.ledger.model_copy(update={"entries": entries})
    return state.having(ledger=restored(state.ledger, copy))


def _with_strays(state: State, keys: set[str]) -> State:
    """Reports that the state does not know of count for nothing, and the next supersedes them."""
    pull, last = state.record.pull, max((it.id for it in state.reviews), default=0)
    strays = (
        SavedReview(
            id=review_id,
            spec=ReviewSpec(key=key, head=pull.head_sha, base_ref=pull.base_ref, trusted=False),
            status="cancelled",
            posting=True,
            queued_at=state.since,
        )
        for review_id, key in enumerate(sorted(keys), last + 1)
    )
    return state.having(reviews=(*state.reviews, *strays))


def _to_be_read_again(state: State, pull: Pull) -> State:
    """Its findings and dismissals are genuine. Its verdict may since have been overturned."""
    reviews = tuple(
        it.model_copy(update={"status": "cancelled"})
        if it.spec.head == pull.head_sha and it.finished_at
        else it.model_copy(update={"ledger": None})
        for it in state.reviews
    )
    return state.having(ledger=without_coverage(state.ledger), reviews=reviews)


def _adopt(state: State, comments: Sequence[Comment]) -> State:
    """An unsigned marker decides nothing. It only keeps a comment from being repeated."""
    said = {it.topic: it for it in state.comments}
    threads = dict(state.record.threads)
    for comment in comments:
        if topic := key_in(comment, "comment", ACTIONS):
            found = SavedComment(topic=topic, github_id=comment.id, thread=comment.in_reply_to_id)
            said.setdefault(topic, found)
        elif comment.path and (finding_id := key_in(comment, "finding", ACTIONS)):
            threads.setdefault(finding_id, "unknown")
    record = state.record.model_copy(update={"threads": threads})
    return state.having(record=record, comments=tuple(said.values()))


async def keep(api: RepositoryApi, secret: str, kept: Kept, state: State) -> Shed | None:
    """Only the first run adds a comment, so people are notified once."""
    pull = state.record.pull
    packed, shed = pack(state, time.time())
    words = phrase("action/words.md", "comment", lost=state.lost, shed=shed)

    def body(comment: Comment) -> str:
        return f"{words}\n\n{marker(_KIND, _seal(secret, pull, comment).sign(packed))}"

    async def made() -> Comment | None:
        return find(await api.comments(pull.number), pull, secret).comment

    own = kept.comment
    if own and (own.body == body(own) or await unless((404,), api.edit_comment(own.id, body(own)))):
        return shed
    # The signature covers the comment's id, which it has only once it exists.
    own = await api.create_comment(pull.number, f"{words}\n\n{marker(_KIND, 'new')}", find=made)
    await api.edit_comment(own.id, body(own))
    return shed


def _seal(secret: str, pull: Pull, comment: Comment) -> Seal:
    return Seal(secret, pull.repository.id, pull.number, comment.id)
