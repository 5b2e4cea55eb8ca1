"""What goes to the model on a follow-up."""

import pytest

from reviewers import engine
from reviewers.git.repository import Repository
from reviewers.markdown import render_report
from reviewers.types.problems import Problem
from reviewers.types.request import PullContext, Request
from reviewers.types.settings import ReviewRules
from tests.support.history import MODELS, History, states


def module(name, top="0", bottom="0", middle="0"):
    filler = "".join(f"{name}_{n} = {middle if n == 15 else n}\n" for n in range(30))
    return f"TOP = {top}\n{filler}BOTTOM = {bottom}\n"


def feature(number):
    step = "def step_{0}_{1}(values):\n    return [value * {1} for value in values if value]\n\n\n"
    return "".join(step.format(number, n) for n in range(12))


BASE = {"one.py": module("one"), "two.py": module("two")}
CHANGE = {"one.py": module("one", "1", "1"), "two.py": module("two", "2")}
EVERYTHING = {("one.py", "TOP = 1"), ("one.py", "BOTTOM = 1"), ("two.py", "TOP = 2")}


def read(model):
    """The added lines that the lenses were shown since the last look."""
    rows = [row for asked in model.asked("review") for row in asked.rows if row.mark == "+"]
    model.requests.clear()
    return {(row.path, row.text) for row in rows}


@pytest.fixture
async def pull(modelled, model):
    assert (await modelled.open(BASE).push(CHANGE)).verdict == "clear"
    assert read(model) == EVERYTHING
    return modelled


async def test_one_file_of_thirty_costs_a_fifth_at_most_and_a_rebase_nothing(modelled, model):
    await modelled.open(BASE).push({f"part{n}.py": feature(n) for n in range(30)})
    first = model.prompt_size
    await modelled.push({"part7.py": feature(7) + "LAST = 1\n"})
    assert 0 < model.prompt_size - first <= first / 5
    model.requests.clear()
    modelled.rebase({"one.py": module("one", "5")})
    report = await modelled.review()
    assert (model.requests, report.verdict, report.carried) == ([], "clear", True)
    assert f"same as at `{modelled.reports[1].head[:7]}`" in render_report(report)
    assert len(modelled.ledger.model_dump_json(exclude_defaults=True)) < 30 * 250


async def test_a_rebase_carries_a_blocked_verdict_too(modelled, model):
    model.finds("TOP = 1")
    await modelled.open(BASE).push(CHANGE)
    await modelled.push({"three.py": "x = 1\n"})
    model.requests.clear()
    modelled.rebase({"four.py": "x = 1\n"})
    report = await modelled.review()
    assert (model.requests, report.verdict, states(report)) == ([], "blocked", ["still-present"])


async def test_only_new_hunks_are_read_and_indentation_counts(pull, model):
    await pull.push({"one.py": module("one", "1", " 1")})
    assert read(model) == {("one.py", "BOTTOM =  1")}


async def test_a_file_that_both_sides_changed_is_read_again(pull, model):
    pull.rebase({"one.py": module("one", middle="99")})
    assert not (await pull.review()).carried
    assert {path for path, _ in read(model)} == {"one.py"}


async def test_a_reverted_hunk_or_file_has_what_stays_read_again(pull, model):
    assert not (await pull.push({"one.py": module("one", "0", "1")})).carried
    assert read(model) == {("one.py", "BOTTOM = 1")}
    model.fail(400)
    assert (await pull.push({"one.py": BASE["one.py"]})).verdict == "incomplete"
    model.reset()
    model.requests.clear()
    assert (await pull.review()).verdict == "clear"
    assert read(model) == {("two.py", "TOP = 2")}


@pytest.mark.parametrize(
    "fields", [{"pull_context": PullContext(focus="Any races?")}, {"again": True}, {"full": True}]
)
async def test_a_request_can_have_the_same_change_read_again(pull, model, fields):
    assert not (await pull.review(**fields)).carried
    assert read(model) == EVERYTHING


