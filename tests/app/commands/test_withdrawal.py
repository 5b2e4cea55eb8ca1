"""What a reply cannot withdraw, and what is on record when it does."""

from tests.support.status import json_in
from tests.support.thread import CHECK, conclusion, finding_id, standing

OBJECTION = "This is wrong, because count is never zero."
TOKEN = "ghp_" + "k3Jq9Zx7Lm2Vb8Nc4Rt6Yw1Pd5Hs0Gf7UaEi"


def test_a_withdrawal_is_on_record_and_does_not_undo_a_reopening(reviewer, model, open_pull):
    model.finds("divide")
    pr = open_pull({"a.py": "count = 4\ndivide = 8 / count\n"})
    reviewer.settle()
    (comment,) = pr.review_comments
    model.answers("You are right.", "count = 4", withdraw=True)
    pr.reply(comment, OBJECTION, by="author")
    reviewer.settle()
    status = json_in(pr.check(CHECK).text)
    assert [(it["state"], it["by"]) for it in status["settled"]] == [("withdrawn", "Ally")]
    assert "- Withdrawn by `Ally`: After a reply by `author`: You are" in standing(pr)[0].body

    pr.reply(comment, "/ally reopen")
    reviewer.settle()
    pr.push({"b.py": "other = 1\n"})
    reviewer.settle()
    pr.reply(comment, OBJECTION, by="author")
    reviewer.settle()
    assert conclusion(pr) == "failure"
    assert f"/ally dismiss {finding_id(comment)} <reason>" in pr.threads[0].comments[-1].body


def test_no_reply_withdraws_a_credential_or_invalid_settings(reviewer, model, open_pull):
    files = {"a.py": f"count = 4\ntoken = '{TOKEN}'\n", ".github/ally.yml": "reviw: {}\n"}
    pr = open_pull(files)
    reviewer.settle()
    before = json_in(pr.check(CHECK).text)["findings"]
    model.answers("You are right.", "count = 4", withdraw=True)
    for finding in before:
        pr.comment(f"/ally is {finding['id']} not wrong? It is harmless.", by="author")
    reviewer.settle()
    assert (len(before), len(model.asked("answer"))) == (2, 2)
    assert json_in(pr.check(CHECK).text)["findings"] == before
