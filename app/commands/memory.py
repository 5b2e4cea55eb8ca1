"""remember, notes and forget."""

from app.commands.call import Call
from app.store import facts, notes
from reviewers.request import Note
from reviewers.secrets import mask


def remember(call: Call) -> None:
    text, paths = call.command.text, call.command.paths
    if not text:
        call.show_command("incomplete_command", call.command)
        return
    if _refuse_without_storage(call):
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
    if not _refuse_without_storage(call):
        call.reply("notes", all=notes.of_repository(call.connection, call.place.repository_id))


def forget(call: Call) -> None:
    if _refuse_without_storage(call):
        return
    if target := call.command.target:
        found = notes.forget(call.connection, call.place.repository_id, int(target))
        call.reply("forgotten", target=target, found=found)
    else:
        call.show_command("incomplete_command", call.command)


def _refuse_without_storage(call: Call) -> bool:
    if refused := bool(facts.recall(call.connection, notes.NO_HOME)):
        call.reply("no_notes_here")
    return refused
