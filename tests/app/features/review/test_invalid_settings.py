"""A change that breaks `ally.yml`, and what holds while it is broken."""

import pytest

from tests.support.github import Symlink
from tests.support.thread import BODY, CHECK, conclusion, dispositions, finding_id, standing

FILE = ".github/ally.yml"
LAX = "review:\n  block_on: never\n  ignore: [.github/]\n  lenses: {analyzers: false}\n"
LIMITED = "commands:\n  overriders: [maintainer]\n"
TYPO = "review:\n  efort: fast\n"


@pytest.mark.parametrize("before", ["review: {}\n", LAX])
def test_a_mistake_blocks_until_it_is_fixed_or_settled(reviewer, open_pull, before):
    pr = open_pull({FILE: TYPO}, settings=before)
    reviewer.settle()
    (comment,) = pr.review_comments
    assert (conclusion(pr), comment.path, comment.line) == ("failure", FILE, 2)
    assert "effort" in comment.body

    pr.push({"other.py": "value = 1\n"})
    reviewer.settle()
    assert (conclusion(pr), len(pr.review_comments)) == ("failure", 1)

    pr.push({FILE: "review:\n  effort: fast\n"})
    reviewer.settle()
    assert conclusion(pr) == "success"
    assert [state for _, _, state, _ in dispositions(standing(pr)[-1])] == ["fixed"]

    pr.push({FILE: "review: [\n"})
    reviewer.settle()
    _, comment = pr.review_comments
    assert conclusion(pr) == "failure"
    pr.comment(f"/ally dismiss {finding_id(comment)} the next change mends it")
    reviewer.settle()
    assert conclusion(pr) == "success"


def test_every_way_of_breaking_them_blocks(github, ally, open_pull):
    owners = github.create_repo("org/.github", files={FILE: "review: {}\n"})
    twin = open_pull({".github/ally.yaml": "review: {}\n"}, settings="review: {}\n")
    pulls = [
        twin,
        owners.open_pull({FILE: TYPO}, body=BODY),
        open_pull({FILE: b"# caf\xe9\nreview: {}\n"}),
        open_pull({FILE: "# padding\n" * 300_000}),
        open_pull({FILE: TYPO}, fork=True),
    ]
    ally.settle()
    assert [conclusion(pr) for pr in pulls] == ["failure"] * len(pulls)


def test_two_valid_edits_that_merge_into_a_mistake_block(ally, open_pull):
    start = "review:\n  effort: fast\n  auto: true\n"
    pr = open_pull({FILE: start + LIMITED}, settings=start, draft=True)
    pr.repo.commit("main", {FILE: LIMITED + start})
    pr.comment("/ally review")
    ally.settle()
    assert conclusion(pr) == "failure"
    assert "settings/invalid" in standing(pr)[-1].body


def test_a_repository_cannot_repair_its_owners_file(github, reviewer, model, open_pull):
    github.create_repo("org/.github", files={FILE: TYPO})
    pr = open_pull({FILE: "review: {}\n"})
    reviewer.settle()
    assert (conclusion(pr), conclusion(pr, "Ally description")) == ("action_required",) * 2
    assert model.requests == []


def test_limits_on_commands_hold_while_they_are_invalid(github, ally):
    histories = {
        "org/replaced": [LIMITED, TYPO, "not settings"],
        "org/widened": [LIMITED, TYPO + "commands:\n  overriders: [maintainer, author]\n"],
        "org/never-valid": [TYPO + LIMITED],
        "org/misspelt": ["comands:\n\toveriders: [maintainer  # not author\n"],
        "org/own-change": ["commands: {exclude_author: yes, dismissers: [a]\n"],
        "other/inherits": [TYPO],
        "org/unlimited": ["review: {}\n", TYPO + "# overriders: [maintainer]\n"],
    }
    github.create_repo("other/.github", files={FILE: LIMITED}).commit("main", {FILE: "a: ["})
    pulls = []
    for name, (first, *later) in histories.items():
        repo = github.create_repo(name, files={FILE: first})
        for version in later:
            repo.commit("main", {FILE: version})
        pulls.append(repo.open_pull({"new.py": "value = 1\n"}, body=BODY))

    def after_an_override(by):
        for pr in pulls:
            pr.comment("/ally override it is urgent", by=by)
        ally.settle()
        return [conclusion(pr) for pr in pulls]

    assert after_an_override("author") == ["action_required"] * 6 + ["neutral"]
    assert after_an_override("maintainer") == ["neutral"] * 7


def test_a_symlink_is_judged_by_its_target(ally, open_pull):
    linked = {FILE: Symlink("../shared.yml"), "shared.yml": "review: {}\n"}
    pulls = [
        open_pull({"shared.yml": LIMITED}, base_files=linked),
        open_pull({"shared.yml": TYPO}),
        open_pull({FILE: Symlink("other.yml"), ".github/other.yml": TYPO}),
    ]
    ally.settle()
    assert [conclusion(pr) for pr in pulls] == ["neutral", "failure", "failure"]


def test_an_exemption_passes_no_mistake(reviewer, model, open_pull):
    settings = "review:\n  exempt: {labels: [skip], authors: ['sync[bot]']}\n"
    labelled = open_pull({FILE: TYPO}, settings=settings, labels=["skip"])
    bots = open_pull({FILE: TYPO}, author="sync[bot]")
    reviewer.settle()
    assert (conclusion(labelled), conclusion(bots)) == ("failure", "failure")
    assert f"{FILE}:2" in bots.check(CHECK).summary
    labelled.push({FILE: settings + LIMITED})
    bots.comment("/ally override a newer Ally knows that key")
    reviewer.settle()
    assert (conclusion(labelled), conclusion(bots), model.requests) == ("skipped", "neutral", [])


def test_two_queued_edits_that_merge_into_a_mistake_fail_the_group(ally, open_pull):
    start = "review:\n  effort: fast\n  auto: true\n"
    pulls = [open_pull({FILE: it}, settings=start) for it in (start + LIMITED, LIMITED + start)]
    ally.settle()
    groups = [pr.enqueue() for pr in pulls]
    ally.settle()
    assert [conclusion(it) for it in groups] == ["neutral", "failure"]
    assert FILE in groups[1].check(CHECK).summary
