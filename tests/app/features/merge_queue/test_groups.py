from app.admin.operations import cancel
from app.features import merge_queue
from app.jobs.queue import find
from app.pulls import groups
from app.store import tables
from tests.support.server import until
from tests.support.sweep import sweep, unannounced
from tests.support.thread import conclusion, finding_id

DESCRIPTION = "Ally description"
BAD = {"bad.py": "broken = 1\n"}


def test_a_group_passes_only_when_every_member_does(reviewer, model, open_pull):
    model.finds("broken")
    first, second = open_pull(), open_pull({"a.py": "a = 1\n"})
    blocked, undescribed = open_pull(BAD), open_pull({"b.py": "b = 1\n"}, body="")
    reviewer.settle()
    queue = [pr.enqueue() for pr in (first, second, blocked, undescribed)]
    reviewer.settle()
    assert [conclusion(it) for it in queue] == ["success", "success", "failure", "failure"]
    assert [conclusion(it, DESCRIPTION) for it in queue] == [*["success"] * 3, "failure"]
    assert f"#{blocked.number}" in queue[3].check("Ally review").title

    (rebuilt,) = queue[2].dequeue()
    reviewer.settle()
    assert (conclusion(rebuilt), conclusion(rebuilt, DESCRIPTION)) == ("success", "failure")
    undescribed.comment("/ally override It is urgent.")
    reviewer.settle()
    assert conclusion(rebuilt, DESCRIPTION) == "neutral"


def test_a_group_follows_a_pending_member_and_a_dismissal(reviewer, model, open_pull):
    model.finds("broken")
    model.hold()
    pr = open_pull(BAD)
    group = pr.enqueue()
    until(lambda: (check := group.check("Ally review")) and check.title == "Waiting for #1")
    assert conclusion(group) == "in_progress"
    model.release()
    reviewer.settle()
    assert conclusion(group) == "failure"
    pr.comment(f"/ally dismiss {finding_id(pr.review_comments[0])} It is meant.")
    reviewer.settle()
    assert conclusion(group) == "success"


def test_a_verdict_on_an_earlier_head_lets_nothing_through(github, reviewer, model, open_pull):
    model.finds("broken")
    pr = open_pull()
    reviewer.settle()
    with unannounced(github):
        pr.push(BAD)
    group = pr.enqueue()
    reviewer.settle()
    shown = [state for run in pr.repo.check_runs[group.head] for state in run.history
             if run.name == "Ally review"]  # fmt: skip
    assert {state[1] for state in shown} - {None} == {"failure"}


def test_a_member_that_waits_for_a_person_fails_the_group(reviewer, open_pull):
    outsiders = open_pull(fork=True)
    outsiders.repo.commit("release", {"notes.txt": "x\n"})
    paused = open_pull({"a.py": "a = 1\n"}, base="release")
    paused.comment("/ally pause")
    reviewer.settle()
    paused.push({"a.py": "a = 2\n"})
    queue = [outsiders.enqueue(), paused.enqueue()]
    reviewer.settle()
    assert [conclusion(it) for it in queue] == ["failure", "failure"]


def test_a_group_does_not_wait_for_ever(reviewer, model, open_pull, monkeypatch):
    monkeypatch.setattr(groups, "TIMEOUT_SECONDS", 0.5)
    model.hang()
    group = open_pull().enqueue()
    until(lambda: group.check("Ally review") and conclusion(group) == "failure")


def test_a_group_whose_members_are_unknown_fails(github, ally, open_pull):
    pr = open_pull()
    ally.settle()
    github.fail("POST", "/graphql", 403, times=None, message="Not accessible")
    group = pr.enqueue()
    ally.settle()
    assert (conclusion(group), conclusion(group, DESCRIPTION)) == ("failure", "failure")
    assert "Not accessible" in group.check(DESCRIPTION).summary


def test_a_group_ends_even_if_its_job_is_cancelled(github, ally, open_pull):
    lookup = github.gate("POST", "/graphql")
    group = open_pull(draft=True).enqueue()
    assert lookup.reached.wait(30)
    (job,) = ally.database.read_now(find, tables.jobs.c.kind == merge_queue.MEMBERS_JOB)
    ally.database.write_now(cancel, job.id)
    until(lambda: group.check("Ally review") and conclusion(group) == "failure", timeout=20)


def test_a_missed_group_is_recovered_and_is_no_greener_than_its_member(github, ally, open_pull):
    pr = open_pull()
    ally.settle()
    with github.webhooks.dropped():
        group = pr.enqueue()
    assert sweep(ally) == {"recovered": 1}
    assert (conclusion(group), conclusion(group, DESCRIPTION)) == ("neutral", "success")


def test_a_group_that_leaves_the_queue_has_no_check_left_pending(reviewer, model, open_pull):
    model.hang()
    group = open_pull().enqueue()
    until(lambda: group.check("Ally review"))
    group.dequeue()
    until(lambda: conclusion(group) == "cancelled")


def test_a_stacks_layers_count_with_their_own_reviews(reviewer, model, open_pull):
    model.finds("broken")
    layers = [open_pull({"a.py": "a = 1\n"})]
    for files in ({"a.py": "a = 2\n"}, BAD):
        layers.append(open_pull(files, base=layers[-1].branch))
    layers[0].repo.commit("main", {"other.py": "other = 1\n"})
    reviewer.settle()
    queue = [pr.enqueue() for pr in layers]
    reviewer.settle()
    assert [conclusion(it) for it in queue] == ["success", "success", "failure"]
    assert [conclusion(it, DESCRIPTION) for it in queue] == ["success"] * 3

    layers[0].merge(delete_branch=True)
    reviewer.settle()
    assert (layers[1].base, conclusion(queue[1])) == ("main", "success")


def test_a_layer_that_is_exempt_on_any_base_passes_unless_it_breaks_the_settings(ally, open_pull):
    layers = [open_pull(settings="review:\n  exempt: {labels: [chore]}\n")]
    for files in (BAD, {".github/ally.yml": "review: 3\n"}):
        layers.append(open_pull(files, base=layers[-1].branch, labels=["chore"]))
    ally.settle()
    assert [conclusion(it) for it in layers[1:]] == ["skipped", "skipped"]
    queue = [pr.enqueue() for pr in layers]
    ally.settle()
    assert [conclusion(it) for it in queue] == ["neutral", "neutral", "failure"]
    assert "breaks .github/ally.yml" in queue[2].check("Ally review").title


def test_a_layer_that_is_exempt_by_its_base_does_not_reach_the_trunk(ally, open_pull):
    lower = open_pull(settings="review:\n  exempt: {base_branches: ['change-*']}\n")
    upper = open_pull(BAD, base=lower.branch)
    ally.settle()
    assert conclusion(upper) == "skipped"
    queue = [lower.enqueue(), upper.enqueue()]
    ally.settle()
    assert [conclusion(it) for it in queue] == ["neutral", "failure"]
    assert "Exempt only against the layer below" in queue[1].check("Ally review").summary
