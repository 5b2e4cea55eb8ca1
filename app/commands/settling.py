"""dismiss, track and override."""

from app.commands.call import MAX_REASON_CHARACTERS, Call
from app.features.review.conclude import settle
from app.pulls.jobs import refresh_checks, supersede_reports
from app.store import pulls
from app.store.records import Override
from reviewers.ledger import State
from reviewers.source.secrets import mask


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
