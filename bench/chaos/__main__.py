"""`python -m bench.chaos [--seed N] [--database NAME]`. Exits 1 if anything was left wrong."""

import argparse
import json
from pathlib import Path

from bench.chaos.rig import Rig
from bench.chaos.storm import Size, Storm

ENGINES = ("sqlite", "postgresql")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--database", choices=ENGINES, help="By default, both.")
    parser.add_argument("--pulls", type=int, default=Size.pulls)
    parser.add_argument("--installations", type=int, default=Size.installations)
    parser.add_argument("--logs", type=Path, help="A folder for each process's log.")
    given = parser.parse_args()
    size, failed = Size(given.pulls, given.installations), False
    for engine in [given.database] if given.database else ENGINES:
        with Rig(engine) as rig:
            try:
                result = Storm(rig, size, given.seed).run()
            finally:
                if given.logs:
                    _keep_logs(rig, given.logs)
        print(json.dumps(result, indent=2), flush=True)
        failed = failed or bool(result["faults"])
    raise SystemExit(failed)


def _keep_logs(rig, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for process in rig.processes:
        (folder / f"{rig.engine}-{process.name}.log").write_text("".join(process.output))
    requests = (f"{it.time:.3f} {it}\n" for it in rig.github.requests)
    (folder / f"{rig.engine}-github.log").write_text("".join(requests))


main()
