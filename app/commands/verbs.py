"""Every `/ally VERB` command: its handler, and the table of verbs at the foot of this file.

To add a command, write its handler, add a row to `VERBS`, and put its reply and its line of help
in templates/replies.md. Only a verb that takes arguments needs a case in `read_arguments` too.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from app.commands.call import MAX_REASON_CHARACTERS, Call
from app.config.document import glob_mistake
from app.config.write import quotable_yaml
from app.features.review.settlements import reopen, settle, uphold
from app.jobs import queue
from app.pulls.checks.lookup import commit_check
from app.pulls.checks.text import review_check
from app.pulls.jobs import REVIEW, refresh_checks, supersede_reports
from app.pulls.reconcile import load_state, reconcile
from app.pulls.status import status_of
from app.store import kv, notes, pulls, reviews
from app.store.records import Order, Override, ReviewRequest
from app.store.reviews import Review
from reviewers.ledger import Entry, Ledger, State
from reviewers.markdown import Links
from reviewers.source.secrets import mask
from reviewers.types.request import Note


@dataclass(frozen=True, slots=True)
class Verb:
    run: Callable[[Call], None]
    """Called once, in a transaction, and only for someone who may use the verb."""
    read_only: bool = False
    """It changes nothing, so a sentence that merely starts with the word is a question."""
    for_maintainers: bool = False
    """Needs write permission and the exact `/ally VERB` form. Plain English gets a hint."""
    passes_a_check: bool = False
    """For maintainers, and limited further by the `commands:` settings."""


def _review(call: Call) -> None:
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
        _use_existing_review(call, status.review)
    elif not status.starts_review:
        reconcile(call.connection, record, request, commit=call.commit)
        call.reply("not_started", check=review_check(replace(status, override=None)))
    elif paid := call.count_paid_request():
        reconcile(call.connection, paid, request, commit=call.commit, at=call.source.at)


def _use_existing_review(call: Call, review: Review) -> None:
    if review.post:
        topic = f"reviewed-{review.id}"
        call.reply("already_reviewed", topic=topic, head=review.spec.head, url=review.post.url)
    elif not review.spec.asked_by:
        reviews.update_spec(call.connection, review, asked_by=call.login)
    if review.status == "queued":
        queue.run_now(call.connection, review.job_id)


def unlock(call: Call) -> None:
    """For a maintainer's approval. A pause that was written with it or later has revoked it."""
    if call.source.written_at > call.record.switched_at.second:
        pulls.save(call.connection, call.record, unlocked=True, dormant_head=None)


def _pause(call: Call) -> None:
    # A maintainer's pause also ends an outsider's permission to spend.
    unlocked = call.record.unlocked and not call.source.actor.maintainer
    _pause_or_resume(call, "paused", paused=True, pending_request=None, unlocked=unlocked)


def _resume(call: Call) -> None:
    _pause_or_resume(call, "resumed", paused=False, dormant_head=None)


def _pause_or_resume(call: Call, macro: str, **changes: object) -> None:
    """Deliveries can arrive out of order, so the comment that was written last wins."""
    if not call.source.order.precedes(call.record.switched_at):
        pulls.save(call.connection, call.record, switched_at=call.source.order, **changes)
        call.reply(macro)


def _dismiss(call: Call) -> None:
    _settle(call, "dismissed")


def _track(call: Call) -> None:
    _settle(call, "tracked")


def _named_finding(call: Call, ledger: Ledger, *, settled: bool = False) -> Entry | None:
    """None, with a reply that lists the open or the `settled` ones, unless exactly one fits."""
    target = call.command.target or call.source.finding_id
    matches = ledger.find(target) if target else []
    if len(matches) == 1:
        return matches[0]
    candidates = [it for it in ledger.shown if (it.waived if settled else it.state == "open")]
    call.reply(
        "which_finding", target=target, matches=matches, candidates=candidates, settled=settled
    )
    return None


def _is_outdated(call: Call, entry: Entry, ids: set[str]) -> bool:
    """With a reply, if a command about this finding that was written later came first.

    It goes by `ids`, since one command may name a group of repeats, and another only one of them.
    Where the order is unknown, the finding stays open.
    """
    closes = call.command.action != "reopen" and not entry.waived
    decisions = (call.record.decided_at.get(it, Order()) for it in ids)
    if outdated := any(call.source.order.precedes(it, if_unknown=closes) for it in decisions):
        call.reply("outdated_command", entry=entry)
    return outdated


def _note_decision(call: Call, ids: set[str]) -> None:
    decided_at = call.record.decided_at | dict.fromkeys(ids, call.source.order)
    pulls.save(call.connection, call.record, decided_at=decided_at)


def _settle(call: Call, state: State) -> None:
    ledger = pulls.ledger(call.connection, call.ref)
    if (entry := _named_finding(call, ledger)) is None:
        return
    ids = ledger.ids_under(entry.id)
    if _is_outdated(call, entry, ids):
        return
    may_differ = _predates_head(call) and not _is_named_for_any_head(entry, call.command.target)
    if entry.waived:
        # It outdates a late `reopen` only if it would have settled the finding after that.
        if call.command.text and not (may_differ or call.issue_problem):
            _note_decision(call, ids)
        call.reply("already_settled", entry=entry)
    elif not call.command.text:
        call.suggest("incomplete_command", call.command)
    elif may_differ:
        call.reply("finding_may_differ", target=call.command.target, entry=entry)
    elif call.issue_problem:
        call.reply("unusable_issue", issue=call.command.text, problem=call.issue_problem)
    else:
        _note_decision(call, ids)
        ledger = settle(call.connection, call.ref, entry.id, state, call.login, _reason(call))
        call.reply("settled", entry=ledger.get(entry.id))
        call.reply_last("still_open", blocking=len(ledger.open_blocking))


