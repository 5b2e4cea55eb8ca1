"""What every part is given, and how it times a server."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from app.store import reviews
from app.store.records import PullRef
from bench.interfaces.cost import Cost, Peak
from bench.interfaces.sample import Sample
from bench.processes import cpu_seconds
from tests.support.github import FakeGitHub
from tests.support.model import StubModel
from tests.support.server import ALLY, ProcessServer
from tests.support.thread import BODY, CHECK

Rows = Iterator[dict[str, str]]
_PATIENCE_SECONDS = 600


@dataclass(frozen=True)
class Stage:
    folder: Path
    github: FakeGitHub
    model: StubModel
    samples: list[Sample]
    sizes: tuple[int, int]
    repeats: int

    @property
    def data(self) -> Path:
        return self.folder / "data"

    @contextmanager
    def serving(self, *wrapper: str, **variables: object) -> Iterator[ProcessServer]:
        """A server that has loaded all that a review needs. Deliveries wait for `timed`."""
        program, *arguments = *wrapper, ALLY, "serve"
        variables |= self.model.env | {"ALLY_SWEEP_INTERVAL": 0}
        with ProcessServer(self.github, self.data, variables, arguments, program) as server:
            self.github.create_repo("org/first").open_pull({"first.py": "x = 1\n"}, body=BODY)
            server.settle()
            self.github.webhooks.hold()
            yield server

    def timed(self, server: ProcessServer, ended_at: Callable[[], float]) -> Cost:
        """Wall time runs from the held delivery to `ended_at()`; the rest, until all is quiet."""
        webhooks, pid = self.github.webhooks, server.process.pid
        delivery, cpu = webhooks.held[0], cpu_seconds(pid)
        self.model.requests.clear()
        with Peak(pid, every=0.1) as peak:
            webhooks.release()
            server.settle(_PATIENCE_SECONDS)
        webhooks.hold()
        return Cost(ended_at() - delivery.sent_at, cpu_seconds(pid) - cpu, peak.mib)

    def timed_review(self, server: ProcessServer, pull, problem: str | None = None) -> Cost:
        """Until the check concludes. The review must have read everything, or met `problem`."""
        cost = self.timed(server, lambda: pull.check(CHECK).completed_at)
        ref = PullRef(pull.repo.installation.id, pull.repo.id, pull.number)
        review = server.database.read_now(reviews.latest, ref)
        assert (review.problem and review.problem.code) == problem, review.problem
        return cost
