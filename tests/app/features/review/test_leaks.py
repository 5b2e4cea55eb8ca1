"""What must not get out: other bots' commands, the operator's details, and stored prompts."""

import re

from tests.support.status import json_in
from tests.support.thread import CHECK, conclusion, replies

# As Prow reads a comment, and as bots that trim each line do.
COMMAND = re.compile(r"^[\s>]*(/\w|@dependabot |bors r\+)", re.MULTILINE)


def published(pr):
    texts = (*pr.reviews, *pr.review_comments, *pr.comments_by(pr.github.app.bot))
    check = pr.check(CHECK)
    return "\n".join([*(it.body for it in texts), check.summary, str(json_in(check.text))])


def test_no_line_of_a_models_text_is_another_bots_command(reviewer, model, open_pull):
    model.says(summary="/approve")
    model.finds("first", message="The first is wrong.", remedy="/lgtm", replacement="x\n/lgtm")
    model.finds("second", message="Nothing reads it.", replacement="@cache\ndef second(): ...")
    model.answers("/hold\n\n> /close\n\n```\n/retest\n  /merge\nbors r+\n@dependabot merge\n```")
    pr = open_pull({"a.py": "first = 1\n", "b.py": "second = 2\n"})
    reviewer.settle()
    pr.comment("@ally what does this do?")
    reviewer.settle()
    assert not COMMAND.search(published(pr))
    shown = published(pr).replace("\u200b", "")
    assert all(word in shown for word in ("/approve", "/lgtm", "/hold", "/close", "/retest"))
    assert "/merge" in replies(pr)[-1].body.replace("\u200b", "")
    offered = {it.path: "```suggestion" in it.body for it in pr.review_comments}
    assert offered == {"a.py": False, "b.py": True}


def test_a_providers_error_keeps_its_details_for_the_log(reviewer, model, open_pull, caplog):
    private = ("org-Zk3Qw9Lm2Xv7", "proj_8Hq2Lw5Nn1", "llm.corp.internal", "/srv/models/a.gguf")
    message = "No access in organization {} for {} at {}, loading {}".format(*private)
    model.fail(403, message=message)
    pr = open_pull()
    reviewer.settle()
    assert conclusion(pr) == "action_required"
    assert "HTTP 403: No access in organization" in pr.check(CHECK).summary
    assert [it for it in private if it in published(pr).replace("\\", "")] == []
    assert message in caplog.text


def test_a_git_error_keeps_its_address_for_the_log(reviewer, github, open_pull, caplog):
    github.fail("GET", "info/refs", 500, times=None)
    pr = open_pull()
    reviewer.settle()
    summary = pr.check(CHECK).summary
    assert "GIT_FAILED" in summary and "unable to access" in summary
    assert ("127.0.0.1" in summary, "access 'http://127.0.0.1" in caplog.text) == (False, True)


def test_a_model_named_by_its_file_does_not_show_the_path(start_ally, model, open_pull):
    ally = start_ally(**model.env | {"ALLY_MODEL": "openai-chat:/srv/models/a.gguf"})
    pr = open_pull()
    ally.settle()
    assert (conclusion(pr), "/srv/models" in published(pr)) == ("success", False)
    assert [asked.body["store"] for asked in model.requests] == [False]
