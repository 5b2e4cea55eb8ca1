"""A real file system that can be filled: a tmpfs, mounted in a user namespace."""

import errno
import subprocess
from pathlib import Path

from tests.support.server import ALLY

_MOUNT = 'mount -t tmpfs -o size=32m,mode=700 tmpfs "$0" && exec "$@"'


def start_on_small_disk(rig, folder):
    """`ally serve`, with its data in `folder`. None where no file system can be mounted."""
    folder.mkdir()
    mounted = ("--user", "--map-root-user", "--mount", "sh", "-c", _MOUNT, str(folder))
    try:
        subprocess.run(["unshare", *mounted, "true"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return rig.start(*mounted, ALLY, "serve", program="unshare", ALLY_DATA_DIR=folder)


def fill(ally):
    """Gives the file that takes the space. The mount is visible only through its own process."""
    file = Path(f"/proc/{ally.process.pid}/root{ally.env['ALLY_DATA_DIR']}/filler")
    try:
        file.write_bytes(bytes(33 * 1024**2))
    except OSError as error:
        if error.errno == errno.ENOSPC:
            return file
        raise
    raise AssertionError("the disk did not fill")
