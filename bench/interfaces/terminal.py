"""The commands that start, do one thing and end."""

import json
from collections.abc import Iterator
from itertools import product

from bench.interfaces.cost import Cost, of_command
from bench.interfaces.sample import Files, Sample
from bench.interfaces.stage import Rows, Stage
from tests.support.action import Runner
from tests.support.github.repository import Repo
from tests.support.repos import LocalRepo
from tests.support.server import outside_environment
from tests.support.thread import BODY, standing, verdict

_DESCRIPTION_CHARACTERS_A_FILE = 300


def show_help(stage: Stage) -> Rows:
    cost = of_command(["--help"], _environments(stage), lambda output: "Commands:" in output)
    yield {"Command": "`ally --help`", **cost.cells()}


def check(stage: Stage) -> Rows:
    body = stage.folder / "description.md"
    arguments = ["check", "--body", body, "--title", "Change", "--base", "main", "--format", "json"]
    for sample, size, checkout in _checkouts(stage):
        body.write_text(sample.description(size * _DESCRIPTION_CHARACTERS_A_FILE))
        cost = of_command(arguments, _environments(stage), _is_checked, checkout.path)
        yield _row("check", sample, size) | cost.cells()


def review(stage: Stage) -> Rows:
    for sample, size, checkout in _checkouts(stage):
        arguments = ["review", "--format", "json"]
        cost = of_command(arguments, _environments(stage), _is_reviewed, checkout.path)
        yield _row("review", sample, size) | cost.cells()


def action(stage: Stage) -> Rows:
    for sample, size, repo in _repositories(stage):
        yield _row("action", sample, size) | _action(stage, repo, sample.change(size)).cells()


def _action(stage: Stage, repo: Repo, change: Files) -> Cost:
    (stage.folder / repo.name).mkdir()
    runner = Runner(repo, stage.model, stage.folder / repo.name)

    def new_pull_requests() -> Iterator[dict]:
        for _ in range(stage.repeats + 1):
            repo.open_pull(change, body=BODY)
            yield runner.environment()

    def has_reported(_: str) -> bool:
        (report,) = standing(repo.open_pulls[-1])
        return verdict(report)["verdict"] in ("clear", "blocked")

    return of_command(["action"], new_pull_requests(), has_reported)


def _checkouts(stage: Stage) -> Iterator[tuple[Sample, int, LocalRepo]]:
    """With the change in the working tree."""
    for sample, size, repo in _repositories(stage):
        checkout = LocalRepo(stage.folder / repo.name)
        checkout.git("pull", "--quiet", repo.git.folder, "main")
        checkout.write(sample.change(size))
        yield sample, size, checkout


def _repositories(stage: Stage) -> Iterator[tuple[Sample, int, Repo]]:
    for number, (sample, size) in enumerate(product(stage.samples, stage.sizes)):
        repo = stage.github.create_repo(f"org/code-{number}", sample.base(size), installed=False)
        yield sample, size, repo


def _environments(stage: Stage) -> list[dict]:
    return [outside_environment() | stage.model.env] * (stage.repeats + 1)


def _row(command: str, sample: Sample, size: int) -> dict[str, str]:
    return {"Command": f"`ally {command}`", "Code": sample.name, "Files": f"{size:,}"}


def _is_checked(output: str) -> bool:
    return "problems" in json.loads(output)


def _is_reviewed(output: str) -> bool:
    report = json.loads(output)
    return report["in_scope"] and not report["problems"] and not report["unread"]
