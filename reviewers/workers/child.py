"""The workers' side: one process loads the code, and forks a worker whenever it is asked to.

A worker therefore starts in milliseconds and shares most of its memory. `multiprocessing` has such
a server too, but it passes on the environment, with its secrets, and imports from the current
folder, which may be the checkout under review.
"""

import gc
import mmap
import os
import pickle
import resource
import signal
import socket
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection

MEMORY_MIB = 512
_TURN_SECONDS = 0.05
_PRELOADED = (
    "reviewers.analyzers",
    "reviewers.analyzers.removed_secrets",
    "reviewers.source.references",
)


def serve() -> None:
    """A request is 0, for a new worker, or the id of a worker to end."""
    try:
        # A signal to every process is for the server, which may want to finish its reviews.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        gc.disable()
        for name in _PRELOADED:
            import_module(name)
        gc.freeze()  # Or a worker's first collection would copy every shared page.
        with suppress(EOFError, ConnectionError):
            _answer(Connection(0))
    except Exception:
        traceback.print_exc()
    finally:
        # The server has gone, in whatever way. This process leads the group of its workers.
        os.killpg(os.getpid(), signal.SIGKILL)


def _answer(server: Connection) -> None:
    positions: dict[int, mmap.mmap] = {}
    while True:
        if pid := server.recv():
            os.kill(pid, signal.SIGKILL)
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            server.send((status, positions.pop(pid)[0]))
            continue
        with socket.socket(fileno=os.dup(server.fileno())) as channel:
            (descriptor,) = socket.recv_fds(channel, 1, 1)[1]
        # Shared, so that it still tells which task a dead worker was on.
        position = mmap.mmap(-1, 1)
        if not (pid := os.fork()):
            try:
                server.close()
                _work(Connection(descriptor), position)
            except MemoryError:
                os.abort()  # As the parsers do when they run out.
            finally:
                os._exit(1)
        os.close(descriptor)
        positions[pid] = position
        server.send(pid)


def _work(server: Connection, position: mmap.mmap) -> None:
    _limit(resource.RLIMIT_CORE, 0)
    _limit(resource.RLIMIT_DATA, MEMORY_MIB << 20)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    gc.set_threshold(20_000)
    gc.enable()
    while True:
        request, position[0] = server.recv_bytes(), 0
        try:
            tasks, seconds = pickle.loads(request)
            reply = pickle.dumps(list(_results(tasks, seconds, position)))
        except MemoryError:
            raise
        except Exception as error:
            error.add_note(traceback.format_exc())
            reply = pickle.dumps(error)
        signal.setitimer(signal.ITIMER_PROF, 0)
        server.send_bytes(reply)


def _results(
    tasks: Sequence[Callable[[], object]], seconds: float, position: mmap.mmap
) -> Iterator[tuple[object, float]]:
    turn_ends = time.process_time() + _TURN_SECONDS
    for index, task in enumerate(tasks):
        position[0], started = index, time.process_time()
        # The timer's signal has no handler, so it ends this process, even inside a parser.
        signal.setitimer(signal.ITIMER_PROF, seconds)
        yield task(), time.process_time() - started
        if time.process_time() > turn_ends:
            return


def _limit(kind: int, most: int) -> None:
    soft, hard = resource.getrlimit(kind)
    if soft == resource.RLIM_INFINITY or soft > most:
        # macOS may refuse a limit on memory.
        with suppress(ValueError, OSError):
            resource.setrlimit(kind, (most, hard))
