import sys
from pathlib import Path

import pytest

OURS = "glibc.malloc.arena_max=1:glibc.malloc.tcache_count=0"


@pytest.mark.skipif(sys.platform != "linux", reason="only glibc is tuned")
@pytest.mark.parametrize(
    ("command", "given", "expected"),
    [
        ("serve", None, OURS),
        ("worker", "glibc.malloc.arena_max=2", f"{OURS}:glibc.malloc.arena_max=2"),
    ],
)
def test_the_started_process_runs_with_the_tunables(spawn_ally, command, given, expected):
    process = spawn_ally(command, GLIBC_TUNABLES=given).process

    # Some versions of glibc end each value in place as they parse it.
    started_with = Path(f"/proc/{process.pid}/environ").read_text().replace("\0glibc.", ":glibc.")
    assert f"GLIBC_TUNABLES={expected}" in started_with.split("\0")
