"""remember, notes and forget."""

from app.commands.call import Call
from app.store import kv, notes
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
