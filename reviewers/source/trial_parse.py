"""Trying a parse in a child process first. This file is also that child's program.

Some short texts keep tree-sitter busy for minutes. It holds the GIL all that time and cannot be
interrupted, so one such file would freeze the server.
"""

import atexit
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

MAX_UNTRIED_LENGTH = 600
# Processor time. Real code takes about a tenth of the allowance for each byte.
_SECONDS = 0.25
_SECONDS_A_BYTE = 1e-6


class TrialParser:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        atexit.register(self._stop)

    def finishes(self, language: str, text: str) -> bool:
        data = text.encode(errors="replace")
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._stop()
                self._process = _start()
            assert self._process.stdin and self._process.stdout
            with suppress(BrokenPipeError):
                self._process.stdin.write(f"{language} {len(data)}\n".encode() + data)
                self._process.stdin.flush()
            if not (answer := self._process.stdout.read(1)):
                self._stop()
            return bool(answer)

    def _stop(self) -> None:
        if self._process:
            with suppress(BrokenPipeError), self._process:
                self._process.kill()
        self._process = None


def _start() -> subprocess.Popen[bytes]:
    import ast_grep_py

    return subprocess.Popen(
        [sys.executable, "-I", "-S", __file__, os.path.dirname(ast_grep_py.__path__[0])],
        env={name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def _serve() -> None:
    sys.path.append(sys.argv[1])
    from ast_grep_py import SgRoot

    while header := sys.stdin.buffer.readline():
        language, size = header.decode().split()
        text = sys.stdin.buffer.read(int(size)).decode()
        # The timer's signal has no handler, so it ends this process.
        signal.setitimer(signal.ITIMER_PROF, _SECONDS + _SECONDS_A_BYTE * int(size))
        SgRoot(text, language)
        signal.setitimer(signal.ITIMER_PROF, 0)
        os.write(1, b".")


if __name__ == "__main__":
    _serve()
