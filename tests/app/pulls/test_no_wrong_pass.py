"""Ways in which an unread or blocked head could come to pass."""

from app.jobs import queue
from tests.support.credentials import github_token
from tests.support.github import Symlink
from tests.support.server import until
from tests.support.sweep import sweep, unannounced
from tests.support.thread import BODY, CHECK, conclusion, finding_id

SETTINGS = ".github/ally.yml"
EXEMPT = "review:\n  exempt: {labels: [skip], base_branches: [release]}\n"
BROKEN = "print(missing)\n"


def test_an_exemption_ends_when_its_base_drops_a_blocked_commit(ally, open_pull):
    pr = open_pull({"new.py": BROKEN}, settings=EXEMPT)
    repo, blocked = pr.repo, pr.head
    ally.settle()
    pr.close()
    repo.set_branch("release", blocked)
    on_top = open_pull({"other.py": "value = 1\n"}, base="release")
    ally.settle()
    assert conclusion(on_top) == "skipped"

    repo.set_branch("release", repo.head)
    ally.settle()
    assert conclusion(on_top) == "failure"


def test_an_exemption_passes_no_commit_that_was_blocked_elsewhere(ally, open_pull):
    pr = open_pull({"new.py": BROKEN}, settings=EXEMPT)
    repo, blocked = pr.repo, pr.head
    repo.set_branch("release", repo.head)
    ally.settle()
    pr.close()
    later = open_pull({"other.py": "value = 1\n"}, head=blocked, labels=["skip"])
    unrelated = open_pull({"unrelated.py": BROKEN}, base="release")
    ally.settle()
    assert (conclusion(later), conclusion(unrelated)) == ("failure", "skipped")

    later.close()
    pr.reopen()
    pr.push({"new.py": "value = 1\n"})
    ally.settle()
    unfixed = repo.open_pull(head=blocked, base="release", body=BODY)
    ally.settle()
    assert (conclusion(pr), conclusion(unfixed)) == ("neutral", "failure")

    unfixed.close()
    own = open_pull({"own.py": BROKEN})
    first = own.head
    for step in (lambda: own.push({"own.py": "value = 1\n"}), lambda: own.label("skip")):
        ally.settle()
        step()
    own.force_push(to=first)
    ally.settle()
    assert conclusion(own) == "failure"


def test_a_person_does_not_get_the_exemption_of_a_bot_with_that_name(ally, open_pull):
    exempt = "exempt: {authors: ['author[bot]']}"
    settings = f"review:\n  {exempt}\ndescription:\n  {exempt}\n"
    pr = open_pull({"new.py": BROKEN}, settings=settings, body="")
    ally.settle()
    assert (conclusion(pr), conclusion(pr, "Ally description")) == ("failure", "failure")


def test_an_exempt_head_is_read_however_ally_learns_of_it(ally, github, open_pull):
    typo = {SETTINGS: "reveiw: {}\n"}
    pushed = open_pull(settings=EXEMPT, labels=["skip"])
    draft = open_pull(typo, labels=["chore"], draft=True)
    ally.settle()
    with unannounced(github):
        pushed.push(typo)
    pushed.comment("/ally help")
    ally.settle()
    pushed.repo.commit(
        "main", {"app.py": "value = 1\n", SETTINGS: EXEMPT.replace("skip", "skip, chore")}
    )
    sweep(ally)
    assert (conclusion(pushed), conclusion(draft)) == ("failure", "failure")


def test_a_verdict_that_counts_again_is_compared_with_the_base(ally, github, open_pull):
    repo = open_pull().repo
    clean = repo.head
    repo.commit("main", {"dropped.py": BROKEN})
    pr = open_pull({"own.py": "value = 1\n"})
    ally.settle()
    pr.close()
    ally.settle()
    repo.set_branch("main", clean)
    sweep(ally)
    with unannounced(github):
        pr.reopen()
    pr.label("ready")
    ally.settle()
    sweep(ally)
    assert conclusion(pr) == "failure"


