"""A script that pushes, waits and reads, against the server and against the Action."""

from tests.support.status import Running, environment, json_in, look, waited, waiting
from tests.support.thread import BODY, CHECK

WAIT = ("--wait", "--timeout=90", "--format=json")
DEFECTS = {
    "mean.py": "def mean(prices):\n    return sum(prices) / len(prices)\n",
    "first.py": "def first(prices):\n    return prices[0]\n",
    "total.py": "def total(prices):\n    return sum(pirces)\n",
}
BROKEN = {"total.py": DEFECTS["total.py"]}


def test_a_script_takes_three_defects_to_green(host, model, clone, github):
    model.finds("/ len(prices)", message="An empty cart divides by zero.")
    model.finds("prices[0]", message="Indexing fails when there is no first price.")
    pr = host.repo.open_pull(DEFECTS, body=BODY)
    checkout, env, open_counts = clone(pr), environment(github), []

    for _ in range(5):
        script = Running(WAIT, env, checkout.path)
        script.says("has not reported on this head")
        host.work()
        ended = script.end()
        assert ended.json["head"] == checkout.head
        open_counts.append(len(ended.json["findings"]))
        if ended.code != 1:
            break
        assert (ended.step, ended.json["next"]["command"]) == ((1, "author", "fix"), "git push")
        finding = ended.json["findings"][0]
        lines = (checkout.path / finding["path"]).read_text().splitlines()
        lines[finding["line"] - 1] = mended = f"    return prices or {len(open_counts)}"
        model.rules("fixed", evidence=mended, about=finding["message"])
        checkout.commit({finding["path"]: "\n".join(lines) + "\n"})
        checkout.push()

    assert open_counts == [3, 2, 1, 0]
    assert (ended.step, ended.json["verdict"]) == ((0, "nobody", "none"), "clear")


def test_a_wait_ends_for_a_draft_an_outsider_and_a_lockfile(host):
    draft = host.repo.open_pull({"a.py": "A = 1\n"}, body=BODY, draft=True)
    host.work()
    outsider = host.repo.open_pull({"b.py": "B = 1\n"}, body=BODY, fork=True)
    host.work()
    lockfile = host.repo.open_pull({"uv.lock": "version = 1\n"}, body=BODY)
    host.work()

    ends = [waited(pr) for pr in (draft, outsider, lockfile)]
    assert [(*it.step, it.json["waiting_for"], it.json["verdict"], it.err) for it in ends] == [
        (3, "author", "mark_ready", "draft", None, ""),
        (3, "maintainer", "request_review", "maintainer", None, ""),
        (0, "nobody", "none", None, "exempt", ""),
    ]
    assert [it.json["next"]["command"] for it in ends] == [
        f"gh pr ready {draft.url}",
        f"gh pr comment {outsider.url} --body '/ally review'",
        None,
    ]

    draft.ready()
    script = waiting(draft)
    script.says("has not seen the latest change")
    host.work()
    assert script.end().step == (0, "nobody", "none")


def test_a_wait_ends_in_an_outage_and_outlasts_the_retry_that_it_names(host, model):
    model.fail(503, retry_after=0)
    pr = host.repo.open_pull({"a.py": "A = 1\n"}, body=BODY)
    host.work()
    ended = waited(pr)
    assert ended.step == (2, "author", "retry")
    assert [it["code"] for it in ended.json["problems"]] == ["MODEL_UNAVAILABLE"]
    assert all(f"`/ally {it}" in ended.json["next"]["message"] for it in ("retry", "override"))

    model.reset()
    pr.comment(ended.json["next"]["comment"], by="author")
    script = waiting(pr)
    script.says("has not acted on the latest command")
    host.work()
    assert script.end().step == (0, "nobody", "none")


def test_a_wait_follows_a_push_and_then_sees_a_dismissal(host):
    pr = host.repo.open_pull({"a.py": "A = 1\n"}, body=BODY)
    script, first = waiting(pr), pr.head
    script.says(first[:7])
    pr.push(BROKEN)
    host.work()
    ended = script.end()
    assert (ended.step, ended.json["head"]) == ((1, "author", "fix"), pr.head)

    (finding,) = ended.json["findings"]
    pr.comment(f"/ally dismiss {finding['id']} It is never called.")
    script = waiting(pr)
    script.says("has not acted on the latest command")
    host.work()
    ended = script.end()
    assert (ended.step, ended.json["findings"]) == ((0, "nobody", "none"), [])
    (settled,) = ended.json["settled"]
    assert (settled["finding"]["id"], settled["state"], settled["by"], settled["reason"]) == (
        (finding["id"], "dismissed", "maintainer", "It is never called.")
    )


