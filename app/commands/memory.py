"""remember, notes and forget."""

from app.commands.call import Call
from app.store import facts, notes
from reviewers.request import Note
from reviewers.secrets import mask


def remember(call: Call) -> None:
    if call.command.text:
        keep_note(call, call.command.text, call.command.paths)
    else:
        call.reply("incomplete_command", action="remember")


def keep_note(call: Call, text: str, paths: tuple[str, ...]) -> None:
    if _has_no_home(call):
        return
    note, repository_id = Note(text=mask(text), paths=paths), call.place.repository_id
    existing = notes.of_repository(call.connection, repository_id)
    kept = next((it for it in existing if it.note == note), None)
    if kept is None and (len(existing) >= notes.MOST_NOTES or len(text) > notes.MOST_CHARACTERS):
        call.reply("no_room", notes=notes.MOST_NOTES, characters=notes.MOST_CHARACTERS)
    else:
        kept = kept or notes.add(call.connection, repository_id, note, call.login)
        call.reply("remembered", kept=kept)


def list_notes(call: Call) -> None:
    if not _has_no_home(call):
        call.reply("notes", all=notes.of_repository(call.connection, call.place.repository_id))


def forget(call: Call) -> None:
    if _has_no_home(call):
        return
    target = (call.command.target or "").removeprefix("#")
    if target.isdecimal() and len(target) < 18:
        found = notes.forget(call.connection, call.place.repository_id, int(target))
        call.reply("forgotten", target=target, found=found)
    else:
        call.reply("incomplete_command", action="forget")


def _has_no_home(call: Call) -> bool:
    """Says so, too."""
    if homeless := bool(facts.recall(call.connection, notes.NO_HOME)):
        call.reply("no_notes_here")
    return homeless
