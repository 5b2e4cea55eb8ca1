"""The server's side of the worker processes. Everything here blocks, so it runs in threads."""

import atexit
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Generic, Literal, TypeVar

from reviewers.priority import lower_priority

T = TypeVar("T")

# A worker keeps the memory of its largest file, and a new one costs little.
_IDLE_SECONDS, _MAX_TURNS = 0.5, 32
_PROGRAM = (
    "import sys; sys.path += sys.argv[1:]; from reviewers.workers import child; child.serve()"
)


@dataclass
class StoppedError(Exception):
    """A worker ended during the task at `index`, and the whole call's results are lost."""

    cause: Literal["time", "memory", "crash"]
    index: int = 0
    seconds: float = 0


def _is_library(path: Path) -> bool:
    """`python -m` puts the current folder on the path, and that may be under review."""
    return path.exists() and not path.samefile(".")


class _ForkServer:
    """The process that `child.serve` runs in."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._connection, theirs = Pipe()
        paths = [Path(__file__).parents[2], *filter(_is_library, map(Path, sys.path))]
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _PROGRAM, *(it.absolute() for it in paths)],
                cwd="/",
                env={name: it for name, it in os.environ.items() if name == "LD_LIBRARY_PATH"},
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                process_group=0,
            )
        lower_priority(self.process.pid)

    @property
    def is_stopped(self) -> bool:
        return self._connection.closed

    def fork(self) -> "_Worker":
        ours, theirs = Pipe()
        with self._lock, theirs:
            self._connection.send(0)
            with socket.socket(fileno=os.dup(self._connection.fileno())) as channel:
                socket.send_fds(channel, [b"."], [theirs.fileno()])
            return _Worker(self, self._connection.recv(), ours)

    def end(self, pid: int) -> tuple[int, int]:
        """Kills a worker, unless it is dead. Gives its exit status and its last task's index."""
        with suppress(OSError, EOFError), self._lock:
            self._connection.send(pid)
            status, index = self._connection.recv()
            return status, index
        self.stop()
        return -signal.SIGKILL, 0

    def stop(self) -> None:
        if self.process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
        with self._lock:
            self.process.wait()
            self._connection.close()


@dataclass(slots=True)
class _Worker:
    parent: _ForkServer
    pid: int
    connection: Connection
    idle_since: float = 0
    turns: int = 0

    def end(self) -> tuple[int, int]:
        with self.connection:
            return self.parent.end(self.pid)


class _Pool:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._server: _ForkServer | None = None
        self._idle: list[_Worker] = []
        self._retiring = False

    def start(self) -> _ForkServer:
        with self._lock:
            if self._server is None or self._server.is_stopped:
                self._server = _ForkServer()
                atexit.register(self._server.stop)
            return self._server

    def take(self) -> _Worker:
        while worker := self._last_idle():
            if not worker.connection.poll():  # An idle worker sends nothing, unless it has died.
                return worker
            worker.end()
        server = self.start()
        try:
            return server.fork()
        except (OSError, EOFError):
            server.stop()
            raise StoppedError("crash") from None

    def _last_idle(self) -> _Worker | None:
        with self._lock:
            return self._idle.pop() if self._idle else None

    def give_back(self, worker: _Worker) -> None:
        worker.idle_since, worker.turns = time.monotonic(), worker.turns + 1
        if worker.turns == _MAX_TURNS:
            worker.end()
            return
        with self._lock:
            self._idle.append(worker)
            if not self._retiring:
                self._retiring = True
                threading.Thread(target=self._retire, name="idle-workers", daemon=True).start()

    def _retire(self) -> None:
        more = True
        while more:
            time.sleep(_IDLE_SECONDS)
            with self._lock:
                count = sum(it.idle_since < time.monotonic() - _IDLE_SECONDS for it in self._idle)
                old, self._idle = self._idle[:count], self._idle[count:]
                more = self._retiring = bool(self._idle)
            for worker in old:
                worker.end()


POOL = _Pool()


class Call(Generic[T]):
    """One turn of a worker. Each task may take `seconds` of processor time."""

    def __init__(self, tasks: Sequence[Callable[[], T]], seconds: float) -> None:
        self._tasks, self._seconds = tasks, seconds
        self._lock = threading.Lock()
        self._cancelled = False
        self._waiting_on: Connection | None = None

    def run(self) -> list[tuple[T, float]]:
        """The first tasks' results, each with the seconds that it took."""
        request, worker = pickle.dumps((self._tasks, self._seconds)), POOL.take()
        reply = self._exchange(worker.connection, request)
        if reply is None:
            status, index = worker.end()
            # If it died between two calls, it still names a task of the earlier one.
            index = min(index, len(self._tasks) - 1)
            if status == -signal.SIGPROF:
                raise StoppedError("time", index, self._seconds)
            if status == -signal.SIGABRT:
                raise StoppedError("memory", index, self._seconds)
            raise StoppedError("crash", index)
        POOL.give_back(worker)
        results: list[tuple[T, float]] | Exception = pickle.loads(reply)
        if isinstance(results, Exception):
            raise results
        return results

    def cancel(self) -> None:
        """Does not block. `run` wakes as if the worker had died, and kills it."""
        with self._lock, suppress(OSError):
            self._cancelled = True
            if self._waiting_on:
                with socket.socket(fileno=os.dup(self._waiting_on.fileno())) as channel:
                    channel.shutdown(socket.SHUT_RDWR)

    def _exchange(self, connection: Connection, request: bytes) -> bytes | None:
        reply = None
        with self._lock:
            if self._cancelled:
                return None
            self._waiting_on = connection
        with suppress(OSError, EOFError):
            connection.send_bytes(request)
            reply = connection.recv_bytes()
        with self._lock:
            self._waiting_on = None
            return None if self._cancelled else reply
