"""The description check through the real server."""

import json

from markdown_it import MarkdownIt

from tests.app.features.description.cases import CASES
from tests.support.server import until

CHECK = "Ally description"
TEMPLATE = ".github/pull_request_template.md"
SEARCHED = "I searched the open PRs for duplicates"
FORM = f"## Summary\n\n## Risks (required)\n\n## Checklist\n\n- [ ] {SEARCHED}\n"
GOOD = f"## Summary\nRetries the upload.\n## Risks\nNone.\n- [x] {SEARCHED}\n"
NO_RISKS = GOOD.replace("None.", "")
UNTICKED = GOOD.replace("[x]", "[ ]")


def repository(github, name="org/widgets", files=None, **settings):
    config = {".github/ally.yml": json.dumps({"description": settings})} if settings else {}
    return github.create_repo(name, files={TEMPLATE: FORM, **config, **(files or {})})


def said(pr):
    """What Ally's comments show, without their markers."""
    comments = pr.comments_by(pr.github.app.bot)
    return [comment.body.partition("\n\n<!-- ally-")[0] for comment in comments]


def conclusion(pr):
    return pr.check(CHECK) and pr.check(CHECK).conclusion


def test_a_sample_of_the_labelled_cases(github, ally):
    opened = []
    for case in CASES[::4]:
        repo = repository(github, f"org/{case['id']}", {TEMPLATE: case["template"]})
        opened.append((case["expect"], repo.open_pull(title=case["title"], body=case["body"])))
    ally.settle()
    for expect, pr in opened:
        assert conclusion(pr) == ("success" if expect["ok"] else "failure")
        assert len(said(pr)) == (not expect["ok"])
        assert all(problem["about"] in said(pr)[0] for problem in expect["problems"])


def test_edits_pushes_and_redelivery_leave_one_comment_in_its_final_state(github, ally):
    pr = repository(github).open_pull(body=UNTICKED)
    ally.settle()
    assert conclusion(pr) == "failure"
    assert f"  - [x] {SEARCHED}" in said(pr)[0].splitlines()
    assert f"{pr.repo.url}/blob/HEAD/{TEMPLATE}" in said(pr)[0]
    pr.edit(body=NO_RISKS)
    ally.settle()
    assert "Risks" in said(pr)[0] and SEARCHED not in said(pr)[0]
    pr.push({"a.txt": "1\n"})
    pr.edit(body="")
    pr.push({"a.txt": "2\n"})
    pr.edit(body=GOOD)
    ally.settle()
    for delivery in list(github.webhooks.deliveries):
        github.webhooks.redeliver(delivery)
    ally.settle()
    assert (said(pr), conclusion(pr)) == (["The description is complete."], "success")


def test_a_good_description_gets_no_comment_and_costs_no_listing(github, ally):
    pr = repository(github).open_pull(body=GOOD)
    ally.settle()
    assert (said(pr), conclusion(pr)) == ([], "success")
    assert not [r for r in github.requests if r.path.endswith(("/files", "/pulls"))]


def test_a_slow_check_of_an_old_edit_neither_delays_nor_overwrites_a_newer_one(github, ally):
    repo = repository(github)
    slow = github.gate("GET", r"/pulls$")
    pr = repo.open_pull(body=UNTICKED)
    assert slow.reached.wait(30)
    pr.edit(body=GOOD)
    until(lambda: conclusion(pr) == "success")
    slow.release()
    ally.settle()
    assert (said(pr), conclusion(pr)) == ([], "success")


def test_the_result_appears_while_every_review_slot_is_busy(github, start_ally):
    ally = start_ally(ALLY_CONCURRENCY=1)
    repo = repository(github)
    fetch = github.gate("GET", r"/info/refs$")
    repo.open_pull({"a.py": "a = 1\n"}, body=GOOD)
    assert fetch.reached.wait(30)
    pr = repo.open_pull({"b.py": "b = 1\n"}, body=NO_RISKS)
    until(lambda: conclusion(pr) == "failure" and said(pr) and pr.check("Ally review"))
    assert pr.check("Ally review").status == "queued"
    fetch.release()
    ally.settle()


def test_the_owners_template_counts_if_it_is_public_and_the_repository_has_none(github, ally):
    inherited = {"PULL_REQUEST_TEMPLATE.md": "## Rollout (required)\n"}
    github.create_repo("open/.github", files=inherited, private=False)
    github.create_repo("shut/.github", files=inherited)
    inherits = github.create_repo("open/a", files={"a.txt": ""}).open_pull(body=GOOD)
    has_its_own = repository(github, "open/b").open_pull(body=GOOD)
    private = github.create_repo("shut/a", files={"a.txt": ""}).open_pull(body=GOOD)
    ally.settle()
    assert "Rollout" in said(inherits)[0]
    assert "/open/.github/blob/HEAD/PULL_REQUEST_TEMPLATE.md" in said(inherits)[0]
    assert conclusion(has_its_own) == conclusion(private) == "success"


def test_the_most_similar_template_on_the_default_branch_is_used(github, ally):
    release = "docs/PULL_REQUEST_TEMPLATE/release.md"
    repo = repository(github, files={release: "## Version\n## Sign-off (required)\n"})
    pr = repo.open_pull({release: "## Version\n"}, body="## Version\n2.0")
    ally.settle()
    assert "Sign-off" in said(pr)[0] and release in said(pr)[0] and "Risks" not in said(pr)[0]


def test_a_draft_waits(github, ally):
    pr = repository(github).open_pull(body="", draft=True)
    ally.settle()
    assert (said(pr), pr.check(CHECK).status) == ([], "queued")
    pr.ready()
    ally.settle()
    assert conclusion(pr) == "failure" and len(said(pr)) == 1


