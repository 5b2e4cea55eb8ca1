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