def test_so_is_one_that_a_cancelled_review_uncovers(reviewer, model, open_pull):
    repo = open_pull(draft=True).repo
    clean = repo.head
    repo.commit("main", {"dropped.py": BROKEN})
    reviewer.settle()
    pr = open_pull({"own.py": "value = 1\n"})
    first = pr.head
    reviewer.settle()
    model.hold()
    pr.push({"own.py": "value = 2\n"})
    model.wait_for(2)
    repo.set_branch("main", clean)
    until(lambda: reviewer.database.read_now(queue.has, types=["compare"], states=["done"]))
    with unannounced(pr.github):
        pr.force_push(to=first)
    pr.convert_to_draft()
    reviewer.settle()
    assert conclusion(pr) == "queued"


def test_a_reopened_finding_takes_back_the_pass_of_an_earlier_head(reviewer, model, open_pull):
    pr = open_pull({"new.py": BROKEN})
    first = pr.head
    reviewer.settle()
    finding = finding_id(pr.review_comments[0])
    pr.comment(f"/ally dismiss {finding} the name is injected\n/ally pause")
    reviewer.settle()
    assert conclusion(pr) == "success"
    model.hold()
    pr.push({"other.py": "value = 1\n"})
    pr.comment(f"/ally reopen {finding}")
    model.wait_for(2)
    pr.force_push(to=first)
    reviewer.settle()
    assert conclusion(pr) == "queued"


def test_a_credential_that_was_pushed_away_blocks_a_new_pull_request_too(ally, open_pull):
    pr = open_pull({"key.py": f"KEY = '{github_token()}'\n", "new.py": "value = 1\n"})
    ally.settle()
    pr.force_push({"key.py": None})
    ally.settle()
    assert conclusion(pr) == "failure"
    pr.close()
    again = pr.repo.open_pull(head=pr.head, body=BODY)
    ally.settle()
    assert conclusion(again) == "failure"


def test_a_link_or_mark_on_the_base_that_brings_a_file_into_scope_brings_a_review(ally, open_pull):
    base = {".gitattributes": "api.py linguist-generated\n", "data.csv": "a\n", "api.py": ""}
    marked = open_pull({"api.py": BROKEN}, base_files=base)
    linked = open_pull({"data.csv": BROKEN})
    other = open_pull()
    ally.settle()
    assert (conclusion(marked), conclusion(linked)) == ("skipped", "skipped")
    runs = list(other.repo.check_runs[other.head])
    other.repo.commit("main", {".gitattributes": "", "run.py": Symlink("data.csv")})
    ally.settle()
    assert conclusion(marked) == "failure"
    assert conclusion(linked) != "skipped"
    assert other.repo.check_runs[other.head] == runs


def test_a_history_too_large_to_search_blocks_until_it_is_dismissed(ally, open_pull):
    large = {f"notes/{number}.txt": str(number) for number in range(1_001)}
    pr = open_pull(large, settings="review:\n  ignore: ['.*']\n", draft=True)
    pr.push(dict.fromkeys(large) | {"new.py": "value = 1\n"})
    pr.ready()
    ally.settle()
    assert conclusion(pr) == "failure"
    assert "only part" in pr.reviews[0].body + pr.check(CHECK).summary
    pr.comment("/ally dismiss critical 1 I searched it with another tool")
    ally.settle()
    assert conclusion(pr) == "neutral"
    more = {path: f"{text}!" for path, text in large.items()}
    with unannounced(pr.github):
        pr.push(more)
    pr.push(dict.fromkeys(large))
    ally.settle()
    assert conclusion(pr) == "neutral"


def test_an_exempt_head_waits_while_git_is_down(ally, github, open_pull):
    outage = github.fail("GET", r"/info/refs$", 500, times=None)
    pr = open_pull(settings=EXEMPT, labels=["skip"])
    ally.settle()
    assert (conclusion(pr), pr.check(CHECK).title) == ("queued", "Reading the commits")
    outage.clear()
    sweep(ally)
    assert conclusion(pr) == "skipped"
