"""Pull requests up to the limit on files and past it, under a cap on the server's memory."""

import itertools
import resource

from bench.interfaces.sample import Files, Sample
from bench.interfaces.stage import Rows, Stage
from reviewers.git.diff import MAX_FILES
from tests.support.thread import BODY, conclusion

CAP_MIB = 1024
# A cap on spending would end the review early, and so hide its cost.
_SPENDING = {f"ALLY_CAP_{it}_TOKENS": 10**9 for it in ("REVIEW", "PULL_REQUEST", "INSTALLATION")}


def pull_requests(stage: Stage) -> Rows:
    cap = CAP_MIB * 1024**2
    with stage.serving("prlimit", f"--data={cap}", **_SPENDING) as server:
        assert resource.prlimit(server.process.pid, resource.RLIMIT_DATA) == (cap, cap)
        for size in (MAX_FILES // 10, MAX_FILES, MAX_FILES + 1):
            base, change = _side_by_side(stage.samples, size)
            pull = stage.github.create_repo(f"org/code-{size}", base).open_pull(change, body=BODY)
            cost = stage.timed_review(
                server, pull, "CHANGE_TOO_LARGE" if size > MAX_FILES else None
            )
            lines = sum(file.additions + file.deletions for file in pull.files)
            row = {"Files": f"{len(pull.files):,}", "Changed lines": f"{lines:,}"}
            row |= {"Check": conclusion(pull), "Model calls": str(len(stage.model.requests))}
            yield row | cost.cells()


def _side_by_side(samples: list[Sample], size: int) -> tuple[Files, Files]:
    """Each checkout in a folder of its own, with a share in proportion; copies, if too few."""
    available = sum(len(sample.earlier) for sample in samples)
    copies = samples * -(-size // available)
    totals = [0, *itertools.accumulate(len(sample.earlier) for sample in copies)]
    base, change = {}, {}
    for number, sample in enumerate(copies):
        count = size * totals[number + 1] // totals[-1] - len(change)
        base |= {f"part{number}/{path}": data for path, data in sample.base(count).items()}
        change |= {f"part{number}/{path}": data for path, data in sample.change(count).items()}
    return base, change
