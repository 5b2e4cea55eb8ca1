"""One run: a bot starts, meets every scene in turn, and leaves its figures."""

import math
import time
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from bench.speed.bots import FINDING, Bot
from bench.speed.changes import Code, Edit, one_line_more
from bench.speed.probe import probing
from bench.speed.server import Server
from tests.support.github import FakeGitHub
from tests.support.model import StubModel

LATENCY = 0.05
SIZES = (3, 30, 300)
BURST = 50
MODEL_SECONDS = 5
_IDLE_SECONDS = 3
_QUIET_SECONDS = 1.2
_PATIENCE_SECONDS = 300
_DESCRIPTION = "Handle the cases that these modules left out, and give some locals shorter names."

Figures = dict[str, list[float]]


def run(bot: Bot, code: Code, folder: Path, seed: str, repeats: int) -> Figures:
    """The same `seed` gives each bot the same pull requests."""
    with FakeGitHub(folder / "github", latency=LATENCY) as github, StubModel() as model:
        github.limits.enabled = False
        github.webhooks.parallel = BURST
        bot.script(model)
        with Server(bot, github, model, folder / "home") as server:
            stage = Stage(bot, code, github, model, server, seed)
            stage.warm_up()
            for _ in range(repeats):
                for size in SIZES:
                    stage.first_review(size)
            stage.slow_model()
            stage.acknowledgements()
            stage.burst()
        return stage.figures


@dataclass
class Stage:
    bot: Bot
    code: Code
    github: FakeGitHub
    model: StubModel
    server: Server
    seed: str
    figures: Figures = field(default_factory=lambda: defaultdict(list))
    _edits: dict[object, list[Edit]] = field(default_factory=dict)

    def warm_up(self) -> None:
        """Several at once, so that every worker process has loaded what it loads late."""
        self.figures["healthy"].append(self.server.seconds_to_healthy)
        self.github.webhook_url = self.server.webhook_url
        self._review(self._open("org", 3, count=6))

    def first_review(self, size: int) -> None:
        (pull,) = self._open("org", size)
        self._note(str(size), self._review([pull]))
        if size == 30:
            edit = one_line_more(self._edits[pull][0])
            self._edits[pull] = [edit]
            pull.push({edit.path: edit.after})
            self._note("push", self._review([pull]))

    def slow_model(self) -> None:
        """The model's own time is that in which it has at least one request to answer."""
        (pull,) = self._open("org", 30)
        self.bot.script(self.model, wrong=self._edits[pull][0])
        self.model.latency = MODEL_SECONDS
        seconds = self._review([pull])["seconds"]
        if not any(FINDING in str(request.body) for request in self.github.requests):
            self._give_up("did not report what the model found")
        starts = sorted(asked.arrived_at for asked in self.model.requests)
        own = MODEL_SECONDS + sum(min(b - a, MODEL_SECONDS) for a, b in pairwise(starts))
        self._note(
            "slow", {"seconds": seconds, "beyond": seconds - own, "share": seconds / own - 1}
        )
        self.bot.script(self.model)

    def acknowledgements(self) -> None:
        """The delivery is a comment, which Ally stores and which asks nothing of either bot."""
        pulls = self._open("busy", 30, count=5)
        pulls[0].comment("Thanks, I will look at this tomorrow.", by="maintainer")
        comment = self.github.webhooks.held.pop()
        with probing(self.server.webhook_url, comment) as idle:
            time.sleep(_IDLE_SECONDS)
        with probing(self.server.webhook_url, comment) as busy:
            self._await_reviews(pulls)
        self._await_quiet()
        self._note("ack", {"idle": _p99_ms(idle), "p99": _p99_ms(busy)})

    def burst(self) -> None:
        pulls = self._open("crowd", 3, count=BURST)
        deliveries = list(self.github.webhooks.held)
        self._note("burst", self._review(pulls))
        self.figures["missed"].append(sum(not 200 <= it.status < 300 for it in deliveries))
        self.figures["memory"].append(self.server.memory_mib())

    def _open(self, owner: str, size: int, count: int = 1) -> list:
        """In a new repository, with the deliveries held back until the clock starts."""
        self.github.webhooks.hold()
        name = f"{owner}/code-{len(self.github.repos)}"
        repo = self.github.create_repo(name, source=self.code.folder)
        pulls = []
        for number in range(count):
            edits = self.code.choose(size, f"{self.seed} {name} {number}")
            files = {edit.path: edit.after for edit in edits}
            pulls.append(repo.open_pull(files, title="Handle more cases", body=_DESCRIPTION))
            self._edits[pulls[-1]] = edits
        return pulls

    def _review(self, pulls: list) -> dict[str, float]:
        for record in (self.github.requests, self.github.git_requests, self.model.requests):
            record.clear()
        cpu = self.server.cpu_seconds()
        seconds = self._await_reviews(pulls)
        self._await_quiet()
        self._require_whole(pulls)
        return {
            "seconds": seconds,
            "cpu": self.server.cpu_seconds() - cpu,
            "calls": len(self.github.requests),
            "git": len(self.github.git_requests),
            "prompt": self.model.prompt_size,
        }

    def _await_reviews(self, pulls: list) -> float:
        """Seconds from the first delivery until GitHub has the last review."""
        requests, waiting = self.github.requests, set(pulls)
        seen, deliveries = len(requests), list(self.github.webhooks.held)
        self.github.webhooks.release()
        deadline = time.time() + _PATIENCE_SECONDS
        while waiting:
            if time.time() > deadline:
                self._give_up(f"posted no review of {len(waiting)} pull requests")
            time.sleep(0.05)
            while waiting and seen < len(requests) and (request := requests[seen]).status:
                seen += 1
                waiting -= {pull for pull in waiting if self._posts_review(request, pull)}
        self.github.webhooks.hold()
        return request.time + LATENCY - min(it.sent_at for it in deliveries)

    def _posts_review(self, request, pull) -> bool:
        body = request.body.get("body") if isinstance(request.body, dict) else None
        return (
            bool(body)
            and request.status < 300
            and f"/{pull.number}/" in request.path
            and self.bot.is_review(body, pull)
        )

    def _await_quiet(self) -> None:
        self.github.webhooks.release()
        count = None
        while count != (count := len(self.github.requests)):
            time.sleep(_QUIET_SECONDS)
        self.github.webhooks.settle()
        self.github.webhooks.hold()

    def _require_whole(self, pulls: list) -> None:
        prompts = [asked.prompt for asked in self.model.requests]
        for pull in pulls:
            if not self.bot.is_complete(pull):
                self._give_up(f"left its review of {pull.url} incomplete")
            for edit in self._edits[pull]:
                if not any(edit.path in prompt and edit.sign in prompt for prompt in prompts):
                    self._give_up(f"never showed the model the change to {edit.path}")

    def _note(self, scene: str, figures: dict[str, float]) -> None:
        for name, figure in figures.items():
            self.figures[f"{scene} {name}"].append(figure)

    def _give_up(self, reason: str) -> None:
        raise SystemExit(f"{self.server.log.read_text()[-3000:]}\n{self.bot.name} {reason}.")


def _p99_ms(seconds: list[float]) -> float:
    return 1000 * sorted(seconds)[math.ceil(0.99 * len(seconds)) - 1]
