"""Runs Ally and PR-Agent side by side, and prints the table. See docs/performance.md."""

import argparse
import json
import os
import sys
import sysconfig
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.speed import installs, scenes, table
from bench.speed.bots import Ally, Peer
from bench.speed.changes import Code


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.speed", description=__doc__)
    add = parser.add_argument
    library = Path(sysconfig.get_path("stdlib"))
    add("--python", help="the Python for both bots, 3.12 or later")
    add("--code", type=Path, default=library, help="Python source (default: the standard library)")
    add("--runs", type=int, default=3, help="starts of each bot (default: 3)")
    add("--repeats", type=int, default=2, help="reviews of each size in a run (default: 2)")
    add("--alone", action="store_true", help="leave PR-Agent out")
    add("--save", type=Path, metavar="FILE", help="write every sample as JSON")
    options = parser.parse_args()
    if min(options.runs, options.repeats) < 1:
        parser.error("--runs and --repeats must be 1 or more")
    return options


def main() -> None:
    options = parse_arguments()
    python = installs.find_python(options.python)
    bots = [Ally(installs.install_ally(python))]
    bots += [] if options.alone else [Peer(installs.install_peer(python))]
    samples = {
        bot.name: defaultdict(list, installed=[installs.installed_mib(bot.home)]) for bot in bots
    }
    with TemporaryDirectory(prefix="ally-speed-") as scratch:
        code = Code(options.code, Path(scratch, "code"))
        if len(code.edits) < max(scenes.SIZES):
            sys.exit(f"{options.code} needs {max(scenes.SIZES)} Python files with functions.")
        for run in range(options.runs):
            for bot in bots:
                load = os.getloadavg()[0]
                print(f"Run {run + 1}: {bot.name}, load average {load:.2f}", file=sys.stderr)
                with TemporaryDirectory(dir=scratch) as folder:
                    figures = scenes.run(bot, code, Path(folder), str(run), options.repeats)
                for key, values in figures.items():
                    samples[bot.name][key] += values
    if options.save:
        options.save.write_text(json.dumps(samples, indent=1))
    print(*table.lines(samples[Ally.name], samples.get(Peer.name)), sep="\n")
    print(f"\nThe repository: {code.files:,} files, {code.characters / 1e6:.1f} MB of Python.")


if __name__ == "__main__":
    main()
