"""review, retry, pause and resume."""

from dataclasses import replace

from app.commands.call import Call
from app.jobs import queue
from app.pulls.checks.text import review_check
from app.pulls.reconcile import load_state, reconcile
from app.pulls.status import status_of
from app.store import pulls, reviews
from app.store.records import ReviewRequest
from app.store.reviews import Review


def review(call: Call) -> None:
    command, record, actor = call.command, call.record, call.source.actor
    if command.sha and call.commit is None:
        call.reply("not_a_commit", sha=command.sha, head=record.pull.head_sha)
        return
    if actor.maintainer and not record.unlocked:
        record = pulls.save(call.connection, record, unlocked=True)
    request = ReviewRequest(
        by=call.login,
        maintainer=actor.maintainer,
        focus=command.focus,
        retry=command.action == "retry",
        full=command.full,
        has_model=call.has_model,
    )
    status = status_of(load_state(call.connection, record, call.commit), request)
    if status.phase == "closed":
        call.reply("closed")
    elif status.review:
        _join(call, status.review)
    elif status.phase != "due":
        reconcile(call.connection, record, request, commit=call.commit)
        call.reply("not_started", check=review_check(replace(status, override=None)))
    elif paid := call.pay():
        reconcile(call.connection, paid, request, commit=call.commit, at=call.source.at)


def _join(call: Call, review: Review) -> None:
    """An existing review serves the request."""
    if review.post:
        topic = f"reviewed-{review.id}"
        call.reply("already_reviewed", topic=topic, head=review.spec.head, url=review.post.url)
    elif not review.spec.asked_by:
        reviews.update_spec(call.connection, review, asked_by=call.login)
    if review.status == "queued":
        queue.run_now(call.connection, review.job_id)


def pause(call: Call) -> None:
    # A maintainer's pause also ends an outsider's permission to spend.
    unlocked = call.record.unlocked and not call.source.actor.maintainer
    _switch(call, "paused", paused=True, pending_request=None, unlocked=unlocked)


def resume(call: Call) -> None:
    _switch(call, "resumed", paused=False, dormant_head=None)


def _switch(call: Call, words: str, **changes: object) -> None:
    at = call.source.written_at, call.source.at
    if at >= call.record.switched_at:
        pulls.save(call.connection, call.record, switched_at=at, **changes)
        call.reply(words)
