"""A Critical or Important finding stays in sight until it is fixed, or a maintainer settles it."""

import pytest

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
            lines = text.partition("### Settled by Maintainers (2)\n")[2].splitlines()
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
    code = "danger = 1\n" + "".join(f"step_{n} = {n}\n" for n in range(40))
    sent_back = "could not place them"

    def opened(name):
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
