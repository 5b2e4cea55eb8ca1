"""A pull request over several heads."""

import pytest

from tests.support.thread import (
    conclusion,
    dispositions,
    finding_id,
    reports,
    reviewed_head,
    standing,
    verdict,
)

SERVICE = """\
def load(path):
    return open(path).read()


def save(path, text):
    open(path, "w").write(text)


LIMIT = 10
"""
DEFECTIVE = SERVICE.replace("return open(path).read()", "return eval(open(path).read())").replace(
    'open(path, "w").write(text)', 'open(path, "a").write(text)'
)
REPAIRED = SERVICE.replace("open(path).read()", "parse_safely(open(path).read())").replace(
    'open(path, "w").write(text)', 'open(path, "w").write(text.strip())'
)
PARSER = "from json import loads as parse_safely\n\n\n"


def states(pr):
    return [(head, state) for head, _, state, _ in dispositions(reports(pr)[-1])]


def test_five_heads_end_green_with_each_finding_said_once(reviewer, model, open_pull):
    model.finds("eval(", severity="critical", message="A file's text is run as code.")
    model.finds('"a").write', message="Saving appends to the old text.")
    model.finds("LIMIT = -1", message="A negative limit admits nothing.")
    pr = open_pull({"service.py": DEFECTIVE}, base_files={"service.py": SERVICE})
    reviewer.settle()
    first = pr.head[:7]
    assert (conclusion(pr), len(pr.review_comments)) == ("failure", 2)

    model.rules("fixed", "parse_safely(open", about="run as code")
    model.rules("fixed", "text.strip()", about="appends")
    pr.push({"service.py": PARSER + REPAIRED.replace("LIMIT = 10", "LIMIT = 20")})
    reviewer.settle()
    assert (conclusion(pr), states(pr)) == ("success", [(first, "fixed")] * 2)

    pr.push({"notes.py": "NOTE = 'unrelated'\n"})
    reviewer.settle()
    assert (conclusion(pr), len(reports(pr))) == ("success", 2)
    assert reviewed_head(reports(pr)[-1]) == pr.head

    pr.repo.commit("main", {"service.py": SERVICE.replace("LIMIT = 10", "LIMIT = 30")})
    pr.rebase({"service.py": PARSER + REPAIRED.replace("LIMIT = 10", "LIMIT = -1")})
    pr.repo.collect_garbage()
    reviewer.settle()
    fourth = pr.head[:7]
    assert (conclusion(pr), states(pr)) == ("failure", [])

    model.rules("fixed", "LIMIT = 40", about="negative")
    pr.push({"service.py": PARSER + REPAIRED.replace("LIMIT = 10", "LIMIT = 40")})
    reviewer.settle()
    assert (conclusion(pr), states(pr)) == ("success", [(fourth, "fixed")])

    assert len({finding_id(it) for it in pr.review_comments}) == len(pr.review_comments) == 3
    assert all(comment.body.startswith("**Fixed.**") for comment in pr.review_comments)
    *earlier, newest = reports(pr)
    assert standing(pr) == [newest]
    assert all(f"pullrequestreview-{newest.id}" in report.body for report in earlier)


def test_an_analyzers_finding_is_followed_through_shifts_and_renames(ally, github, open_pull):
    github.app.permissions["contents"] = "write"
    code = "def run():\n    first = 1\n    second = 2\n    return first + second + missing\n"
    pr = open_pull({"new.py": code})
    ally.settle()
    shifted = "".join(f"constant_{n} = {n}\n" for n in range(20)) + code
    pr.push({"new.py": None, "moved.py": shifted})
    ally.settle()
    assert dispositions(reports(pr)[-1])[0][2:] == ("still-present", "moved.py:24")
    assert conclusion(pr) == "failure"

    pr.push({"moved.py": shifted.replace(" + missing", "")})
    ally.settle()
    (thread,) = pr.threads
    assert (states(pr)[0][1], conclusion(pr), thread.resolved) == ("fixed", "neutral", True)

    pr.push({"moved.py": shifted})
    ally.settle()
    assert (conclusion(pr), pr.threads, thread.resolved) == ("failure", [thread], False)
    assert "Fixed" not in thread.comments[0].body


def test_a_model_that_says_nothing_leaves_a_finding_blocking(reviewer, model, open_pull):
    model.finds("danger")
    pr = open_pull({"new.py": "danger = 1\n"})
    reviewer.settle()
    model.reset()
    pr.push({"new.py": "safe = 1\n"})
    reviewer.settle()
    assert (conclusion(pr), states(pr)[0][1]) == ("failure", "still-present")


def test_a_push_pays_for_what_changed_and_a_clean_rebase_for_nothing(reviewer, model, open_pull):
    def module(n, factor):
        return "".join(
            f"def scale_{n}_{k}(x):\n    return x * {k + factor}\n\n\n" for k in range(20)
        )

    pr = open_pull({f"pkg/m{n}.py": module(n, 1) for n in range(30)})
    reviewer.settle()
    first = model.prompt_size
    pr.push({"pkg/m3.py": module(3, 1).replace("x * 5\n", "x * 50\n")})
    reviewer.settle()
    assert 0 < model.prompt_size - first <= first * 0.2

    calls = len(model.requests)
    pr.repo.commit("main", {"other.py": "value = 1\n"})
    pr.rebase()
    reviewer.settle()
    (report,) = reports(pr)
    assert (len(model.requests), conclusion(pr), reviewed_head(report)) == (
        calls,
        "success",
        pr.head,
    )
    assert "no model" in report.body.lower()


