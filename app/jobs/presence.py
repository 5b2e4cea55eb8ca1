"""Proof that a worker on this machine is dead, with no lease to wait out.

Each worker holds a lock on a file of its own, which the system frees when the process ends.
"""

import os
from contextlib import suppress
from pathlib import Path

from reviewers.git.disk import try_lock


class Presence:
    def __init__(self, folder: Path, worker_id: str) -> None:
        folder.mkdir(exist_ok=True)
        self._file = folder / worker_id
        # Locked before it gets its name, so that nobody finds it unlocked.
        draft = folder / f".{worker_id}"
        draft.touch()
        self._lock = try_lock(draft)
        draft.rename(self._file)

    def departed(self) -> list[str]:
        gone = []
        for file in self._file.parent.glob("[!.]*"):
            with suppress(OSError):
                if file != self._file and (lock := try_lock(file)) is not None:
                    os.close(lock)
                    gone.append(file.name)
        return gone

    def forget(self, worker_ids: list[str]) -> None:
        for worker_id in worker_ids:
            self._file.with_name(worker_id).unlink(missing_ok=True)

    def close(self) -> None:
        """The file stays, so that a worker that could not say goodbye is still known to be gone."""
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None
