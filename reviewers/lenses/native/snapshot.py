"""The head's files as a folder for the agent, with secrets masked."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from reviewers.git.content import ASSET_SUFFIXES, suffix
from reviewers.git.objects import parent
from reviewers.git.repository import Repository
from reviewers.source.imports import folders_above
from reviewers.source.secrets import mask
from reviewers.tasks import batched
from reviewers.types.settings import matches

_MAX_FILES = 10_000
_MAX_FETCHED = 2_000
_MAX_CHARACTERS = 64_000_000
_FILES_PER_BATCH = 250
# What an agent would obey or run rather than read. Compared in lower case.
_AGENT_FILES = (
    *(".git", ".codex", ".claude", ".claude-plugin", ".codex-plugin", ".agents", ".cursor"),
    *(".gemini", ".mcp.json", ".claude.json", ".cursorrules", "copilot-instructions.md"),
    *("agents.md", "agents.*.md", "claude.md", "claude.*.md", "gemini.md", "skill.md"),
    # These would hide files from its searches.
    *(".gitignore", ".ignore", ".rgignore"),
)


class Snapshot:
    """The head as a folder that the agent may read, written from git's blobs."""

    def __init__(self, folder: Path, writer: ThreadPoolExecutor) -> None:
        self.folder = folder
        self.complete = True
        self._writer = writer

    async def fill(
        self,
        repo: Repository,
        head: str,
        changed: Collection[str],
        is_visible: Callable[[str], bool],
        on_progress: Callable[[], object],
    ) -> None:
        """Write the files nearest to the change first, since a large repository does not fit."""
        listed = await repo.files(head)
        paths = await asyncio.to_thread(_by_distance, filter(is_visible, listed), changed)
        kept = paths[: _MAX_FETCHED if repo.partial else _MAX_FILES]
        self.complete = len(kept) == len(paths)
        await repo.prefetch(listed[path] for path in kept)
        room, loop = _MAX_CHARACTERS, asyncio.get_running_loop()
        for batch in batched(kept, _FILES_PER_BATCH):
            if room < 0:
                self.complete = False
                break
            texts = await repo.texts(head, batch)
            room -= sum(map(len, texts.values()))
            await loop.run_in_executor(self._writer, self._write, texts)
            on_progress()

    def _write(self, texts: Mapping[str, str]) -> None:
        for name, text in texts.items():
            path = self.folder / name
            # Git allows names that a file system does not.
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(mask(text).encode())


@asynccontextmanager
async def empty_snapshot() -> AsyncIterator[Snapshot]:
    """A temporary snapshot. Other files may be put in its parent folder."""
    scratch = TemporaryDirectory(prefix="ally-")
    # One thread writes and removes, so that a cancelled write cannot land after the removal.
    writer = ThreadPoolExecutor(1, "snapshot")
    try:
        (folder := Path(scratch.name, "head")).mkdir()
        yield Snapshot(folder, writer)
    finally:
        removal = writer.submit(scratch.cleanup)
        writer.shutdown(wait=False)
        await asyncio.shield(asyncio.wrap_future(removal))


def _by_distance(paths: Iterable[str], changed: Collection[str]) -> list[str]:
    folders = {folder for path in changed for folder in folders_above(path)}

    def distance(path: str) -> tuple[bool, int, int]:
        shared = parent(path)
        while shared and shared not in folders:
            shared = parent(shared)
        return path not in changed, -len(shared), path.count("/")

    wanted = (path for path in paths if suffix(path) not in ASSET_SUFFIXES)
    return sorted((p for p in wanted if not matches(_AGENT_FILES, p.lower())), key=distance)