def test_a_report_rewritten_in_place_keeps_its_suggestions(reviewer, model, open_pull):
    model.finds("clumsy", severity="suggestion", message="This name says nothing.")
    pr = open_pull({"new.py": "clumsy = 1\n"})
    reviewer.settle()
    pr.push({"other.py": "value = 1\n"})
    reviewer.settle()
    (report,) = reports(pr)
    assert (reviewed_head(report), report.body.count("This name says nothing.")) == (pr.head, 1)
    assert pr.review_comments == []


def test_a_stack_keeps_its_verdicts_through_squash_merges(reviewer, model, open_pull):
    model.finds("danger")
    bottom = open_pull({"bottom.py": "danger = 1\n"})
    middle = open_pull({"middle.py": "value = 2\n"}, base=bottom.branch)
    top = open_pull({"top.py": "value = 3\n"}, base=middle.branch)
    reviewer.settle()
    assert [conclusion(pr) for pr in (bottom, middle, top)] == ["failure", "success", "success"]
    calls = len(model.requests)

    for step in (
        lambda: bottom.squash_merge(delete_branch=True),
        middle.rebase,
        top.rebase,
        lambda: middle.squash_merge(delete_branch=True),
        top.rebase,
    ):
        step()
        reviewer.settle()
        assert [conclusion(pr) for pr in (middle, top)] == ["success", "success"]
    assert len(model.requests) == calls
    assert not any("bottom.py" in report.body for pr in (middle, top) for report in pr.reviews)


def test_a_native_verdict_is_cleared_when_it_goes_stale(reviewer, model, open_pull):
    pr = open_pull({"new.py": "print(missing)\n"}, settings="review:\n  event: verdict\n")
    reviewer.settle()
    assert [it.state for it in reports(pr)] == ["CHANGES_REQUESTED"]
    pr.comment(f"/ally dismiss {finding_id(pr.review_comments[0])} it is a builtin here")
    reviewer.settle()
    assert [it.state for it in reports(pr)] == ["DISMISSED"]

    pr.push({"other.py": "value = 1\n"})
    reviewer.settle()
    assert (reports(pr)[-1].state, verdict(reports(pr)[-1])["verdict"]) == ("APPROVED", "clear")
    pr.comment("/ally pause")
    pr.push({"other.py": "value = 2\n"})
    reviewer.settle()
    assert [it.state for it in reports(pr)] == ["DISMISSED", "DISMISSED"]


def test_allys_own_pull_request_gets_a_comment_instead_of_an_approval(reviewer, github, open_pull):
    pr = open_pull(author=github.app.bot.login, settings="review:\n  event: verdict\n")
    reviewer.settle()
    assert ([it.state for it in pr.reviews], conclusion(pr)) == (["COMMENTED"], "success")


def test_a_file_rewritten_under_another_name_does_not_shed_its_finding(reviewer, model, open_pull):
    model.finds("divide")
    pr = open_pull({"bad.py": "def f(n):\n    divide = 1 / n\n    return divide\n"})
    reviewer.settle()
    model.reset()
    pr.push({"bad.py": None, "calc.py": "def ratio(k):\n    share = 1 / k\n    return share\n"})
    reviewer.settle()
    assert conclusion(pr) == "failure"
    model.rules("fixed", "if k else")
    pr.push({"calc.py": "def ratio(k):\n    return 1 / k if k else 0\n"})
    reviewer.settle()
    assert conclusion(pr) == "success"


@pytest.mark.parametrize(
    ("settings", "severity"),
    [("block_on: never", "critical"), ("inline_suggestions: true", "suggestion")],
)
def test_news_is_never_slipped_in_by_an_edit(reviewer, model, open_pull, settings, severity):
    pr = open_pull(settings=f"review:\n  {settings}\n")
    reviewer.settle()
    model.finds("divide", severity)
    pr.push({"other.py": "divide = 1 / 2\n"})
    reviewer.settle()
    assert (conclusion(pr), len(reports(pr))) == ("success", 2)


def test_the_next_push_does_not_erase_an_answer(reviewer, model, open_pull):
    model.answers("It cannot overflow.", "value = 1")
    pr = open_pull()
    pr.comment("/ally review. Can it overflow?")
    reviewer.settle()
    pr.push({"other.py": "other = 1\n"})
    reviewer.settle()
    assert sum("It cannot overflow." in report.body for report in reports(pr)) == 1


def test_a_new_base_takes_the_verdict_marker_away_until_it_is_reviewed(reviewer, model, open_pull):
    parent = open_pull({"parent.py": "value = 1\n"})
    pr = open_pull(base=parent.branch)
    reviewer.settle()
    model.fail(500, retry_after=0)
    pr.retarget("main")
    reviewer.settle()
    assert (standing(pr), conclusion(pr)) == ([], "action_required")
