"""review, retry, pause and resume."""

from dataclasses import replace

from app.commands.call import MAX_REASON_CHARACTERS, Call
from app.features.review.conclude import settle
from app.jobs import queue
from app.pulls.checks.text import review_check
from app.pulls.jobs import refresh_checks, supersede_reports
from app.pulls.reconcile import load_state, reconcile
from app.pulls.status import status_of
from app.store import kv, notes, pulls, reviews
from app.store.records import Override, ReviewRequest
from app.store.reviews import Review
from reviewers.ledger import State
from reviewers.source.secrets import mask
from reviewers.types.request import Note


def remember(call: Call) -> None:
    text, paths = call.command.text, call.command.paths
    if not text:
        call.show_command("incomplete_command", call.command)
        return
    if _refuse_without_storage(call):
        return
    note, repository_id = Note(text=mask(text), paths=paths), call.ref.repository_id
    existing = notes.of_repository(call.connection, repository_id)
    kept = next((it for it in existing if it.note == note), None)
    if kept is None and (len(existing) >= notes.MAX_NOTES or len(text) > notes.MAX_CHARACTERS):
        call.reply("no_room", notes=notes.MAX_NOTES, characters=notes.MAX_CHARACTERS)
    else:
        kept = kept or notes.add(call.connection, repository_id, note, call.login)
        call.reply("remembered", kept=kept)


def list_notes(call: Call) -> None:
    if not _refuse_without_storage(call):
        call.reply("notes", all=notes.of_repository(call.connection, call.ref.repository_id))


def forget(call: Call) -> None:
    if _refuse_without_storage(call):
        return
    if target := call.command.target:
        found = notes.forget(call.connection, call.ref.repository_id, int(target))
        call.reply("forgotten", target=target, found=found)
    else:
        call.show_command("incomplete_command", call.command)


def _refuse_without_storage(call: Call) -> bool:
    if refused := bool(kv.recall(call.connection, notes.NO_HOME)):
        call.reply("no_notes_here")
    return refused


def dismiss(call: Call) -> None:
    _settle(call, "dismissed")


def track(call: Call) -> None:
    _settle(call, "tracked")


def override(call: Call) -> None:
    record, pull = call.record, call.record.pull
    if not call.command.text:
        call.show_command("incomplete_command", call.command)
    elif record.moved_at and call.source.written_at < record.moved_at:
        call.reply("head_moved", head=pull.head_sha)
    else:
        given = Override(
            head=pull.head_sha, base_ref=pull.base_ref, by=call.login, reason=_reason(call)
        )
        pulls.save(call.connection, record, override=given)
        refresh_checks(call.connection, call.ref, pull.head_sha)
        supersede_reports(call.connection, call.ref)
        call.reply("overridden", override=given)


def _settle(call: Call, state: State) -> None:
    ledger = pulls.ledger(call.connection, call.ref)
    target = call.command.target or call.source.finding_id
    matches = ledger.find(target) if target else []
    if len(matches) != 1:
        candidates = [entry for entry in ledger.entries if entry.state == "open"]
        call.reply("which_finding", target=target, matches=matches, candidates=candidates)
    elif matches[0].waived:
        call.reply("already_settled", entry=matches[0])
    elif not call.command.text:
        call.show_command("incomplete_command", call.command)
    elif call.issue_problem:
        call.reply("unusable_issue", issue=call.command.text, problem=call.issue_problem)
    else:
        finding = matches[0].finding
        ledger = settle(call.connection, call.ref, finding.id, state, call.login, _reason(call))
        call.reply("settled", entry=ledger.get(finding.id))
        call.close_with("still_open", blocking=len(ledger.open_blocking))


def _reason(call: Call) -> str:
    return mask(call.command.text)[:MAX_REASON_CHARACTERS]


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
