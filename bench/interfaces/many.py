"""Work that spans many pull requests, each of which changes one file."""

import time

from app.days import DAY
from bench.interfaces.cost import Cost, of_command
from bench.interfaces.stage import Rows, Stage
from tests.support.server import until
from tests.support.thread import BODY


def backfill(stage: Stage) -> Rows:
    """The estimate is all that the command waits for: the reviews are queued."""
    with stage.serving() as server:
        stage.github.webhooks.release()
        for count in stage.sizes:
            row = {"Command": "`ally backfill --dry-run`", "Pull requests": f"{count:,}"}
            yield row | _estimate(stage, server, count).cells()


def _estimate(stage: Stage, server, count: int) -> Cost:
    sample, name = stage.samples[0], f"org/code-{count}"
    repo = stage.github.create_repo(name, sample.base(count), installed=False)
    for path, content in sample.change(count).items():
        pull = repo.open_pull({path: content}, body=BODY)
        pull.created_at = pull.updated_at = time.time() - DAY
    repo.install()
    arguments, whole = ["backfill", name, "--dry-run"], f"{name}: {count} pull requests"
    until(lambda: whole in server.command(*arguments).stdout, 300)
    server.settle(300)
    return of_command(arguments, [server.env] * (stage.repeats + 1), lambda it: whole in it)


def release(stage: Stage) -> Rows:
    sample, github = stage.samples[0], stage.github
    with stage.serving() as server:
        for count in stage.sizes:
            repo = github.create_repo(f"org/code-{count}", sample.base(count))
            repo.set_branch("develop", repo.branches["main"])
            github.webhooks.release()
            for path, content in sample.change(count).items():
                pull = repo.open_pull({path: content}, base="develop", body=BODY)
                server.settle()
                pull.merge("squash")
                server.settle()
            github.webhooks.hold()
            pull = repo.open_pull(branch="develop", base="main", body=BODY)
            calls = len(github.requests)
            cost = stage.timed_review(server, pull)
            yield {
                "Merged pull requests": f"{count:,}",
                "Model calls": str(len(stage.model.requests)),
                "API calls": str(len(github.requests) - calls),
            } | cost.cells()