def test_a_description_blocks_until_its_edit_is_checked(host, github):
    host.repo.commit("main", {".github/pull_request_template.md": "## Why\n\n<!-- Required. -->\n"})
    pr = host.repo.open_pull({"a.py": "A = 1\n"}, body="## Why\n\nTODO\n\n## More\n\nSome words.")
    pr.edit(body="")
    host.work()
    ended = waited(pr)
    assert (ended.step, ended.json["verdict"]) == ((1, "author", "edit_description"), "clear")
    (problem, *_) = ended.json["description"]["problems"]
    text = Running([pr.url], environment(github)).end()
    assert f"  - {problem['message']}" in text.out and f"$ gh pr edit {pr.url}" in text.out

    pr.edit(body="## Why\n\nThe checkout page shows the mean price beside the total.")
    assert look(pr).step == (3, "ally", "wait")
    host.work()
    assert look(pr).step == (0, "nobody", "none")


def test_the_check_has_the_json_in_every_state(server, model, github):
    def shown(pr, sha=None):
        status = json_in(pr.check(CHECK, sha).text)
        return status["result"], status["phase"], status["verdict"], status["next"]["actor"]

    pr = server.repo.open_pull(BROKEN, body=BODY, draft=True)
    server.work()
    assert shown(pr) == ("pending", "waiting", None, "author")
    pr.push({"a.py": "A = 1\n"})
    pr.ready()
    model.hold()
    github.webhooks.release()
    script = waiting(pr)
    script.says("Reviewing")
    assert shown(pr) == ("pending", "running", None, "ally")
    model.release()
    server.work()
    assert script.end().json == json_in(pr.check(CHECK).text)
    assert shown(pr) == ("blocked", "done", "blocked", "author")
    assert shown(pr, pr.heads[0]) == ("incomplete", "closed", None, "nobody")

    pr.comment("/ally override It ships today.")
    server.work()
    assert shown(pr) == ("passed", "done", "overridden", "nobody")
    assert json_in(pr.check(CHECK).text)["override"]["by"] == "maintainer"
    group = pr.enqueue()
    server.work()
    assert shown(pr, group.head) == ("passed", "merge_group", None, "nobody")
    pr.close()
    assert (look(pr).code, look(pr).json["phase"]) == (0, "closed")


def test_a_commits_earlier_pass_is_not_taken_for_another_pull_requests(host):
    pr = host.repo.open_pull(BROKEN, body=BODY, base=_parent(host.repo))
    pr.push({"total.py": None, "a.py": "A = 1\n"})
    host.work()
    assert look(pr).code == 0
    twin = host.repo.open_pull(head=pr.head, body=BODY)
    assert look(twin).step == (3, "ally", "wait")
    host.work()
    ends = [look(it) for it in (pr, twin)]
    assert [(it.step, it.json["number"]) for it in ends] == [
        ((1, "author", "fix"), twin.number)
    ] * 2


def _parent(repo):
    repo.commit("parent", {"parent.py": "print(missing)\n"})
    return "parent"


def test_advisory_mode_passes_only_a_finished_review_and_still_lists_its_findings(host):
    host.repo.commit("main", {".github/ally.yml": "review:\n  mode: advisory\n"})
    pr = host.repo.open_pull(BROKEN, body=BODY, draft=True)
    host.work()
    assert look(pr).step == (3, "author", "mark_ready")
    pr.ready()
    host.work()
    ended = look(pr)
    assert (ended.step, ended.json["verdict"]) == ((0, "author", "fix"), "blocked")
    assert (ended.json["advisory"], len(ended.json["findings"])) == (True, 1)


def test_a_pull_request_that_is_older_than_ally_waits_for_a_request(github, ally):
    pr = github.create_repo(installed=False).open_pull(BROKEN, body=BODY)
    pr.created_at = pr.updated_at = pr.created_at - 86_400
    pr.repo.install()
    ally.settle()
    ended = waited(pr)
    assert (ended.step, ended.json["waiting_for"]) == ((3, "author", "request_review"), "dormant")
    pr.comment(ended.json["next"]["comment"], by="author")
    assert waited(pr).step == (1, "author", "fix")
