"""The `ally` command's entry point."""

import atexit
import gc
import sys
from pathlib import Path

from ally import allocator


def main() -> None:
    if sys.argv[1:2] in (["serve"], ["worker"]):
        allocator.restart_tuned()

    # `app` and `templates` are common names. Ally's own must come first on the path, or running
    # it with PYTHONPATH=. would import the code that it was asked to review.
    here = Path(__file__).resolve().parent
    installed = (here / "app").is_dir()
    sys.path.insert(0, str(here if installed else here.parent))

    # Most of what Ally allocates lasts, or is freed by count. The default, 700, suits neither.
    gc.set_threshold(20_000)
    # Collecting the libraries' objects at exit would take a fifth of a short review's time.
    atexit.register(gc.freeze)

    from app.cli import cli

    cli(prog_name="ally")
