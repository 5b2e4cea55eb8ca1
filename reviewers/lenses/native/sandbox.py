"""A bubblewrap sandbox with a read-only snapshot of the head, and no network or other processes."""

import asyncio
import os
import shutil
import socket
import sys
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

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
