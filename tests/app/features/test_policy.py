"""An owner's policy, through the real server."""

import re

from tests.support.server import until
from tests.support.sweep import post_sweep, said
from tests.support.thread import BODY, conclusion, reports

FILE = ".github/ally.yml"
BROKEN = {"new.py": "value = missing\n"}


def answer(ally, pr, text, by="maintainer"):
    pr.comment(text, by=by)
    ally.settle()
    return pr.comments_by(pr.github.app.bot)[-1].body


def test_an_enforced_key_holds_and_a_weakening_is_reported(github, ally, open_pull):
    github.create_repo("org/.github", {FILE: "enforce: [review.block_on]"})
    lax = "review: {block_on: never, mode: advisory, paths: [{match: '*', block_on: never}]}"
    pr = open_pull(BROKEN, settings=lax)
    weaker = open_pull({FILE: "review: {ignore: [src/], block_on: critical, effort: thorough}"})
    ally.settle()
    assert conclusion(pr) == "failure"
    assert "Weakens" not in reports(pr)[-1].body
    [line] = [it for it in reports(weaker)[-1].body.splitlines() if "Weakens Ally's" in it]
    assert line.endswith(": `review.ignore` gains `src/`.")

    shown = answer(ally, pr, "/ally config")
    assert "block_on: important" in shown
    for key in ("review.block_on", "review.mode", "review.paths[].block_on"):
        assert f"- `{key}`: it would override what the owner enforces." in shown


def test_a_private_owner_repository_is_obeyed_and_never_quoted(github, ally):
    policy = "enforce: [commands]\ncommands: {overriders: [org/skunkworks]}\n"
    owner = github.create_repo("org/.github", {FILE: policy + "review: {ignore: [skunkworks/]}"})
    repo = github.create_repo(files={FILE: "review: {ignore: []}"}, private=False)
    pr, cleared = repo.open_pull(BROKEN, body=BODY), repo.open_pull({FILE: None}, body=BODY)
    assert "is private and this one is public" in answer(ally, pr, "/ally config")
    assert "could not look up one of its teams" in answer(ally, pr, "/ally override Now.")
    assert "`review.ignore` is relaxed" in reports(cleared)[-1].body
    owner.commit("main", {FILE: policy + "review: {effort: skunkworks}"})
    assert "its mistake is not quoted here" in answer(ally, pr, "/ally config")
    answer(ally, pr, "/ally override Now.")
    assert conclusion(pr) == "failure"

    pr.push({"other.py": "value = 1\n"})
    ally.settle()
    written = [it.body for it in github.requests if it.method != "GET"]
    assert "CONFIG_INVALID" in str(written)
    assert "skunkworks" not in str(written)


def test_a_team_decides_who_may_override(github, ally, open_pull):
    github.teams["org/core"] = {"lead": "active", "invited": "pending"}
    settings = "commands: {overriders: ['@Org/Core'], dismissers: [org/gone, other/core]}"
    pr = open_pull(BROKEN, settings=settings)
    for login in ("lead", "invited"):
        pr.repo.grant(login, "write")
    ally.settle()
    for login in ("maintainer", "invited"):
        refused = answer(ally, pr, "/ally override Now.", by=login)
        assert "`commands.overriders` limits" in refused
        assert "look up" not in refused
    refused = answer(ally, pr, "/ally dismiss new.py:1 Fine.", by="lead")
    assert "`org/gone`, so nobody counts as a member: the organisation has no team" in refused
    assert "`other/core`, so nobody counts as a member: the team is not in" in refused

    del github.app.permissions["members"]
    github.expire_tokens()
    assert "`members: read`" in answer(ally, pr, "/ally override Now.", by="lead")
    github.app.permissions["members"] = "read"
    github.expire_tokens()
    outage = github.fail("GET", r"/memberships/", 422, times=None)
    assert "GitHub failed to answer" in answer(ally, pr, "/ally override Now.", by="lead")
    assert conclusion(pr) == "failure"
    outage.clear()
    github.fail("GET", r"/memberships/", 404)
    answer(ally, pr, "/ally override Now.", by="lead")
    assert conclusion(pr) == "neutral"


def test_a_refused_request_for_a_teams_review_is_shown(github, reviewer, model, open_pull):
    del github.app.permissions["members"]
    model.hold()
    pr = open_pull(settings="sweep: {remind_after: 0s, reviewers: [maintainer, org/core]}")
    pr.repo.teams.add("core")
    until(lambda: pr.check("Ally review") and conclusion(pr) == "in_progress")
    post_sweep(reviewer)
    [reminder] = until(lambda: said(pr, "GitHub refused to request a review from `org/core`"))
    assert "`members: read`" in reminder.body
    assert "asked for a review from `maintainer`." in reminder.body


def test_analyzer_rules_are_switched_off_or_lowered(github, ally, open_pull):
    token = "ghp_" + "k3Jq9Zx7Lm2Vb8Nc4Rt6Yw1Pd5Hs0Gf7UaEi"
    pr = open_pull({"new.py": f"value = missing\nsame = value is 'a'\ntoken = '{token}'\n"})
    ally.settle()
    assert (conclusion(pr), len(pr.review_comments)) == ("failure", 3)
    rules = "{Ruff/F821: off, ruff/F632: suggestion, secrets: suggestion}"
    pr.repo.commit("main", {FILE: f"review: {{analyzer_rules: {rules}}}"})
    pr.comment("/ally review")
    later = open_pull({"later.py": "value = absent\nsame = value is 'b'\n"})
    ally.settle()
    assert (conclusion(pr), conclusion(later)) == ("neutral", "neutral")
    assert "switch this rule off" in reports(pr)[-1].body
    assert "later.py:2" in reports(later)[-1].body
    assert "absent" not in reports(later)[-1].body


def test_the_owner_supplies_lenses_and_guidelines(github, reviewer, model):
    lenses = ".github/ally/lenses"
    supplied = {
        FILE: "enforce: [review.lenses.money]",
        f"{lenses}/Money.md": "Owner: no float holds money.",
        f"{lenses}/style.md": "Owner: short names.",
        f"{lenses}/README.md": "Owner: not a lens.",
        ".github/ally/REVIEW.md": "\ufeffOwner: log no addresses.\r\n",
    }
    owner = github.create_repo("org/.github", supplied)
    own = {
        FILE: "review: {lenses: {money: off}}",
        f"{lenses}/money.md": "Own: anything goes.",
        f"{lenses}/style.md": "Own: long names.",
    }
    pr = github.create_repo(files=own).open_pull({"pay.py": "price = 1.5\n"}, body=BODY)
    reviewer.settle()

    def given():
        prompts = " ".join(it.prompt for it in model.asked("review"))
        model.requests.clear()
        return set(re.findall(r"(?:Owner|Own): [a-z ]+", prompts))

    assert given() == {"Owner: no float holds money", "Owner: log no addresses", "Own: long names"}
    assert "money" in reports(pr)[-1].body

    public = github.create_repo("org/site", private=False).open_pull({"a.py": "a = 1\n"}, body=BODY)
    reviewer.settle()
    assert (given(), conclusion(public)) == (set(), "success")

    owner.commit("main", {f"{lenses}/dates.md": "Owner: dates have zones."})
    pr.push({"other.py": "other = 1\n"})
    reviewer.settle()
    assert any("price = 1.5" in it.prompt for it in model.asked("review"))
    assert "Owner: dates have zones" in given()
    owner.commit("main", {".github/ally/REVIEW.md": "x" * 70_000})
    assert "larger than 64 KB" in answer(reviewer, pr, "/ally config")
