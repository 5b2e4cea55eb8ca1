"""Proof that a worker on this machine is dead, with no lease to wait out.

Each worker holds a lock on a file of its own, which the system frees when the process ends.
"""

from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout


class Presence:
    def __init__(self, folder: Path, worker_id: str) -> None:
        folder.mkdir(exist_ok=True)
        self._file = folder / worker_id
        self._lock = FileLock(self._file, thread_local=False)
        self._lock.acquire()

    def departed(self) -> list[str]:
        gone = []
        for file in self._file.parent.iterdir():
            if file != self._file:
                with suppress(Timeout, OSError), FileLock(file, blocking=False):
                    gone.append(file.name)
        return gone

    def forget(self, worker_ids: list[str]) -> None:
        for worker_id in worker_ids:
            self._file.with_name(worker_id).unlink(missing_ok=True)

    def close(self) -> None:
        self._lock.release()
        self._file.unlink(missing_ok=True)
