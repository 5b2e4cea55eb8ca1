"""An override outlives "Update branch", and a head that was merged unread is read afterwards."""

from app.admin import operations
from app.store import export, reviews, tables
from app.store.records import PullRef
from tests.support.server import until
from tests.support.sweep import said, sweep
from tests.support.thread import CHECK, conclusion, reports

CODE = "".join(f"call_{n}(input)\n" for n in range(20))
HOTFIX = CODE.replace("call_1(", "risky(")
FOUND = "Found after the merge"


def test_an_override_outlives_an_update_from_the_base_and_no_other_push(reviewer, model, open_pull):
    model.finds("risky")
    pr = open_pull({"a.rb": HOTFIX}, base_files={"a.rb": CODE})
    repo = pr.repo

    def override():
        reviewer.settle()
        assert conclusion(pr) == "failure"
        pr.comment("/ally override The site is down.")
        reviewer.settle()
        assert conclusion(pr) == "neutral"

    override()
    given_on = pr.head
    for update, files in (
        (pr.merge_base_in, {"other.rb": "other(input)\n"}),
        (pr.rebase, {"a.rb": CODE.replace("call_18(", "elsewhere(")}),
    ):
        repo.commit("main", files)
        update()
        reviewer.settle()
        assert conclusion(pr) == conclusion(pr, "Ally description") == "neutral"
        assert f"passed `{given_on}` by hand: The site is down." in pr.check(CHECK).summary

    repo.commit("main", {"other.rb": "other(more)\n"})
    pr.merge_base_in({"slipped.rb": "slipped_in(input)\n"})
    override()
    pr.force_push()
    override()
    repo.commit("main", {"a.rb": CODE.replace("call_1(", "conflicting(")})
    pr.merge_base_in({"a.rb": HOTFIX})
    reviewer.settle()
    assert conclusion(pr) == "failure"


def test_a_head_merged_unread_is_read_once_the_model_is_back(start_ally, model, open_pull):
    ally = start_ally(**model.env)
    model.finds("risky", message="This call can lose data.")
    settings = "review:\n  exempt:\n    labels: [skip]\n"
    known = open_pull({"known.rb": "risky(known)\n"}, settings=settings)
    ally.settle()
    model.fail(503)
    bad = open_pull({"bad.rb": "risky(input)\n"})
    bad.push({"second.rb": "second(input)\n"})
    fine = open_pull({"fine.rb": "fine(input)\n"})
    outsiders = open_pull({"outsiders.rb": "risky(outsider)\n"}, fork=True)
    exempt = open_pull({"exempt.rb": "risky(exempt)\n"}, labels=["skip"])
    ally.settle()
    bad.comment("/ally override The model is down.")
    ally.settle()
    everyone = (known, bad, fine, outsiders, exempt)
    for pr in everyone:
        pr.merge("rebase" if pr is bad else "squash")
    ally.settle()
    assert not any(said(pr, FOUND) for pr in everyone)

    model.reset()
    model.finds("risky", message="This call can lose data.")
    since = len(model.requests)
    assert sweep(ally) == {"retried": 2}
    read = {row.text for it in model.requests[since:] for row in it.rows if row.mark == "+"}
    assert read == {"risky(input)", "second(input)", "fine(input)"}
    assert [len(said(pr, FOUND)) for pr in everyone] == [0, 1, 0, 0, 0]
    assert "`bad.rb:1` — This call can lose data." in said(bad, FOUND)[0].body
    assert not reports(fine) and not fine.comments
    assert conclusion(bad) == "neutral"

    since = len(model.requests)
    bad.label("later")
    assert sweep(ally) == {}
    assert model.requests[since:] == []


def test_the_review_after_a_merge_waits_at_the_gate_and_keeps_to_the_caps(
    start_ally, model, open_pull
):
    ally = start_ally(**model.env, ALLY_CONCURRENCY=1)
    model.hold()
    open_pull({"first.rb": "first(input)\n"})
    model.wait_for(1)
    small = open_pull({"small.rb": "small(input)\n"})
    spent = open_pull({"spent.rb": "spent(input)\n"})
    so_far = {"earlier": (8_000_000, 0.0)}
    ally.database.write_now(export.add_spend, PullRef(0, spent.repo.id, spent.number), so_far)
    small.merge()
    spent.merge()

    def after_merge():
        found = ally.database.read_now(reviews.find)
        return {it.ref.number: it for it in found if it.spec.after_merge}

    until(lambda: len(after_merge()) == 2)
    assert {it.status for it in after_merge().values()} == {"queued"}
    model.release()
    ally.settle()
    read = {row.text for it in model.requests for row in it.rows if row.mark == "+"}
    assert read == {"first(input)", "small(input)"}
    assert after_merge()[spent.number].problem.code == "CAP_PULL_REQUEST"

    ally.database.write_now(lambda connection: connection.execute(tables.spend.delete()).close())
    ally.database.write_now(operations.retry, after_merge()[spent.number].job_id)
    ally.settle()
    assert after_merge()[spent.number].verdict == "clear"
