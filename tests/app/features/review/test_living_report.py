"""A pull request has one report, until there is news."""

import re

from tests.support.thread import (
    CHECK,
    conclusion,
    dispositions,
    finding_id,
    reports,
    reviewed_head,
    standing,
    verdict,
)


def unfolded(report):
    return re.sub(r"(?s)<details>.*</details>", "", report.body)


def test_pushes_and_rebases_leave_one_report_until_the_verdict_changes(reviewer, model, open_pull):
    model.finds("danger", "critical", "It runs the user's text.")
    model.finds("hazard", "important", "It loses the last row.")
    model.finds("clumsy", "suggestion", "This name says nothing.")
    pr = open_pull({"a.py": "danger = 1\n", "b.py": "hazard = 1\n", "c.py": "clumsy = 1\n"})
    reviewer.settle()
    model.reset()
    first = pr.head[:7]
    for number, step in enumerate(("push", "rebase", "push", "rebase", "push")):
        if step == "push":
            pr.push({f"more_{number}.py": f"value = {number}\n"})
        else:
            pr.repo.commit("main", {f"base_{number}.py": f"base = {number}\n"})
            pr.rebase()
        reviewer.settle()
        (report,) = pr.reviews
        assert (reviewed_head(report), conclusion(pr)) == (pr.head, "failure")
        counts = {"critical": 1, "important": 1}
        assert verdict(report) == {"head": pr.head, "verdict": "blocked", **counts}
        assert [(it[0], it[2]) for it in dispositions(report)] == [(first, "still-present")] * 2
        sections = {"Critical Issues": "a", "Important Issues": "b", "Suggestions": "c"}
        for title, name in sections.items():
            link = f"[`{name}.py:1`]({pr.repo.url}/blob/{pr.head}/{name}.py#L1)"
            assert f"### {title} (1)\n- {link} — " in unfolded(report)
    assert (len(pr.review_comments), pr.comments) == (2, [])

    model.rules("fixed", "safe", about="user's text")
    pr.push({"a.py": "safe = 1\n"})
    reviewer.settle()
    assert (pr.reviews, verdict(report)["critical"]) == ([report], 0)

    model.rules("fixed", "sound", about="last row")
    pr.push({"b.py": "sound = 1\n"})
    reviewer.settle()
    old, new = pr.reviews
    assert (standing(pr), verdict(new)["verdict"]) == ([new], "clear")
    assert "This name says nothing." in unfolded(new)
    assert f"pullrequestreview-{new.id}" in unfolded(old)
    assert "It loses the last row." in old.body
    assert "It loses the last row." not in unfolded(old)


def test_a_request_for_changes_outlasts_pushes_and_returns_after_an_override(ally, open_pull):
    def states():
        ally.settle()
        return [it.state for it in reports(pr)]

    pr = open_pull({"a.py": "print(missing)\n"}, settings="review: {event: verdict}\n")
    ally.settle()
    pr.push({"b.py": "b = 1\n"})
    assert states() == ["CHANGES_REQUESTED"]
    pr.comment("/ally override It is urgent.")
    assert states() == ["DISMISSED"]
    pr.push({"b.py": "b = 2\n"})
    assert states() == ["DISMISSED", "CHANGES_REQUESTED"]
    pr.push({"b.py": "print(another)\n"})
    assert states() == ["DISMISSED", "DISMISSED", "CHANGES_REQUESTED"]
    pr.push({"a.py": None, "b.py": None, "yarn.lock": "# nothing\n"})
    assert (states(), conclusion(pr)) == (["DISMISSED"] * 3, "skipped")


def test_report_findings_leaves_a_clean_pull_request_only_the_check(reviewer, model, open_pull):
    pr = open_pull(settings="review: {report: findings}\n")
    asked = open_pull({"asked.py": "asked = 1\n"})
    reviewer.settle()
    assert (pr.reviews, pr.comments, conclusion(pr)) == ([], [], "success")
    assert f"Reviewed head: {pr.head}" in pr.check(CHECK).summary

    calls = len(model.requests)
    asked.comment("/ally review")
    reviewer.settle()
    assert (len(standing(asked)), len(model.requests)) == (1, calls)

    pr.push({"new.py": "print(missing)\n"})
    reviewer.settle()
    assert verdict(pr.reviews[0])["verdict"] == "blocked"
    pr.comment(f"/ally dismiss {finding_id(pr.review_comments[0])} The host defines it.")
    pr.push({"other.py": "other = 1\n"})
    reviewer.settle()
    # The report holds the only copy of the dismissal that a lost database would leave.
    (report,) = standing(pr)
    assert (reviewed_head(report), verdict(report)["verdict"]) == (pr.head, "clear")
    assert "<!-- ally-ledger:" in report.body


def test_report_findings_still_tells_of_weaker_settings(ally, open_pull):
    weaker = {
        ".github/ally.yml": "review: {report: findings, block_on: never}\n",
        "a.py": "a = 1\n",
    }
    pr = open_pull(weaker, settings="review: {report: findings}\n")
    ally.settle()
    assert ["block_on" in it.body for it in reports(pr)] == [True]