def test_exemptions_skip_the_description_and_not_the_code(github, ally):
    repo = repository(github, gate_review=True, exempt={"labels": ["Trivial"]})
    broken = {"a.py": "print(missing)\n"}
    bump = repo.open_pull(broken, author="dependabot[bot]", title="Bump a")
    labelled = repo.open_pull(broken, title="Tidy")
    ally.settle()
    labelled.label("trivial")
    ally.settle()
    assert said(bump) == [] and "dependency bot" in bump.check(CHECK).summary
    assert said(labelled) == ["The label `trivial` skips the description check."]
    for pr in (bump, labelled):
        assert (conclusion(pr), pr.check("Ally review").conclusion) == ("skipped", "failure")


def test_gate_review_holds_the_review_until_the_description_passes(github, ally):
    pr = repository(github, gate_review=True).open_pull({"a.py": "a = 1\n"}, body=NO_RISKS)
    ally.settle()
    assert pr.check("Ally review").conclusion is None and not pr.reviews
    assert "code review starts once it passes" in said(pr)[0]
    pr.edit(body=GOOD)
    ally.settle()
    assert pr.check("Ally review").conclusion == "neutral"


def test_a_tracker_link_is_in_the_check_and_only_advice_gets_a_comment(github, ally):
    repo = repository(github, trackers=[{"prefix": "BLO", "url": "https://t.example/{key}"}])
    pr = repo.open_pull({"a.py": "a = 1\n"}, branch="blo-7-retry", body=f"Refs BLO-7\n\n{GOOD}")
    ally.settle()
    assert said(pr) == []
    assert pr.check("Ally description").summary.startswith(
        "The description is complete. Tracked in [BLO-7](<https://t.example/BLO-7>)."
    )
    claims = f"- [x] I added tests\n\nCloses #9 AC2. Verified on exact head {pr.head}."
    pr.edit(body=GOOD + claims)
    pr.push({"a.py": "a = 2\n"})
    ally.settle()
    (comment,) = said(pr)
    assert conclusion(pr) == "success"
    for part in ("[BLO-7]", "`Refs #9`", "no test file changed", f"now `{pr.head[:7]}`"):
        assert part in comment


def test_closing_keywords_are_ignored_off_the_default_branch(github, ally):
    repo = repository(github)
    repo.commit("release", {"a.txt": "1\n"})
    pr = repo.open_pull(base="release", body=f"Does not fix #9.\n\n{GOOD}")
    ally.settle()
    assert said(pr) == []


def test_related_pull_requests_are_listed_with_the_unticked_search_box(github, ally):
    repo = repository(github)
    same_issue = repo.open_pull(title="Raise the timeout", body=f"Fixes #99\n\n{GOOD}")
    same_words = repo.open_pull(title="fix: retry failed uploads", body=GOOD)
    repo.open_pull(title="Add a dark theme for uploads", body=GOOD)
    pr = repo.open_pull(title="Retry an upload that fails", body=f"Refs #99\n\n{UNTICKED}")
    ally.settle()
    listed = [line for line in said(pr)[0].splitlines() if line.startswith("- #")]
    assert listed == [f"- #{same_issue.number}", f"- #{same_words.number}"]


def test_opt_in_rules_read_the_change(github, ally):
    files = {"package.json": '{"version": "1"}', "yarn.lock": ""}
    rules = {"tests_with_source": True, "lockfile_with_manifest": True, "title_pattern": "^feat"}
    repo = repository(github, files=files, rules=rules)
    added = {"package.json": '{"dependencies": {"a": "1"}}', "index.js": "run()\n"}
    wrong = repo.open_pull(added, title="Use a", body=GOOD)
    bump = repo.open_pull({"package.json": '{"version": "2"}'}, title="feat: 2", body=GOOD)
    ally.settle()
    assert all(part in said(wrong)[0] for part in ("`^feat`", "`index.js`", "`yarn.lock`"))
    assert (conclusion(wrong), conclusion(bump)) == ("failure", "success")


def test_echoed_text_stays_text(github, ally):
    body = f"Does not fix #9 @maintainer \\` !\\[x](https://example.org) &lt;b>\n\n{GOOD}"
    pr = repository(github).open_pull(body=body)
    ally.settle()
    shown = MarkdownIt().parse(said(pr)[0])
    parts = [part for token in shown for part in token.children or ()]
    assert {part.type for part in parts} == {"text", "code_inline"}
    assert [part.type for part in parts if "@maintainer" in part.content] == ["code_inline"]


def test_invalid_settings_pass_only_their_own_repair(github, ally):
    repo = repository(github, require={"sectoins": ["Rollout"]})
    pr = repo.open_pull(body=GOOD)
    repair = repo.open_pull({".github/ally.yml": "{}\n"}, body=GOOD)
    ally.settle()
    assert (conclusion(pr), conclusion(repair)) == ("action_required", "success")
    assert "sectoins" in pr.check(CHECK).summary


def test_a_check_that_cannot_be_made_says_so_and_can_be_re_run(github, ally):
    repo = repository(github)
    refusal = github.fail("GET", "pull_request_template.md$", 403, times=None)
    pr = repo.open_pull(body=GOOD)
    ally.settle()
    refusal.clear()
    assert conclusion(pr) == "action_required" and "GITHUB_FAILED" in pr.check(CHECK).summary
    pr.rerun_check(CHECK)
    ally.settle()
    assert conclusion(pr) == "success"
