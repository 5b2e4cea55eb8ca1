"""A Critical or Important finding stays in sight until it is fixed, or a maintainer settles it."""

import gzip

import pytest

from tests.support.credentials import github_token
from tests.support.thread import CHECK, conclusion, dispositions, finding_id, reports, verdict

APPROVAL = "Approve this exact head"


def states(pr):
    return [(state, place) for _, _, state, place in dispositions(reports(pr)[-1])]


@pytest.mark.parametrize(
    ("block_on", "severity"), [("never", "critical"), ("critical", "important")]
)
def test_what_block_on_lets_pass_is_not_approved(reviewer, model, open_pull, block_on, severity):
    model.finds("danger", severity)
    settings = f"review: {{block_on: {block_on}, event: verdict}}\n"
    pr = open_pull({"new.py": "danger = 1\n"}, settings=settings)
    reviewer.settle()
    model.reset()
    for push in ({"other.py": "x = 1\n"}, {"other.py": "x = 2\n"}, {"new.py": "safe = 1\n"}):
        report, check = reports(pr)[-1], pr.check(CHECK)
        assert (check.conclusion, verdict(report)[severity]) == ("success", 1)
        assert check.title == f"Nothing blocks (open: 1 {severity.title()})"
        for text in (report.body, check.summary):
            assert f"Still open: 1 {severity.title()}" in text
            assert text.count("`danger` goes wrong.") == 1
            assert APPROVAL not in text
        assert {review.state for review in pr.reviews} == {"COMMENTED"}
        if "new.py" in push:
            model.rules("fixed", "safe")
        pr.push(push)
        reviewer.settle()
    assert (states(pr), pr.reviews[-1].state) == ([("fixed", "new.py:1")], "APPROVED")
    assert APPROVAL in pr.reviews[-1].body


def test_the_report_and_the_check_say_who_settled_what_and_why(ally, open_pull):
    pr = open_pull({"new.py": "print(first)\nprint(second)\n"})
    issue = pr.repo.open_issue()
    ally.settle()
    first, second = map(finding_id, pr.review_comments)
    pr.comment(f"/ally dismiss {first} The host injects it.", by="maintainer")
    pr.comment(f"/ally track {second} #{issue.number}", by="maintainer")
    for number in range(3):
        ally.settle()
        assert conclusion(pr) == "neutral"
        for text in (reports(pr)[-1].body, pr.check(CHECK).summary):
            lines = text.partition("### Settled Findings (2)\n")[2].splitlines()
            assert lines[0] == "- Dismissed by `maintainer`: The host injects it."
            assert "`new.py:1`" in lines[1] and first in lines[1]
            assert lines[2].startswith("- Tracked by `maintainer`: ")
            assert f"#{issue.number}" in lines[2]
            assert "`new.py:2`" in lines[3] and second in lines[3]
        if number < 2:
            pr.push({"other.py": f"x = {number}\n"})


def query(name, value):
    return f'def {name}(db, value):\n    db.begin()\n    db.run("select " + {value})\n'


def test_like_wording_hides_no_graver_finding_and_no_new_cause(reviewer, model, open_pull):
    words = "The query is built from unescaped text, which allows SQL injection."
    first = query("find", "value")
    names = ("graver", "tied", "beside", "dismissed", "caused", "same")
    for name in names:
        severity = "suggestion" if name in ("graver", "tied") else "critical"
        model.finds(f"def {name}", severity, words, line=3, quote='db.run("select " + value)')
    pr = open_pull({f"{name}.py": first.replace("find", name) for name in names})
    reviewer.settle()
    for name in ("dismissed", "caused", "same"):
        pr.comment(f"/ally dismiss {name}.py:3 The value is a constant.", by="maintainer")
    reviewer.settle()
    said = len(pr.review_comments)

    model.reset()
    model.finds('db.run("select "', "critical", words, cause="value = db.input()")
    model.judges("tied.py", same_as="p1")
    model.rules("fixed", "db.safely", about="beside.py")
    reading_input = "    value = db.input()\n    db.begin()"
    pr.push(
        {
            "graver.py": query("graver", "value") + "# Now public.\n",
            "tied.py": query("tied", "value") + "# Now public.\n",
            "beside.py": query("beside", "db.name") + '    db.safely("select ?", value)\n',
            "dismissed.py": query("dismissed", "value + db.name"),
            "same.py": "# A comment.\n" + query("same", "value"),
        }
    )
    reviewer.settle()
    assert states(pr) == [("fixed", "beside.py:4")]
    model.rules("still-present", "db.run")
    pr.push({"caused.py": query("caused", "value").replace("    db.begin()", reading_input)})
    reviewer.settle()
    new = [comment.path for comment in pr.review_comments[said:]]
    assert sorted(new) == ["beside.py", "caused.py", "dismissed.py", "graver.py", "tied.py"]
    assert (conclusion(pr), verdict(reports(pr)[-1])["critical"]) == ("failure", 5)


