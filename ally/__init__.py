"""The `ally` command's entry point."""

import gc
import sys
from pathlib import Path


def main() -> None:
    # `app` and `templates` are common names. Ally's own must come first on the path, or running
    # it with PYTHONPATH=. would import the code that it was asked to review.
    here = Path(__file__).resolve().parent
    installed = (here / "app").is_dir()
    sys.path.insert(0, str(here if installed else here.parent))

    # Most of what Ally allocates lasts, or is freed by count. The default, 700, suits neither.
    gc.set_threshold(20_000)

    from app.cli import cli

    cli(prog_name="ally")
