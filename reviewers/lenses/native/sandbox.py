"""A bubblewrap sandbox with a read-only snapshot of the head, and no network or other processes."""

import asyncio
import os
import shutil
import socket
import sys
from collections.abc import (
    AsyncIterator,
    Callable,
    Collection,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from reviewers.git.content import ASSET_SUFFIXES, suffix
from reviewers.git.objects import parent
from reviewers.git.repository import Repository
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

PORT = 8080
HOME = "/agent"
_WORKDIR = "/repository"
_ENTRYPOINT = "/entrypoint.py"
_SCRATCH_BYTES = str(256 * 1024 * 1024)
_MAX_LINE = 16 * 1024 * 1024
_PYTHON_LIBRARIES = Path(sys.base_prefix, "lib")
_SEARCH_PATH = ("/usr/local/bin", "/usr/bin", "/bin")
# Not all of /usr: applications and their data often live in /usr/src or /usr/local/var.
_SYSTEM = (
    *_SEARCH_PATH,
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/libexec", "/usr/local/lib"),
    *("/usr/share/nodejs", "/etc/alternatives", "/etc/ld.so.cache"),
)
_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000", "--cap-drop", "ALL"),
    *("--die-with-parent", "--new-session", "--proc", "/proc", "--dev", "/dev"),
    *("--size", _SCRATCH_BYTES, "--tmpfs", "/tmp", "--size", _SCRATCH_BYTES, "--tmpfs", HOME),
)


@dataclass(frozen=True, slots=True)
class SandboxProcess:
    process: asyncio.subprocess.Process
    listener: socket.socket | None
    """Listens at PORT inside. None if the sandbox did not start."""


@dataclass(frozen=True, slots=True)
class Sandbox:
    bwrap: str
    program: Path
    environment: Mapping[str, str]
    workdir: Path
    files: Mapping[str, Path]
    """More read-only files: the path on this machine for each path inside."""
    private: Sequence[Path]
    """Folders to hide even if they are inside a mounted folder."""

    @asynccontextmanager
    async def run(self, arguments: Sequence[str]) -> AsyncIterator[SandboxProcess]:
        """Leaving the block ends every process inside."""
        python, search, shown = await asyncio.to_thread(self._programs)
        given = {
            _WORKDIR: self.workdir,
            _ENTRYPOINT: Path(__file__).with_name("entrypoint.py"),
            **self.files,
        }
        env = {"HOME": HOME, "PATH": search, "LANG": "C.UTF-8", **self.environment}
        if "LD_LIBRARY_PATH" in os.environ:
            # A Python that was moved needs it. Our own value could name the working directory.
            env["LD_LIBRARY_PATH"] = str(_PYTHON_LIBRARIES)
        ours, theirs = socket.socketpair()
        with ours, theirs:
            process = await asyncio.create_subprocess_exec(
                *(self.bwrap, *_ISOLATION, *self._mounts(shown, given), "--chdir", _WORKDIR),
                *(str(python), "-I", "-S", _ENTRYPOINT, str(theirs.fileno()), str(PORT)),
                *(str(self.program), *arguments),
                env=env,
                pass_fds=[theirs.fileno()],
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.PIPE,
                limit=_MAX_LINE,
            )
            listener = None
            try:
                theirs.close()
                listener = await _receive(ours)
                yield SandboxProcess(process, listener)
            finally:
                with suppress(ProcessLookupError):
                    process.kill()
                if listener:
                    listener.close()
                await process.communicate()

    def _programs(self) -> tuple[Path, str, list[Path]]:
        """Python, the search path, and every path of this machine that is mounted."""
        node = [Path(found).resolve()] if (found := shutil.which("node")) else []
        search = ":".join([*(str(each.parent) for each in node), *_SEARCH_PATH])
        python = Path(sys.executable).resolve()
        own = [python, _PYTHON_LIBRARIES, _installation(self.program), *node]
        return python, search, [*map(Path, _SYSTEM), *own]

    def _mounts(self, shown: Sequence[Path], given: Mapping[str, Path]) -> Iterator[str]:
        for path in shown:
            yield from ("--ro-bind-try", str(path), str(path))
        for path in shown:
            for folder in (each.resolve() for each in self.private if each.is_dir()):
                if folder.is_relative_to(path.resolve()):
                    yield from ("--tmpfs", str(path / folder.relative_to(path.resolve())))
        for inside, outside in given.items():
            yield from ("--ro-bind", str(outside), inside)
        yield from ("--remount-ro", "/")


def private_folders(git_dir: Path) -> list[Path]:
    data = os.path.expanduser(os.environ.get("ALLY_DATA_DIR") or "~")
    return [git_dir, Path(data), Path.home(), Path.cwd()]


def _installation(program: Path) -> Path:
    """What the program needs beside itself: its npm packages, or the rest of its release."""
    for folder in reversed(program.parents):
        if folder.name == "node_modules" or (folder / "codex-package.json").is_file():
            return folder
    return program


async def _receive(channel: socket.socket) -> socket.socket | None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(channel, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(channel)
    _, descriptors, _, _ = socket.recv_fds(channel, 1, 1)
    return socket.socket(fileno=descriptors[0]) if descriptors else None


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
    folders = {path[:at] for path in changed for at, letter in enumerate(path) if letter == "/"}

    def distance(path: str) -> tuple[bool, int, int]:
        shared = parent(path)
        while shared and shared not in folders:
            shared = parent(shared)
        return path not in changed, -len(shared), path.count("/")

    wanted = (path for path in paths if suffix(path) not in ASSET_SUFFIXES)
    return sorted((p for p in wanted if not matches(_AGENT_FILES, p.lower())), key=distance)