def test_a_finding_with_a_wrong_place_is_not_lost(reviewer, model, open_pull):
    sent_back = "could not place them"

    def opened(name):
        # Findings would carry over between pull requests with the same code.
        code = f"danger = 1  # {name}\n" + "".join(f"step_{n} = '{name}'\n" for n in range(40))
        pr = open_pull({f"{name}.py": code})
        reviewer.settle()
        return pr

    model.finds("danger", "critical", line=31)
    pr = opened("far")
    assert (conclusion(pr), [it.line for it in pr.review_comments]) == ("failure", [1])

    model.reset()
    model.finds("danger", "critical", quote="never written")
    before = len(model.requests)
    pr = opened("misquoted")
    assert [sent_back in it.prompt for it in model.requests[before:]] == [False, True]
    assert (conclusion(pr), verdict(reports(pr)[-1])["verdict"]) == (
        "action_required",
        "incomplete",
    )
    assert "`FINDING_UNPLACED`" in pr.check(CHECK).summary

    corrected = {"id": "u1", "path": "misquoted.py", "line": 1, "quote": "danger = 1"}
    model.raw({"findings": [corrected]}, times=1, when=sent_back)
    pr.comment("/ally retry", by="maintainer")
    reviewer.settle()
    assert (conclusion(pr), verdict(reports(pr)[-1])["critical"]) == ("failure", 1)

    model.raw({"findings": []}, times=1, when=sent_back)
    assert conclusion(opened("silent")) == "action_required"
    model.raw({"findings": [], "withdrawn": ["u1"]}, times=1, when=sent_back)
    assert conclusion(opened("withdrawn")) == "success"

    model.reset()
    model.finds("danger", "suggestion", quote="never written")
    assert conclusion(opened("one_slip")) == "success"
    model.finds("step_0", "suggestion", quote="nor this")
    assert conclusion(opened("all_missed")) == "action_required"


LENIENT = """\
review:
  ignore: [private/]
  paths:
    - {match: [examples/], block_on: never}
    - {match: [scripts/], lenses: {analyzers: false}}
"""


def test_a_move_out_of_review_settles_nothing(reviewer, model, open_pull):
    code = "def run(rows):\n    total = sum(rows)\n    print(total)\n    return total + missing\n"
    model.finds("print(total)", "critical", "It logs what customers paid.")
    pr = open_pull({"src/job.py": code}, settings=LENIENT)
    reviewer.settle()
    model.reset()
    moves = {
        "src/third_party/task.py": code,
        "private/work.py": code,
        "examples/work.py": code,
        "scripts/work.py": code,
        "tests/fixtures/broken/work.py": code,
        "src/work_pb2.py": "# Code generated by protoc. DO NOT EDIT.\n" + code,
        "src/logo.png": b"\0\1\2\n" + code.encode(),
        "src/logo.py.gz": gzip.compress(code.encode()),
    }
    last = "src/job.py"
    for path, content in moves.items():
        pr.push({last: None, path: content, "package.json": f'{{"name": "{path}"}}\n'})
        reviewer.settle()
        assert [(state, at.partition(":")[0]) for state, at in states(pr)] == [
            ("still-present", path)
        ] * 2
        assert pr.check(CHECK).title.startswith("2 blocking findings"), path
        last = path
    assert not any("## private/" in asked.prompt for asked in model.requests)

    pr.push({last: None, "package.json": None, "docs/screen.png": b"\0\1\2"})
    reviewer.settle()
    assert conclusion(pr) == "skipped"


def test_a_changed_file_that_is_renamed_to_an_ignored_path_stays_blocked(ally, open_pull):
    base = "".join(f"value_{n} = {n}\n" for n in range(30))
    pr = open_pull({"a.py": base + "print(missing)\n"}, base_files={"a.py": base}, settings=LENIENT)
    ally.settle()
    pr.push({"a.py": None, "private/b.py": base + "print(missing)\n"})
    ally.settle()
    assert (conclusion(pr), states(pr)) == ("failure", [("still-present", "private/b.py:31")])

    pr.comment("/ally override The outage comes first.", by="maintainer")
    ally.settle()
    assert "`maintainer` passed this head by hand: The outage comes first." in reports(pr)[-1].body


def test_a_pushed_token_is_open_until_a_maintainer_says_that_it_is_revoked(ally, github, open_pull):
    seen, unseen, old = map(github_token, range(3))
    pr = open_pull({"keys.py": f"KEY = '{seen}'\n"}, base_files={"old.py": f"KEY = '{old}'\n"})
    ally.settle()
    (first,) = map(finding_id, pr.review_comments)
    assert f"says that it is revoked: `/ally dismiss {first} " in pr.review_comments[0].body

    with github.webhooks.dropped():
        commit = pr.push({"deploy.py": f"A = '{unseen}'\nB = '{old}'\n", "old.py": None})
    pr.push({"keys.py": "KEY = ''\n", "deploy.py": None, "old.py": f"KEY = '{old}'\n"})
    ally.settle()
    report = reports(pr)[-1]
    assert (states(pr), verdict(report)["critical"]) == ([("still-present", "keys.py:1")], 2)
    assert "`deploy.py:1`" in report.body and f"in commit {commit[:7]}" in report.body

    for rewrite in (lambda: pr.push({"other.py": "x = 1\n"}), pr.force_push):
        rewrite()
        ally.settle()
        assert (conclusion(pr), verdict(reports(pr)[-1])["critical"]) == ("failure", 2)
        assert reports(pr)[-1].body.count("says that it is revoked") == 2

    pr.comment(f"/ally dismiss {first} Revoked.", by="maintainer")
    pr.comment("/ally dismiss deploy.py:1 Revoked too.", by="maintainer")
    with github.webhooks.dropped():
        pr.push({"again.py": f"KEY = '{unseen}'\n"})
    pr.push({"again.py": None})
    ally.settle()
    assert (conclusion(pr), len(pr.review_comments)) == ("neutral", 1)
    said = [it.body for it in (*pr.reviews, *pr.review_comments, *pr.comments)]
    assert not any(token in text for token in (seen, unseen) for text in said)
