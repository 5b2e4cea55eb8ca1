"""Comment commands on a pull request with many open findings, one in each file."""

from statistics import median

from bench.interfaces.cost import Cost
from bench.interfaces.sample import Sample
from bench.interfaces.stage import Rows, Stage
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
