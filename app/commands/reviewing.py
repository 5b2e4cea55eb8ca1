"""review, retry, pause and resume."""

from app.commands.call import Call
from app.jobs import queue
from app.pulls import reconcile
from app.pulls.check_text import worded
from app.pulls.decide import Closed, Covered, Exempt, Start, Wait, serves, spec_for
from app.store import pulls, reviews
from app.store.records import PullRecord, ReviewRequest
from app.store.reviews import Review


def review(call: Call) -> None:
    command, record, actor = call.command, call.record, call.source.actor
    if command.sha and call.commit is None:
        return call.reply("not_a_commit", sha=command.sha, head=record.pull.head_sha)
    if actor.maintainer and not record.unlocked:
        record = pulls.save(call.connection, record, unlocked=True)
    ask = ReviewRequest(
        by=call.login,
        maintainer=actor.maintainer,
        focus=command.focus,
        retry=command.action == "retry",
        full=command.full,
        has_model=call.has_model,
    )
    decision = reconcile.consider(call.connection, record, ask)
    match decision:
        case Closed():
            call.reply("closed")
        case Exempt(exemption):
            call.reply("not_started", check=worded("exempt", exemption=exemption))
        case Wait(hold):
            if not call.commit or call.commit == record.pull.head_sha:
                reconcile.act(call.connection, record, decision)
            call.reply("not_started", check=worded(hold))
        case _ if call.commit and call.commit != record.pull.head_sha:
            _review_earlier(call, record, call.commit, ask)
        case Covered(covering):
            _join(call, covering)
        case Start():
            if paid := call.pay():
                reconcile.act(call.connection, paid, decision, at=call.source.at)
    return None


def pause(call: Call) -> None:
    # A maintainer's pause also takes back the leave that an outsider had to spend.
    unlocked = call.record.unlocked and not call.source.actor.maintainer
    _switch(call, "paused", paused=True, pending_request=None, unlocked=unlocked)


def resume(call: Call) -> None:
    _switch(call, "resumed", paused=False, dormant_head=None)


def _switch(call: Call, words: str, **changes: object) -> None:
    at = call.source.written_at, call.source.at
    if at >= call.record.switched_at:
        pulls.save(call.connection, call.record, switched_at=at, **changes)
        call.reply(words)


def _review_earlier(call: Call, record: PullRecord, commit: str, ask: ReviewRequest) -> None:
    history = reviews.history(call.connection, call.ref)
    same = [it for it in history if it.spec.head == commit and it.status != "cancelled"]
    # A report that was rewritten in place now speaks of a later commit.
    rewritten = same and any(
        it.id > same[-1].id and it.post == same[-1].post for it in history if it.post
    )
    before = same[-1] if same and not rewritten else None
    if before and serves(before, True, call.config, ask):
        _join(call, before)
    elif call.pay():
        if before and before.pending:
            reconcile.cancel(call.connection, before)
        spec = spec_for(commit, record.pull, True, ask, before)
        reconcile.start(call.connection, record, spec, at=call.source.at)


def _join(call: Call, covering: Review) -> None:
    if covering.post:
        topic = f"reviewed-{covering.id}"
        call.reply("already_reviewed", topic=topic, head=covering.spec.head, url=covering.post.url)
    elif not covering.spec.asked_by:
        asked = covering.spec.model_copy(update={"asked_by": call.login})
        reviews.update(call.connection, covering.id, spec=asked)
    if covering.status == "queued":
        queue.run_now(call.connection, covering.job_id)
