"""The main jobs, each on a pull request of its own, and seen only through GitHub's public API.

The defect is one that an analyzer finds. Whatever else a model objects to is dismissed.
"""

from tests.live.api import ApiError
from tests.live.server import Failed
from tests.live.stage import BODY, DESCRIPTION, REVIEW, status_in

SOUND = 'def double(number):\n    """Return twice the number."""\n    return number * 2\n'
DEFECTIVE = SOUND.replace("number * 2", "nubmer * 2")
RULE, LINE = "ruff/F821", 3


class Skipped(Exception):
    """Says why."""


def open_(stage):
    pull = stage.open_pull(SOUND)
    _passes(stage, pull)
    _concludes(stage, pull, DESCRIPTION, "success")
    stage.wait("a report", lambda: any(pull.head in it["body"] for it in pull.reports()))


def block(stage):
    pull = stage.open_pull(DEFECTIVE)
    thread = _thread(stage, pull, _blocks(stage, pull))
    first, last = thread.get("start_line") or thread["line"], thread["line"]
    _expect(first <= LINE <= last, f"The inline comment is on line {last}, not {LINE}.")


def reply(stage):
    pull = stage.open_pull(DEFECTIVE)
    thread = _thread(stage, pull, _blocks(stage, pull))
    pull.reply(thread, "What happens when this line runs?")
    answer, *_ = stage.wait(
        "an answer in the finding's thread",
        lambda: [it for it in pull.inline_comments() if it.get("in_reply_to_id") == thread["id"]],
    )
    _expect("Answered from" in answer["body"], f"Ally replied: {answer['body']}")


def fix(stage):
    pull = stage.open_pull(DEFECTIVE)
    _blocks(stage, pull)
    pull.push(SOUND)
    _passes(stage, pull)


def dismiss(stage):
    pull = stage.open_pull(DEFECTIVE)
    planted = _blocks(stage, pull)
    pull.reply(_thread(stage, pull, planted), "/ally dismiss the live test planted it")
    stage.wait(
        "the finding to be dismissed",
        lambda: any(
            it["state"] == "dismissed" and it["finding"]["id"] == planted["id"]
            for it in pull.status().get("settled", ())
        ),
    )
    _passes(stage, pull)


def fork(stage):
    if not stage.target.outsider:
        raise Skipped("set ALLY_LIVE_FORK_TOKEN to the token of a second account")
    try:
        source = stage.fork()
    except ApiError as error:
        if error.is_temporary:
            raise
        raise Skipped(f"GitHub made no fork: {error}") from None
    pull = stage.open_pull(SOUND, fork=source)
    stage.wait(
        "the check to ask for a maintainer",
        lambda: pull.status().get("waiting_for") == "maintainer",
    )
    _expect(not pull.check(REVIEW)["conclusion"], "An outsider's check must stay pending.")
    pull.comment("/ally review")
    _passes(stage, pull)


def description(stage):
    pull = stage.open_pull(SOUND, body="")
    _concludes(stage, pull, DESCRIPTION, "failure")
    stage.wait("a comment on the description", pull.comments)
    pull.edit(body=BODY)
    _turns_green(stage, pull, DESCRIPTION)


def sweep(stage):
    """No delivery is relayed until the review has ended."""
    pull = stage.open_pull(DEFECTIVE)
    stage.wait("a review after a sweep", lambda: _ended(pull, REVIEW), stage.ally.sweep)
    _blocks(stage, pull)


SCENARIOS = {
    it.__name__.rstrip("_"): it
    for it in (open_, block, reply, fix, dismiss, fork, description, sweep)
}


def _blocks(stage, pull):
    """Gives the planted finding: the analyzer's, or a model's graver one that took its place."""
    status = status_in(_concludes(stage, pull, REVIEW, "failure"))
    graver = (
        it
        for it in status.get("findings", ())
        if it["severity"] == "critical" and it["line"] <= LINE <= (it["end_line"] or it["line"])
    )
    planted = _by_analyzer(status) or next(graver, None)
    _expect(planted, f"The check failed, but not for {RULE}.")
    return planted


def _thread(stage, pull, finding):
    marker = f"<!-- ally-finding:{finding['id']} -->"
    return stage.wait(
        "an inline comment on the defect",
        lambda: next((it for it in pull.inline_comments() if marker in it["body"]), None),
    )


def _passes(stage, pull):
    status = status_in(_concludes(stage, pull, REVIEW, "success", "failure"))
    _expect(not _by_analyzer(status), f"{RULE} is reported, and should not be.")
    if status.get("verdict") == "blocked":
        commands = (f"/ally dismiss {it['id']} not planted" for it in status["findings"])
        pull.comment("\n\n".join(commands))
    _turns_green(stage, pull, REVIEW)


def _by_analyzer(status):
    return next((it for it in status.get("findings", ()) if it["rule"] == RULE), None)


def _concludes(stage, pull, name, *wanted):
    run = stage.wait(f"{name} to end", lambda: _ended(pull, name))
    found = f"{run['conclusion']} ({run['output']['title']})"
    _expect(run["conclusion"] in wanted, f"{name} should end in {wanted[0]}, not {found}.")
    return run


def _turns_green(stage, pull, name):
    stage.wait(f"{name} to pass", lambda: pull.check(name).get("conclusion") == "success")


def _ended(pull, name):
    run = pull.check(name)
    return run if run.get("conclusion") else None


def _expect(holds, otherwise):
    if not holds:
        raise Failed(otherwise)
