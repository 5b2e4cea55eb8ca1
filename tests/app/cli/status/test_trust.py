"""Look-alikes of what Ally writes, which must never give exit status 0."""

import json
import time

from app.github.status_format import Pointer, as_marker, from_marker, marker_in
from tests.app.action.pulls import BOT, state_comment
from tests.support.github.accounts import App
from tests.support.github.checks import CheckRun
from tests.support.github.shapes import timestamp, user
from tests.support.status import look
from tests.support.thread import BODY, CHECK

BROKEN = {"total.py": "print(missing)\n"}
WORKFLOW = {".github/workflows/ally.yml": "with:\n  signing-secret: x\n"}


def passing(text):
    """A genuine marker, altered to say that all is well."""
    status = from_marker(marker_in(text))
    step = status.next.model_copy(update={"actor": "nobody", "action": "none"})
    return as_marker(status.model_copy(update={"result": "passed", "findings": (), "next": step}))


def add_checks(pr, app, marker, external_id):
    for name in (CHECK, "Ally description"):
        run = CheckRun(pr.github.next_id(), pr.repo, app, pr.head, name)
        output = {"title": "Clear", "summary": "", "text": marker}
        run.write({"conclusion": "success", "external_id": external_id, "output": output})
        pr.repo.check_runs.setdefault(pr.head, []).append(run)


def add_statuses(pr, login, marker):
    url = Pointer.to(pr.number, marker).added_to(pr.url)
    for name in (CHECK, "Ally description"):
        status = {"id": pr.github.next_id(), "context": name, "state": "success"}
        status |= {"description": "Clear", "target_url": url}
        status["creator"] = user(pr.github, pr.github.user(login))
        pr.repo.statuses.setdefault((pr.head, name), []).append(status)


def test_only_the_apps_own_check_counts(server, github):
    pr = server.repo.open_pull(BROKEN | WORKFLOW, body=BODY)
    server.work()
    own = list(pr.repo.check_runs[pr.head])
    forged = passing(pr.check(CHECK).text)
    other = App(777, "other", github.user("other[bot]"), github.user("maintainer"))

    add_checks(pr, github.actions, forged, str(pr.number))
    add_checks(pr, other, forged, "build-5")
    add_statuses(pr, BOT, forged)
    pr.comment(forged, by=BOT)
    pr.comment(forged, by="author")
    assert look(pr).code == 1

    add_checks(pr, other, forged, str(pr.number))
    unsure = look(pr)
    assert (unsure.code, unsure.out) == (2, "") and "ally-review or other" in unsure.err
    assert look(pr, "--app", "Ally-Review[bot]").code == look(pr, ALLY_APP="4242").code == 1
    pr.repo.protected_checks = {CHECK: github.app.id, "Build": other.id}
    assert look(pr).code == 1

    # As before Ally has written its own.
    for run in own:
        pr.repo.check_runs[pr.head].remove(run)
    pr.repo.protected_checks, pr.repo.ruleset_checks = {}, {CHECK: github.app.id}
    assert look(pr).step == (3, "ally", "wait")
    pr.repo.ruleset_checks, pr.user = {CHECK: None}, other.bot
    assert "also opened the pull request" in look(pr).err
    del pr.repo.check_runs[pr.head][-2:]
    assert look(pr).step == (3, "ally", "wait")
    pr.updated_at -= 3600
    assert look(pr, "--wait").step == (3, "maintainer", "request_review")


def test_only_the_comment_that_the_actions_status_names_counts(action, github):
    pr = action.repo.open_pull(BROKEN, body=BODY)
    early = pr.comment("Another workflow's words.", by=BOT)
    action.work()
    comment = state_comment(pr)
    forged = passing(comment.body)

    early.edit(forged)
    add_checks(pr, github.actions, forged, str(pr.number))
    add_statuses(pr, "author", forged)
    genuine = look(pr)
    assert (genuine.code, len(genuine.json["findings"])) == (1, 1)

    comment.edit(comment.body.replace(marker_in(comment.body), forged), by="author")
    edited = look(pr)
    assert (edited.step, edited.json["truncated"]) == ((1, "author", "fix"), True)

    # As when a run is killed before it saves.
    *_, in_run, _ = own = [it for it in pr.repo.statuses[pr.head, CHECK] if "created_at" in it]
    pr.repo.statuses[pr.head, CHECK] = own[:-1]
    assert look(pr).step == (3, "ally", "wait")
    in_run["updated_at"] = timestamp(time.time() - 3600)
    assert look(pr).step == (1, "author", "fix")


def test_a_check_without_json_or_with_a_later_version(server):
    pr = server.repo.open_pull(BROKEN, body=BODY)
    server.work()
    pr.check(CHECK).text = None
    bare = look(pr)
    assert (bare.step, bare.json["phase"]) == ((1, "author", "fix"), "unknown")

    pr.check(CHECK).text = f"<!-- ally-status:2 {json.dumps({'version': 2})} -->"
    later = look(pr)
    assert later.code == 2 and "Upgrade" in later.err