@pytest.mark.parametrize(
    ("fields", "verdict"),
    [
        ({"models": None}, "analyzed"),
        ({"withheld": Problem(code="AWAITING_MAINTAINER")}, "incomplete"),
        ({"rules": ReviewRules(lenses={"errors": False})}, "clear"),
        ({"rules": ReviewRules(effort="fast")}, "clear"),
    ],
)
async def test_a_less_thorough_review_does_not_count_later(modelled, model, fields, verdict):
    first = await modelled.open(BASE).push(CHANGE, **fields)
    assert first.verdict == verdict
    assert first.unread == (tuple(CHANGE) if verdict == "incomplete" else ())
    assert bool(read(model)) == (verdict == "clear")
    assert (await modelled.review()).verdict == "clear"
    assert read(model) == EVERYTHING


async def test_what_a_failed_review_left_unread_is_read_with_the_next_push(pull, model):
    model.fail(400)
    report = await pull.push({"two.py": module("two", "3")})
    assert (report.verdict, report.unread) == ("incomplete", ("two.py",))
    model.reset()
    model.requests.clear()
    assert (await pull.push({"three.py": "x = 1\n"})).verdict == "clear"
    assert read(model) == {("two.py", "TOP = 3"), ("three.py", "x = 1")}


async def test_unchanged_code_yields_no_new_suggestion(modelled, model):
    await modelled.open(BASE).push({"part.py": feature(1)})
    model.finds("step_1_2(", "suggestion", "The name says little.")
    model.finds("LAST", "suggestion", "Nothing uses this constant.")
    report = await modelled.push({"part.py": feature(1) + "LAST = 1\n"})
    assert [finding.message for finding in report.findings] == ["Nothing uses this constant."]
    assert (await modelled.push({"part.py": feature(1) + "LAST = 2\n"})).findings == ()


async def test_an_estimate_calls_no_model(modelled, model):
    modelled.open(BASE).repo.commit(CHANGE)
    async with Repository(modelled.repo.git_dir) as repo:
        usage = await engine.estimate(repo, Request(base="main", head="topic", models=MODELS))
    assert (usage.tokens > 0, model.requests) == (True, [])


async def test_a_stack_that_is_squashed_retargeted_and_restacked(modelled, model):
    repo = modelled.repo
    repo.commit(BASE)
    model.finds("TOP = 1", message="The parent's defect.")
    work = {
        "a": {"one.py": module("one", "1"), "a.py": "print(undefined)\n"},
        "b": {"one.py": module("one", "1", "2"), "b.py": "B = 1\n"},
        "c": {"c.py": "C = 1\n"},
    }
    pulls = []
    for name, base in zip(work, ["main", "a", "b"], strict=True):
        pulls.append(History(repo, name, base, MODELS).open())
        await pulls[-1].push(work[name])
    a, b, c = pulls
    assert len(a.reports[0].open_blocking) == 2
    model.requests.clear()

    def restack(name, onto):
        repo.git("checkout", "--quiet", "-B", name, onto)
        repo.commit(work[name], f"Restack on {onto}")

    def squash(name):
        repo.checkout("main")
        repo.commit(work[name], f"Squash {name}")

    squash("a")
    b.base = "main"
    assert [skipped.path for skipped in (await b.review()).skipped] == ["a.py"]
    restack("b", "main")
    await b.review()
    await c.review()
    restack("c", "b")
    await c.review()
    squash("b")
    c.base = "main"
    await c.review()
    restack("c", "main")
    await c.review()

    assert model.requests == []
    for report in (*b.reports, *c.reports):
        assert (report.verdict, report.findings, report.dispositions) == ("clear", (), ())


async def test_a_retarget_that_brings_in_unmerged_work_has_it_read(modelled, model):
    parent = History(modelled.repo, "parent").open(BASE)
    parent.repo.commit({"a.py": "print(undefined)\n"})
    modelled.base = "parent"
    assert (await modelled.open().push(CHANGE)).verdict == "clear"
    read(model)
    modelled.base = "main"
    assert (await modelled.review()).verdict == "blocked"
    assert read(model) == {("a.py", "print(undefined)")}
    modelled.base = "parent"
    report = await modelled.review()
    assert (report.verdict, states(report)) == ("clear", ["no-longer-applicable"])