def _predates_head(call: Call) -> bool:
    """A command can be carried out long after it was written, when its job is retried."""
    return call.source.written_at < (call.record.moved_at or 0)


def _is_named_for_any_head(entry: Entry, target: str | None) -> bool:
    """After a push, `path:line` or `critical 1` may name a finding that the writer never saw."""
    return not target or any(it in target.lower() for it in (entry.id, entry.first_head[:7]))


def _reopen(call: Call) -> None:
    if not call.record.pull.open:
        call.reply("closed")
        return
    ledger = pulls.ledger(call.connection, call.ref)
    if (entry := _named_finding(call, ledger, settled=True)) is None:
        return
    ids = ledger.ids_under(entry.id)
    if _is_outdated(call, entry, ids):
        return
    _note_decision(call, ids)
    if not entry.waived:
        uphold(call.connection, call.ref, entry.id, call.login, call.source.order.second)
        call.reply("not_reopened", entry=entry)
    else:
        ledger = reopen(call.connection, call.ref, entry.id, call.login, call.source.order.second)
        call.reply("reopened", entry=entry, by=call.login)
        call.reply_last("still_open", blocking=len(ledger.open_blocking))


def _override(call: Call) -> None:
    record, pull = call.record, call.record.pull
    if not call.command.text:
        call.suggest("incomplete_command", call.command)
    elif _predates_head(call):
        call.reply("head_moved", head=pull.head_sha)
    else:
        given = Override(
            head=pull.head_sha, base_ref=pull.base_ref, by=call.login, reason=_reason(call)
        )
        pulls.save(call.connection, record, override=given)
        refresh_checks(call.connection, call.ref, pull.head_sha)
        supersede_reports(call.connection, call.ref)
        call.reply("overridden", override=given)


def _reason(call: Call) -> str:
    return mask(call.command.text)[:MAX_REASON_CHARACTERS]


def _remember(call: Call) -> None:
    text, paths = call.command.text, call.command.paths
    if not text:
        call.suggest("incomplete_command", call.command)
        return
    if _refuse_in_action(call):
        return
    for glob in paths:
        if mistake := glob_mistake(glob):
            call.reply("bad_glob", glob=mask(glob), mistake=mistake)
            return
    note, repository_id = Note(text=mask(text), paths=paths), call.ref.repository_id
    existing = notes.of_repository(call.connection, repository_id)
    kept = next((it for it in existing if it.note == note), None)
    if kept is None and (len(existing) >= notes.MAX_NOTES or len(text) > notes.MAX_CHARACTERS):
        call.reply("note_limit", notes=notes.MAX_NOTES, characters=notes.MAX_CHARACTERS)
    else:
        kept = kept or notes.add(call.connection, repository_id, note, call.login)
        call.reply("remembered", kept=kept)


def _forget(call: Call) -> None:
    if _refuse_in_action(call):
        return
    if target := call.command.target:
        found = notes.forget(call.connection, call.ref.repository_id, int(target))
        call.reply("forgotten", target=target, found=found)
    else:
        call.suggest("incomplete_command", call.command)


def _list_notes(call: Call) -> None:
    if not _refuse_in_action(call):
        call.reply("notes", all=notes.of_repository(call.connection, call.ref.repository_id))


def _refuse_in_action(call: Call) -> bool:
    """The GitHub Action has nowhere to keep notes."""
    if refused := bool(kv.recall(call.connection, notes.NO_HOME)):
        call.reply("no_notes_in_action")
    return refused


def _show_config(call: Call) -> None:
    config = call.config
    call.reply("config", config=config, yaml=quotable_yaml(config))


def _show_status(call: Call) -> None:
    pull = call.record.pull
    if not pull.open:
        call.reply("closed")
        return
    # This very request may be the first that Ally hears of a push.
    reconcile(call.connection, call.record, at=call.source.at)
    check = commit_check(call.connection, pull.repository.id, pull.head_sha, REVIEW, call.slots)
    assert check and check.status
    call.reply("status", status=check.status, links=Links(pull.repository.html_url, pull.head_sha))


def _help(call: Call) -> None:
    call.reply("help")


VERBS = {
    "review": Verb(_review),
    "retry": Verb(_review),
    "pause": Verb(_pause),
    "resume": Verb(_resume),
    "dismiss": Verb(_dismiss, passes_a_check=True),
    "track": Verb(_track, passes_a_check=True),
    "override": Verb(_override, passes_a_check=True),
    "reopen": Verb(_reopen, for_maintainers=True),
    "remember": Verb(_remember, for_maintainers=True),
    "forget": Verb(_forget, for_maintainers=True),
    "notes": Verb(_list_notes, read_only=True),
    "status": Verb(_show_status, read_only=True),
    "config": Verb(_show_config, read_only=True),
    "help": Verb(_help, read_only=True),
}
PASS_A_CHECK = {name for name, verb in VERBS.items() if verb.passes_a_check}
FOR_MAINTAINERS = PASS_A_CHECK | {name for name, verb in VERBS.items() if verb.for_maintainers}
