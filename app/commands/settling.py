"""dismiss, track and override."""

from app.checks.requests import refresh_checks
from app.commands.call import Call
from app.commands.memory import keep_note
from app.review.conclude import settle
from app.review.requests import tidy
from app.store import pulls
from app.store.records import Override
from reviewers.ledger import State
from reviewers.secrets import mask

_REASON_CHARACTERS = 1000


def dismiss(call: Call) -> None:
    _settle(call, "dismissed")


def track(call: Call) -> None:
    if call.command.text:
        _settle(call, "tracked")
    else:
        call.reply("incomplete_command", action="track")


def override(call: Call) -> None:
    record, pull = call.record, call.record.pull
    if not call.command.text:
        call.reply("incomplete_command", action="override")
    elif record.moved_at and call.source.written_at < record.moved_at:
        call.reply("head_moved", head=pull.head_sha)
    else:
        given = Override(
            head=pull.head_sha, base_ref=pull.base_ref, by=call.login, reason=_reason(call)
        )
        pulls.save(call.connection, record, override=given)
        refresh_checks(call.connection, call.place, pull.head_sha)
        tidy(call.connection, call.place)
        call.reply("overridden", override=given)


def _settle(call: Call, state: State) -> None:
    ledger = pulls.ledger(call.connection, call.place)
    target = call.command.target or call.source.finding_id
    matches = ledger.find(target) if target else []
    if len(matches) != 1:
        candidates = [entry for entry in ledger.entries if entry.state == "open"]
        call.reply("which_finding", target=target, matches=matches, candidates=candidates)
    elif matches[0].waived:
        call.reply("already_settled", entry=matches[0])
    else:
        finding = matches[0].finding
        ledger = settle(call.connection, call.place, finding.id, state, call.login, _reason(call))
        call.reply("settled", entry=ledger.get(finding.id))
        if call.command.remember:
            paths = call.command.paths or (finding.path,)
            keep_note(call, call.command.remember, paths)
        call.close_with("still_open", blocking=len(ledger.open_blocking))


def _reason(call: Call) -> str:
    return mask(call.command.text)[:_REASON_CHARACTERS]
