"""Child processes do the heavy work, and must leave the server its turn to answer webhooks."""

import os
from contextlib import suppress

CHECKS = 10
GIT = 5
"""The model waits for git's searches, while the checks can run as it answers."""


def lower_priority(pid: int, by: int = CHECKS) -> None:
    """Its own children inherit that.

    It must be in this process's session: Linux may share the cores equally between sessions.
    """
    with suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, pid, os.getpriority(os.PRIO_PROCESS, 0) + by)
