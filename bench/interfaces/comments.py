"""Comment commands and `ally status`, on a pull request with an open finding in each file."""

import json
from statistics import median

from bench.interfaces.cost import Cost, of_command
from bench.interfaces.sample import Sample
from bench.interfaces.stage import Rows, Stage
from tests.support.status import environment
from tests.support.thread import BODY, finding_id, replies, standing, verdict

_COMMANDS = {
    "`/ally help`": "/ally help",
    "A question": "/ally why does {finding} matter?",
    "`/ally dismiss`": "/ally dismiss {finding} the caller checks it",
}


def commands(stage: Stage) -> Rows:
    sample = stage.samples[0]
    with stage.serving() as server:
        pulls = {count: _blocked_pull(stage, server, sample, count) for count in stage.sizes}
        for name, words in _COMMANDS.items():
            for count, pull in pulls.items():
                findings = [finding_id(it) for it in pull.review_comments[: stage.repeats]]
                timings = [_say(stage, server, pull, words.format(finding=it)) for it in findings]
                reactions, costs = zip(*timings, strict=True)
                row = {"Comment": name, "Findings": f"{count:,}"}
                row["Reaction"] = f"{median(reactions):.2f} s"
                yield row | Cost.typical(list(costs)).cells("Reply")


def status(stage: Stage) -> Rows:
    with stage.serving() as server:
        for count in stage.sizes:
            pull = _blocked_pull(stage, server, stage.samples[0], count)
            row = {"Command": "`ally status`", "Findings": f"{count:,}"}
            yield row | _status(stage, pull, count).cells()


def _status(stage: Stage, pull, count: int) -> Cost:
    def lists_all(output: str) -> bool:
        return len(json.loads(output)["findings"]) >= count

    environments = [environment(stage.github)] * (stage.repeats + 1)
    return of_command(["status", pull.url, "--format", "json"], environments, lists_all)


def _blocked_pull(stage: Stage, server, sample: Sample, count: int):
    repo = stage.github.create_repo(f"org/code-{count}", sample.base(count))
    files = sample.change(count)
    stage.model.reset()
    for number, path in enumerate(files):
        sign = f"PLANTED_{number} = {number}"
        files[path] += f"\n{'' if path.endswith('.py') else 'const '}{sign}\n".encode()
        stage.model.finds(sign)
    pull = repo.open_pull(files, body=BODY)
    stage.timed_review(server, pull)
    (report,) = standing(pull)
    assert verdict(report)["important"] >= count, report.body
    return pull


def _say(stage: Stage, server, pull, words: str) -> tuple[float, Cost]:
    """Seconds to the reaction, and the cost of the reply."""
    said = len(replies(pull))
    comment = pull.comment(words)
    delivery = stage.github.webhooks.held[0]
    cost = stage.timed(server, lambda: replies(pull)[said].created_at)
    return comment.reacted[0].created_at - delivery.sent_at, cost
