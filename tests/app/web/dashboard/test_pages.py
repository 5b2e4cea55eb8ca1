import html
import time

import pytest

from app.store import costs, metrics
from app.store.records import PullRef
from app.web.dashboard import overview
from app.web.dashboard.reviews import PAGE, lay_out
from bench.dashboard.sample import fill
from reviewers.ledger.model import Entry, Ledger
from reviewers.types.findings import Finding
from reviewers.types.report import Usage
from tests.support.browser import Visitor
from tests.support.thread import replies

MARKUP = "<img/src=x><script>alert(1)</script>"


def listed(answer):
    links = (link["href"] for link in answer.tags("a", **{"class": "title"}))
    return [int(link.rpartition("/")[2]) for link in links]


def actions(answer):
    return [form["action"] for form in answer.tags("form")]


def test_peoples_text_stays_text(reviewer, model, open_pull):
    model.finds("risky()", message=f"Message {MARKUP} `{MARKUP}`", remedy=f"Remedy {MARKUP}")
    model.finds("harmless()", message=f"Refuted {MARKUP}")
    model.refutes("Refuted", reason=f"Reason {MARKUP}")
    model.calls("read_file", {"path": "app.py"}, kind="review")
    code = f"def risky():\n    risky()  # {MARKUP}\n\n\ndef other():\n    harmless()\n"
    pr = open_pull({"<img>.py": code}, title=f"Title {MARKUP}", branch=f"branch{MARKUP}")
    reviewer.settle()
    pr.comment(f"/ally remember Note `{MARKUP}`", by="maintainer")
    reviewer.settle()
    model.hold()
    asked = len(model.requests)
    pr.comment(f"/ally review Focus `{MARKUP}`", by="maintainer")
    model.wait_for(asked + 1)
    operator = Visitor(reviewer.url).sign_in()

    for path, labels in {
        "/reviews": ["Title "],
        "/queue": ["Title "],
        "/pulls": ["Title "],
        f"/pulls/{pr.repo.id}/{pr.number}": ["Title ", "branch"],
        f'/pulls?q=">{MARKUP}&status=">{MARKUP}': [],
        f'/spend?repository=">{MARKUP}': [],
        "/notes": ["Note "],
        "/reviews/1": ["Title ", "branch", "Message ", "Remedy ", "Refuted ", "Reason ", "# "],
        "/reviews/2": ["Focus "],
        f'/reviews?repository=">{MARKUP}': [],
        f'/notes?repository=">{MARKUP}': [],
    }.items():
        answer = operator.get(path)
        assert answer.status == 200
        scripts = [it for it in answer.tags("script") if it.get("src") != "/queue.js"]
        assert not scripts + answer.tags("img"), path
        assert [label for label in labels if label + MARKUP not in answer.text] == [], path
    assert "read_file × 1" in operator.get("/reviews/1").text
    model.release()


def test_a_note_keeps_what_looks_like_html(reviewer, model, open_pull):
    said = ("Use <div>, never <span> or List<T>.", "<div> is banned", "<div>", "<br><hr>")
    pr = open_pull()
    for note in said:
        pr.comment(f"/ally remember {note}", by="maintainer")
    reviewer.settle()
    pr.push({"new.py": "value = 2\n"})
    reviewer.settle()

    shown = Visitor(reviewer.url).sign_in().get("/notes").text
    replied = html.unescape("\n".join(it.body for it in replies(pr)))
    for note in said:
        assert f"{note} Note " in shown
        assert f": {note}\n" in replied
        assert f"- {note}\n" in model.asked("review")[-1].prompt


def test_the_overview_follows_reviews_spend_and_findings(reviewer, model, open_pull):
    model.finds("first = 1", lens="code")
    model.finds("second = 2", lens="errors")
    pr = open_pull({"a.py": "first = 1\n", "b.py": "second = 2\n"})
    reviewer.settle()
    pr.comment("/ally dismiss b.py:1 It is meant.", by="maintainer")
    model.rules("fixed", evidence="first = 3")
    pr.push({"a.py": "first = 3\n"})
    reviewer.settle()

    seen = reviewer.database.read_now(overview.read_trends, time.time())
    operator = Visitor(reviewer.url).sign_in()

    assert seen.lenses == [overview.Outcomes("code", 1, 0), overview.Outcomes("errors", 0, 1)]
    assert (seen.total.reviews, seen.total.tokens > 0) == (2, True)
    assert "50%of 2 findings" in operator.get("/").text
    assert "Dismissed by maintainer: It is meant" in operator.get("/reviews/1").text


def test_a_finding_counts_once_by_its_latest_outcome(ally):
    finding = Finding(id="a", severity="important", lens="code", path="a", line=1, message="")
    ledger, seen = Ledger(), []
    for state in ("open", "fixed", "fixed", "open", "withdrawn", None):
        entry = state and Entry(finding=finding, state=state, first_head="", ordinal=1)
        old, ledger = ledger, Ledger(entries=(entry,) if entry else ())
        ally.database.write_now(metrics.count_findings, PullRef(1, 1, 1), old, ledger)
        outcomes = ally.database.read_now(overview.read_trends, time.time()).every_lens
        seen.append((outcomes.fixed, outcomes.dismissed))
        lately = ally.database.read_now(metrics.lens_outcomes_in, range(10**6), [1])
        assert lately == ally.database.read_now(metrics.lens_outcomes)
    assert seen == [(0, 0), (1, 0), (1, 0), (0, 0), (0, 1), (0, 1)]


