"""`python -m bench.scale [PART ...] [--database NAME]`. Prints one JSON line for each figure."""

import argparse
import json

from bench.chaos.rig import load
from bench.scale import cost, depth, gate, growth, isolation, locks

ENGINES = ("sqlite", "postgresql")
PARTS = {
    "fairness": gate.fairness,
    "isolation": isolation.beside_slow_changes,
    "takeover": gate.takeover,
    "depth": depth.compare,
    "cost": cost.of_a_review,
    "locks": locks.of_a_review,
    "memory": cost.memory,
    "growth": growth.of_each_dimension,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"Any of: {', '.join(PARTS)}.")
    parser.add_argument("--database", choices=ENGINES, help="By default, both.")
    given = parser.parse_args()
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    for part in given.parts or PARTS:
        for engine in [given.database] if given.database else ENGINES:
            for figures in PARTS[part](engine):
                line = {"part": part, "database": engine, "load": load(), **figures}
                print(json.dumps(line), flush=True)


if __name__ == "__main__":
    main()
