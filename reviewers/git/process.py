"""Running git: isolated from configuration, stopped when it stalls, killed when cancelled."""

import asyncio
import os
import shutil
import signal
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from reviewers.git.text import decode
from reviewers.priority import GIT, lower_priority
from reviewers.types.problems import ReviewError

Argument = str | bytes

CHUNK_BYTES = 256 * 1024
_KEPT_ERROR_BYTES = 4096
_INHERITED = frozenset(
    {"PATH", "TMPDIR", "LD_LIBRARY_PATH", "GIT_EXEC_PATH"}
    | {"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"}
    | {"GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "SSL_CERT_FILE", "SSL_CERT_DIR"}
)
# A repository's own configuration is always read. These override what could run a program.
INERT_CONFIG = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
}
# For reading many files. By default, git keeps every pack mapped, and 96 MiB of unpacked objects.
SMALL_CACHES = {
    "core.packedGitWindowSize": "1m",
    "core.packedGitLimit": "4m",
    "core.deltaBaseCacheLimit": "4m",
}
INERT_ENV = {"LC_ALL": "C", "GIT_NO_REPLACE_OBJECTS": "1", "GIT_NO_LAZY_FETCH": "1"}


class GitError(ReviewError):
    def __init__(self, detail: str) -> None:
        super().__init__("GIT_FAILED", detail)


def _nothing() -> None:
    return None


class Child:
    """One running git. Any output, on either stream, counts as progress."""

    def __init__(self, process: Process, name: str, git: "Git") -> None:
        assert process.stdout and process.stderr
        self._process = process
        self._stdout = process.stdout
        self._name = name
        self._git = git
        self._errors = b""
        self._wrote_stderr = False
        self._stderr_reader = asyncio.create_task(self._read_stderr(process.stderr))

    def send(self, data: bytes, *, last: bool = False) -> None:
        assert self._process.stdin
        self._process.stdin.write(data)
        if last:
            self._process.stdin.close()

    async def read(self) -> bytes:
        """The next piece of output; empty at its end."""
        while True:
            self._wrote_stderr = False
            with suppress(TimeoutError):
                async with asyncio.timeout(self._git.stall_seconds):
                    return await self._stdout.read(CHUNK_BYTES)
            if not self._wrote_stderr:
                seconds = self._git.stall_seconds
                raise GitError(f"git {self._name} made no progress for {seconds:g} seconds")

    async def finish(self, ok: Collection[int] = (0,)) -> int:
        code = await self._process.wait()
        await self._stderr_reader
        # A walk of history that meets a lost commit says only this, and gives a wrong answer.
        lost_commit = self._name != "fetch" and b"error: Could not read " in self._errors
        if code not in ok or lost_commit:
            message = self._error_message() or f"exit status {code}"
            raise self._git.failure(f"git {self._name}: {message}")
        return code

    async def stop(self) -> None:
        if self._process.returncode is None:
            # The whole group, since a fetch is several processes.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        if self._process.stdin:
            self._process.stdin.close()
        while await self._stdout.read(CHUNK_BYTES):
            pass
        await self._process.wait()
        await asyncio.wait([self._stderr_reader])

    async def _read_stderr(self, stderr: asyncio.StreamReader) -> None:
        while chunk := await stderr.read(CHUNK_BYTES):
            self._errors = (self._errors + chunk)[-_KEPT_ERROR_BYTES:]
            self._wrote_stderr = True
            self._git.progress()

    def _error_message(self) -> str:
        lines = [line.strip() for line in decode(self._errors).splitlines() if line.strip()]
        faults = [line for line in lines if line.startswith(("fatal:", "error:"))]
        return "; ".join(line.removeprefix("fatal: ") for line in (faults or lines)[-2:])