def test_the_plots_cover_thirty_days(ally):
    now, day = time.time(), 86_400

    def record(connection):
        for seconds in range(1, 101):
            metrics.count_review(connection, now - seconds, now)
        for age in (0, 29, 30):
            costs.add(
                connection, 1, "m", "review", Usage(input_tokens=10, cost=1.5), now - age * day
            )

    ally.database.write_now(record)
    seen = ally.database.read_now(overview.read_trends, now)

    assert [seen.total.median, seen.total.slow] == pytest.approx([50, 90], rel=0.02)
    assert (seen.total.dollars, seen.days[0].dollars, seen.days[-1].reviews) == (3, 1.5, 100)
    assert (seen.top_seconds, seen.spending_axis) == (120, ("dollars", 2))


def test_reviews_are_paged_and_filtered(start_ally, database_env):
    ally = start_ally(**database_env)
    ally.database.write_now(fill, 2 * PAGE + 10)
    operator = Visitor(ally.url).sign_in()
    pages = [operator.get("/reviews")]
    while older := pages[-1].tags("a", rel="next"):
        pages.append(operator.get(older[0]["href"]))
    back = operator.get(pages[1].tags("a", rel="prev")[0]["href"])

    def found(query):
        answer = operator.get(f"/reviews?{query}")
        assert answer.status == 200
        return set(listed(answer))

    assert [it for page in pages for it in listed(page)] == list(range(2 * PAGE + 10, 0, -1))
    assert (listed(back), back.tags("a", rel="prev")) == (listed(pages[0]), [])
    assert (
        found("repository=ACME/web") == found("repository=web") > found("repository=web&number=1")
    )
    assert found("repository=web&number=%231") == {1, 2}
    assert found("outcome=blocked") and not found("outcome=blocked") & found("outcome=clear")
    for odd in ("repository=%25", "repository=%00", "number=9999999999", "number=x", "outcome=%00"):
        assert found(odd) == set()
    assert found("before=" + "9" * 30) == set(listed(pages[0]))
    assert operator.get("/reviews/999").status == 404
    for path in ("/", "/queue", "/reviews/1", "/notes?repository=acme"):
        assert operator.get(path).status == 200


def test_a_failed_review_offers_a_retry_until_it_is_replaced(github, ally, open_pull):
    refusal = github.fail("POST", r"/reviews$", 403, times=None)
    pr = open_pull()
    ally.settle()
    refusal.clear()
    operator = Visitor(ally.url).sign_in()
    (retry,) = (it for it in actions(operator.get("/reviews/1")) if it.endswith("/retry"))

    assert retry in actions(operator.get("/queue"))
    assert operator.post(retry).location == "/queue?did=retry"
    assert "already been started" in operator.get(operator.post(retry).location).text
    ally.settle()
    assert len(pr.reviews) == 1
    assert retry not in actions(operator.get("/reviews/1")) + actions(operator.get("/queue"))
    assert "No longer needed" in operator.get("/queue").text
    assert operator.post(retry).location == "/queue?did=retry-before"
    ally.settle()
    assert len(pr.reviews) == 1


def test_an_incomplete_review_can_be_retried(reviewer, model, open_pull):
    model.fail(401)
    pr = open_pull()
    reviewer.settle()
    operator = Visitor(reviewer.url).sign_in()
    incomplete = operator.get("/reviews/1")
    (retry,) = (it for it in actions(incomplete) if it.endswith("/retry"))

    model.reset()
    operator.post(retry)
    reviewer.settle()

    assert "MODEL_REFUSED" in incomplete.text
    assert pr.check("Ally review").conclusion == "success"
    assert actions(operator.get("/reviews/2")) == ["/sign-out"]


def test_an_action_that_cannot_be_done_says_why(ally):
    operator = Visitor(ally.url).sign_in()
    for path, form, reason in (
        ("/gates/0", {"limit": "0"}, "from 1 to 100,000"),
        ("/gates/0", {"limit": MARKUP}, MARKUP),
        ("/jobs/999/retry", {}, "There is no job 999"),
        ("/jobs/999/cancel", {}, "There is no job 999"),
    ):
        answer = operator.post(path, form)
        assert (answer.status, reason in answer.text) == (409, True)


def test_a_limit_that_cannot_be_reached_says_why(start_ally):
    operator = Visitor(start_ally(ALLY_WORKER_CAPACITY=3).url).sign_in()
    assert "ALLY_WORKER_CAPACITY" not in operator.get("/").text
    operator.post("/gates/0", {"limit": "10"})
    assert "ALLY_WORKER_CAPACITY" in operator.get("/").text


def test_a_timeline_keeps_overlapping_and_unfinished_calls():
    timeline = lay_out(
        [
            (0, "started", "code", "m"),
            (1, "started", "code", "m"),
            (2, "tool", "code", "grep"),
            (3, "finished", "code", "m"),
        ]
    )
    assert [(bar.start, bar.end) for bar in timeline.bars] == [(0, 3), (1, None)]
    assert (timeline.seconds, timeline.tools) == (3, [("grep", 1)])
