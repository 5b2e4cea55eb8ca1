"""Times each interface at the usual size and at ten times it. See docs/performance.md."""

import argparse
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.interfaces import comments, large, many, monorepo, terminal
from bench.interfaces.sample import Sample
from bench.interfaces.stage import Stage
from bench.speed.scenes import LATENCY
from tests.support.github import FakeGitHub
from tests.support.model import StubModel

PARTS = {
    "help": terminal.show_help,
    "check": terminal.check,
    "review": terminal.review,
    "action": terminal.action,
    "comment": comments.commands,
    "status": comments.status,
    "backfill": many.backfill,
    "release": many.release,
    "monorepo": monorepo.reviews,
    "large": large.pull_requests,
}
_WITHOUT_CODE = {"help", "monorepo"}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.interfaces", description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (default: all)")
    add("--code", type=Path, action="append", default=[], help="a git checkout; may be repeated")
    add("--size", type=int, default=10, help="the usual number of files or findings (default: 10)")
    add("--repeats", type=int, default=3, help="timings behind each median (default: 3)")
    options = parser.parse_args()
    options.parts = options.parts or list(PARTS)
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    if not options.code and (needy := set(options.parts) - _WITHOUT_CODE):
        parser.error(f"{min(needy)} needs --code: a Python or TypeScript checkout with its history")
    if min(options.size, options.repeats) < 1:
        parser.error("--size and --repeats must be 1 or more")
    return options


def main() -> None:
    options = parse_arguments()
    samples = [Sample(checkout) for checkout in options.code]
    sizes = options.size, 10 * options.size
    for part in options.parts:
        began, load = time.monotonic(), os.getloadavg()[0]
        with (
            TemporaryDirectory(prefix="ally-interfaces-") as folder,
            FakeGitHub(Path(folder, "github"), latency=LATENCY) as github,
            StubModel() as model,
        ):
            github.limits.enabled = False
            stage = Stage(Path(folder), github, model, samples, sizes, options.repeats)
            print_table(list(PARTS[part](stage)))
        print(f"\n{part}: {time.monotonic() - began:.0f} s, from a load average of {load:.1f}\n")


def print_table(rows: list[dict[str, str]]) -> None:
    for cells in (rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)):
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