@dataclass(frozen=True, slots=True)
class Git:
    """How to run git in one place."""

    folder: Path
    env: Mapping[str, str] = field(repr=False)
    config: Mapping[str, str]
    stall_seconds: float = 120
    """Seconds of silence before git counts as stalled."""
    progress: Callable[[], None] = _nothing
    failures: list[str] = field(default_factory=list, compare=False)
    """Shared with every copy of this, so that its owner learns of errors that others handled."""

    @classmethod
    def isolated(cls, git_dir: Path, env: Mapping[str, str] | None = None) -> "Git":
        """Without access to user configuration, a work tree, an index, the network or a secret."""
        git_dir = git_dir.absolute()
        nowhere = str(git_dir / "nothing")
        inherited = {key: value for key, value in os.environ.items() if key.upper() in _INHERITED}
        fixed = {
            **INERT_ENV,
            "GIT_DIR": str(git_dir),
            "GIT_INDEX_FILE": nowhere,
            "GIT_GRAFT_FILE": nowhere,
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_ATTR_NOSYSTEM": "1",
            "GIT_ALLOW_PROTOCOL": "",
            "GIT_TERMINAL_PROMPT": "0",
        }
        config = {
            **INERT_CONFIG,
            "core.attributesFile": os.devnull,
            "core.useReplaceRefs": "false",
            "attr.tree": "",
            "user.name": "Ally",
            "user.email": "ally@localhost",
        }
        return cls(git_dir, {**inherited, **fixed, **(env or {})}, config)

    def using(
        self, config: Mapping[str, str] | None = None, env: Mapping[str, str] | None = None
    ) -> "Git":
        return replace(
            self, config={**self.config, **(config or {})}, env={**self.env, **(env or {})}
        )

    def failure(self, detail: str) -> GitError:
        self.failures.append(detail)
        return GitError(detail)

    async def start(self, arguments: Sequence[Argument], *, with_stdin: bool = False) -> Child:
        options = [part for pair in self.config.items() for part in ("-c", "=".join(pair))]
        try:
            process = await asyncio.create_subprocess_exec(
                _program(),
                *options,
                *arguments,
                stdin=PIPE if with_stdin else DEVNULL,
                stdout=PIPE,
                stderr=PIPE,
                cwd=self.folder,
                env=self.env,
                limit=CHUNK_BYTES,
                process_group=0,
            )
        except OSError as error:
            raise GitError(f"git could not start: {error.strerror}") from error
        lower_priority(process.pid, GIT)
        return Child(process, os.fsdecode(arguments[0]), self)

    @asynccontextmanager
    async def running(
        self, *arguments: Argument, stdin: bytes | None = None
    ) -> AsyncIterator[Child]:
        child = await self.start(arguments, with_stdin=stdin is not None)
        try:
            if stdin is not None:
                child.send(stdin, last=True)
            yield child
        finally:
            await child.stop()

    async def attempt(
        self, *arguments: Argument, stdin: bytes | None = None, ok: Collection[int] = (0, 1)
    ) -> tuple[int, bytes]:
        """The exit status and output of a command for which a non-zero status is no error."""
        async with self.running(*arguments, stdin=stdin) as child:
            chunks = []
            while chunk := await child.read():
                chunks.append(chunk)
            return await child.finish(ok), b"".join(chunks)

    async def run(self, *arguments: Argument, stdin: bytes | None = None) -> bytes:
        return (await self.attempt(*arguments, stdin=stdin, ok=(0,)))[1]

    async def run_capped(
        self, *arguments: Argument, limit: int, stdin: bytes | None = None
    ) -> tuple[bytes, bool]:
        """The output, and whether it is complete. Git is stopped once it exceeds `limit` bytes."""
        output = bytearray()
        async with self.running(*arguments, stdin=stdin) as child:
            while chunk := await child.read():
                output += chunk
                if len(output) > limit:
                    return bytes(output), False
            await child.finish()
        return bytes(output), True


@cache
def _program() -> str:
    found = shutil.which("git")
    if found is None:
        raise GitError("the git program is not installed")
    return os.path.abspath(found)
