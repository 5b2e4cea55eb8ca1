"""Settings for glibc's allocator, which reads them only when a program starts."""

import os
import sys

# By default each thread has a heap and a cache of freed blocks that no other thread can reuse.
# A server's fifty threads would take thousands of reviews to fill them.
_TUNABLES = "glibc.malloc.arena_max=1:glibc.malloc.tcache_count=0"
# The tunables cannot serve as this mark, since glibc removes them for a privileged program.
_RESTARTED = "_ALLY_RESTARTED"


def restart_tuned() -> None:
    """Replaces this program with itself, once. The process keeps its id and its open files."""
    if os.environ.pop(_RESTARTED, None) or sys.platform != "linux":
        return
    # The operator's come last, and so win.
    tunables = ":".join(filter(None, [_TUNABLES, os.environ.get("GLIBC_TUNABLES")]))
    env = os.environ | {"GLIBC_TUNABLES": tunables, _RESTARTED: "1"}
    os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], env)
