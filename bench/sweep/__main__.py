"""What a sweep of reviewed pull requests costs: `python -m bench.sweep [COUNT ...]`.

`ally serve` runs in a process of its own against the fake GitHub. Ten repositories, each with
its own settings file, share the pull requests. Their reviews are written straight to the database.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.processes import cpu_seconds
from bench.sweep.seed import REPOSITORIES, seed
from tests.support.github import FakeGitHub
from tests.support.server import ProcessServer
from tests.support.sweep import post_sweep

MAX_CALLS = 30


def measure(name, count, github, server):
    calls, cpu = len(github.requests), cpu_seconds(server.process.pid)
    counts = post_sweep(server)
    made = github.requests[calls:]
    done = {key: value for key, value in counts.items() if value and key != "seconds"}
    assert done == {"repositories": REPOSITORIES, "pulls": count}, done
    charged = sum(request.charged for request in made)
    print(
        f"| {count:,} | {name} | {len(made)} | {charged} | {counts['seconds']:.1f} "
        f"| {cpu_seconds(server.process.pid) - cpu:.1f} |",
        flush=True,
    )
    return len(made), charged


def run(count):
    with TemporaryDirectory() as folder, FakeGitHub(Path(folder)) as github:
        data = Path(folder) / "data"
        repos = seed(github, data, count)
        time.sleep(4)  # Ally does not rely on a push time that recent.
        with ProcessServer(github, data, {"ALLY_SWEEP_INTERVAL": 0}) as server:
            first, _ = measure("first after a start", count, github, server)
            _, charged = measure("unchanged", count, github, server)
            for repo in repos:
                repo.commit("main", {"notes.txt": "The base has moved.\n"})
            moved, _ = measure("every base moved", count, github, server)
    return charged == 0 and (count > 1000 or max(first, moved) <= MAX_CALLS)


if __name__ == "__main__":
    print("| Pull requests | Sweep | API calls | Charged | Seconds | CPU seconds |")
    print("| --- " * 6 + "|")
    met = [run(int(count)) for count in sys.argv[1:] or (1000, 10_000)]
    sys.exit(0 if all(met) else "A sweep went over its budget of calls.")
