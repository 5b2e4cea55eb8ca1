import re

import pytest

from app.store.tables import repositories
from app.web.dashboard import pulls
from app.web.dashboard.search import Search
from bench.dashboard.sample import fill
from tests.support.browser import Visitor
from tests.support.thread import conclusion, reports


def path_of(pr):
    return f"/pulls/{pr.repo.id}/{pr.number}"


def offered(answer):
    forms = (it["action"] for it in answer.tags("form", method="post"))
    return [it.rpartition("/")[2] for it in forms if it != "/sign-out"]


def failures(operator):
    return operator.get("/queue").text.partition("Failed, incomplete")[2].partition("Scheduled")[0]


@pytest.mark.parametrize(
    ("typed", "repository", "number"),
    [
        ("org/web#5", "org/web", 5),
        ("\ufeff web # 5\r\n", "web", 5),
        ("#5", "", 5),
        ("5", "", 5),
        ("web2", "web2", None),
        ("https://github.com/org/web/pull/5/files#diff-1", "org/web", 5),
        ("github.example.com/org/web/PULL/5?w=1", "org/web", 5),
        ("https://github.com/org/web.git", "org/web", None),
    ],
)
def test_what_a_search_takes(typed, repository, number):
    assert Search.parse(typed) == Search(repository, number)


def test_the_list_is_paged_and_filtered(start_ally, database_env, monkeypatch):
    monkeypatch.setattr(pulls, "PAGE", 2)
    monkeypatch.setattr(pulls, "MAX_SCANNED", 4)
    ally = start_ally(**database_env, ALLY_SWEEP_INTERVAL=0)
    ally.database.write_now(fill, 350)
    operator = Visitor(ally.url).sign_in()

    def found(query):
        links, page = [], {"href": f"/pulls?{query}"}
        while page:
            answer = operator.get(page["href"])
            assert answer.status == 200
            links += [it["href"] for it in answer.tags("a", **{"class": "title"})]
            page = next(iter(answer.tags("a", rel="next")), None)
        assert len(links) == len(set(links))
        return links

    every = found("")
    by_status = [found(f"status={it}") for it in ("draft", "paused", "dormant", "clear")]
    assert len(every) == 7 and all(by_status)
    assert sorted(link for links in by_status for link in links) == sorted(every)
    assert found("q=ACME/web%232") == ["/pulls/1/2"]
    assert len(found("q=%232")) == 5
    (overridden, *_) = found("status=overridden")
    assert "Overridden by maintainer: A hotfix" in operator.get(overridden).text
    for odd in ("q=%00", "q=%25", "q=web%23" + "9" * 40, "q=web%230", "status=%00"):
        assert found(odd) == []
    for odd in ("x", "nan_1_1", "1_2", f"1_{'9' * 30}_1"):
        assert found(f"before={odd}") == every
    assert operator.get("/pulls/1/999").status == 404
    for path in ("/spend", "/spend.csv", "/queue"):
        assert operator.get(path).status == 200


def test_only_an_action_that_will_work_is_offered(github, start_ally, model, open_pull):
    capped = start_ally(**model.env, ALLY_CAP_PULL_REQUEST_TOKENS=1000)
    pr, outsiders = open_pull(), open_pull({"b.py": "b = 1\n"}, author="stranger")
    drafted = open_pull({"c.py": "c = 1\n"})
    capped.settle()
    drafted.convert_to_draft()
    drafted.push({"c.py": "c = 2\n"})
    with github.webhooks.dropped():
        missed = open_pull({"d.py": "d = 1\n"})
    capped.settle()
    operator = Visitor(capped.url).sign_in()

    assert failures(operator).count("cap reached") == 2
    assert "Retry" not in failures(operator) and "maintainer" not in failures(operator)
    assert offered(operator.get(path_of(pr))) == offered(operator.get(path_of(outsiders))) == []
    assert "Ask on GitHub" in operator.get("/pulls?status=maintainer").text
    assert operator.post(f"{path_of(outsiders)}/review").location.endswith("did=nothing")
    # The outcome of its earlier commit does not stand in for its head's.
    row = operator.get(f"/pulls?q=%23{drafted.number}")
    assert "this is a draft" in row.text and "cap reached" not in row.text
    (earlier,) = (
        it["href"] for it in operator.get(path_of(drafted)).tags("a", **{"class": "mono"})
    )
    assert "earlier commit" in operator.get(earlier).text and offered(operator.get(earlier)) == []
    capped.stop()

    ally = start_ally(**model.env, ALLY_SWEEP_INTERVAL=0)
    operator = Visitor(ally.url).sign_in()
    page = operator.get(path_of(pr))
    assert offered(page) == ["retry"] and failures(operator).count("Retry") == 1
    form = {"seen": page.tags("input", name="seen")[0]["value"]}
    model.fail(401, times=1)
    for expected in ("retry", "nothing"):
        assert operator.post(f"{path_of(pr)}/retry", form).location.endswith(f"did={expected}")
        ally.settle()
    assert len(model.requests) == 1

    model.hold()
    operator.post(f"{path_of(pr)}/retry")
    model.wait_for(2)
    operator.post(f"{path_of(pr)}/cancel")
    ally.settle()
    assert "Cancelled" in failures(operator)

    model.release()
    assert offered(operator.get(f"/pulls?q=org/widgets%23{missed.number}")) == ["find"]
    operator.post(f"{path_of(missed)}/find")
    ally.settle()
    assert (conclusion(missed), len(reports(missed))) == ("success", 1)
    assert not [it for it in model.requests if "b.py" in it.prompt]


def test_one_opened_in_the_second_that_ally_first_saw_its_repository_is_not_old(
    github, reviewer, open_pull
):
    open_pull()
    reviewer.settle()
    with github.webhooks.dropped():
        missed = open_pull({"d.py": "d = 1\n"})
    seen = repositories.update().values(first_seen_at=int(missed.created_at) + 0.5)
    reviewer.database.write_now(lambda connection: connection.execute(seen))

    Visitor(reviewer.url).sign_in().post(f"{path_of(missed)}/find")
    reviewer.settle()
    assert conclusion(missed) == "success"


def test_an_advisory_result_is_shown_and_a_review_after_the_merge_can_be_retried(
    reviewer, model, open_pull
):
    model.fail(401)
    pr = open_pull(settings="review: {mode: advisory, drafts: true}", draft=True)
    reviewer.settle()
    operator = Visitor(reviewer.url).sign_in()
    assert "Incomplete Advisory" in operator.get("/pulls?status=incomplete").text
    assert offered(operator.get(path_of(pr))) == ["retry"]

    pr.ready()
    pr.squash_merge()
    reviewer.settle()
    model.reset()
    forms = operator.get("/queue").html.partition('id="failed"')[2].partition('id="scheduled"')[0]
    (retry,) = re.findall(r"/jobs/\d+/retry", forms)
    assert operator.post(retry).location == "/queue?did=retry"
    reviewer.settle()
    assert re.search(r"after the merge Clear", operator.get(path_of(pr)).text)


def test_a_retry_spends_nothing_on_an_outsider_who_is_no_longer_trusted(reviewer, model, open_pull):
    model.fail(400)
    pr = open_pull(settings="review: {outsiders: all}", fork=True)
    reviewer.settle()
    pr.repo.commit("main", {".github/ally.yml": "review: {outsiders: ask}"})
    pr.label("later")
    reviewer.settle()
    model.reset()
    since = len(model.requests)
    Visitor(reviewer.url).sign_in().post(f"{path_of(pr)}/retry")
    reviewer.settle()
    assert (model.requests[since:], conclusion(pr)) == ([], "queued")
