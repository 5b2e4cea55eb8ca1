"""`python -m bench.chaos [SCENE ...]`. Exits 1 if anything was left wrong."""

import argparse
import json
from pathlib import Path

from bench.chaos.rig import Rig
from bench.chaos.scenes import SCENES, Scene
from bench.chaos.storm import Size, Storm

ENGINES = ("sqlite", "postgresql")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    names = ", ".join([*SCENES, "storm"])
    parser.add_argument("scenes", nargs="*", metavar="SCENE", help=f"{names}. By default, all.")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--database", choices=ENGINES, help="By default, both.")
    parser.add_argument("--pulls", type=int, default=Size.pulls)
    parser.add_argument("--installations", type=int, default=Size.installations)
    parser.add_argument("--logs", type=Path, help="A folder for each process's log.")
    given = parser.parse_args()
    if unknown := set(given.scenes) - {"storm", *SCENES}:
        parser.error(f"no such scene: {min(unknown)}")
    failed = False
    for name in given.scenes or [*SCENES, "storm"]:
        for engine in [given.database] if given.database else ENGINES:
            result = {"scene": name, "database": engine} | _play(name, engine, given)
            print(json.dumps(result, indent=2), flush=True)
            failed = failed or bool(result["faults"])
    raise SystemExit(failed)


def _play(name, engine, given):
    with Rig(engine) as rig:
        try:
            if name == "storm":
                return Storm(rig, Size(given.pulls, given.installations), given.seed).run()
            return Scene(rig).play(SCENES[name])
        finally:
            if given.logs:
                _keep_logs(rig, given.logs / name)


def _keep_logs(rig, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for process in rig.processes:
        (folder / f"{rig.engine}-{process.name}.log").write_text("".join(process.output))
    requests = (f"{it.time:.3f} {it}\n" for it in rig.github.requests)
    (folder / f"{rig.engine}-github.log").write_text("".join(requests))


main()
