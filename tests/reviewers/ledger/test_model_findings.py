"""The ledger with a scripted model."""

import pytest

from reviewers.markdown import inline_comments, render_report
from reviewers.types.host import Host
from reviewers.types.request import PullContext, Remark
from reviewers.types.settings import ReviewRules
from tests.support.history import dispositions, states

BASE = {"stats.py": "def size(values):\n    return len(values)\n", "notes.py": "NOTE = 1\n"}
MEAN = "\n\ndef mean(values):\n    total = sum(values)\n    return total / len(values)\n"
BUGGY = {"stats.py": BASE["stats.py"] + MEAN}
DEFECT = "total / len(values)"
MESSAGE = "An empty list causes a division by zero."
EDITED = {"stats.py": BUGGY["stats.py"].replace(DEFECT, "total / max(len(values), 1)")}
GUARDED = {"stats.py": BUGGY["stats.py"].replace("    total =", "    assert values\n    total =")}
ELSEWHERE = {"notes.py": "NOTE = 1\nNEVER_EMPTY = True\n"}


@pytest.fixture
async def pull(modelled, model):
    model.finds(DEFECT, message=MESSAGE)
    assert (await modelled.open(BASE).push(BUGGY)).verdict == "blocked"
    model.reset()
    return modelled


async def test_five_heads(modelled, model):
    limit = "".join(f"STEP_{n} = {n}\n" for n in range(12)) + "LIMIT = {}\n"
    pull = modelled.open(BASE | {"limits.py": limit.format(10)})
    model.finds(DEFECT, "critical", MESSAGE)
    model.finds("LIMIT = -1", "important", "A negative limit rejects every request.")
    model.finds("LIMIT = 0", "important", "The merge lost the limit, so no job can start.")
    model.finds("total = sum", "suggestion", "The variable is needless.")
    first = await pull.push(BUGGY | {"limits.py": limit.format(-1)})
    model.rules("fixed", "max(len", about="division")
    model.rules("fixed", "LIMIT = 20", about="negative")
    second = await pull.push(EDITED | {"limits.py": limit.format(20)})
    third = await pull.push({"notes.py": "NOTE = 2\n"})
    pull.rebase({"limits.py": limit.format(15)}, resolved={"limits.py": limit.format(0)})
    fourth = await pull.review()
    model.rules("fixed", "LIMIT = 25", about="merge")
    fifth = await pull.push({"limits.py": limit.format(25)})

    assert [r.verdict for r in pull.reports] == ["blocked", "clear", "clear", "blocked", "clear"]
    assert [states(r) for r in pull.reports] == [[], ["fixed", "fixed"], [], [], ["fixed"]]
    assert [len(r.findings) for r in pull.reports] == [3, 0, 0, 1, 0]
    inline = [c.finding_id for r in pull.reports for c in inline_comments(r, suggestions=True)]
    assert sorted(inline) == sorted(entry.id for entry in pull.ledger.entries)
    assert f"- prior:{first.head[:7]} critical 1 — fixed — `stats.py:7` — " in render_report(second)
    assert f"- prior:{fourth.head[:7]} important 1 — fixed — " in render_report(fifth)
    assert third.since == second.head


async def test_a_finding_without_a_ruling_still_blocks(pull, model):
    report = await pull.push(EDITED)
    assert (report.verdict, dispositions(report)) == ("blocked", [("still-present", "stats.py", 7)])
    assert (await pull.review(full=True)).verdict == "blocked"
    assert (await pull.review(models=None)).verdict == "blocked"
    model.rules("fixed", "max(len")
    assert (await pull.review()).verdict == "clear"


async def test_nothing_is_fixed_when_no_code_changed(pull, model):
    model.rules("fixed", DEFECT)
    await pull.review(again=True)
    await pull.review(pull_context=PullContext(focus="Is it fixed?"))
    await pull.review(full=True)
    await pull.push({})
    for report in pull.reports:
        assert [finding.message for finding in report.open_blocking] == [MESSAGE]


async def test_a_resumed_review_lists_what_its_first_attempt_found(modelled, model):
    model.fail(400)
    first = await modelled.open(BASE).push(BUGGY | {"notes.py": "NOTE = nope\n"})
    assert (first.verdict, len(first.findings), len(first.unread)) == ("blocked", 1, 2)
    model.reset()
    model.finds(DEFECT, message=MESSAGE)
    second = await modelled.review()
    assert (second.findings[0], second.unread) == (first.findings[0], ())
    assert [comment.path for comment in inline_comments(second, suggestions=True)] == ["stats.py"]
    assert modelled.ledger.find("important 2")[0].finding == second.findings[1]


async def test_a_full_review_can_take_a_finding_back(pull, model):
    model.rules("no-longer-applicable", DEFECT)
    assert (await pull.review(again=True)).verdict == "blocked"
    assert (await pull.review(full=True)).verdict == "clear"
    assert (await pull.push({"notes.py": "NOTE = 2\n"})).verdict == "clear"


@pytest.mark.parametrize(
    ("fix", "proof"), [(EDITED, "max(len"), (GUARDED, "assert"), (ELSEWHERE, "NEVER_EMPTY")]
)
async def test_a_reverted_fix_reopens_though_no_model_reports_it(pull, model, fix, proof):
    model.rules("fixed", proof)
    assert (await pull.push(fix)).verdict == "clear"
    model.reset()
    assert (await pull.push({"other.py": "x = 1\n"})).verdict == "clear"
    report = await pull.push(BASE | BUGGY)
    assert (report.verdict, report.reopened) == ("blocked", (pull.reports[0].findings[0].id,))
    assert inline_comments(report, suggestions=True) == []


async def test_a_fix_that_is_rewritten_stays_fixed(pull, model):
    model.rules("fixed", "assert")
    await pull.push(GUARDED)
    report = await pull.push({"stats.py": GUARDED["stats.py"].replace("t values", "t any(values)")})
    assert (report.verdict, report.dispositions) == ("clear", ())


async def test_a_finding_follows_its_code_to_another_file(pull):
    report = await pull.push({"stats.py": BASE["stats.py"], "mean.py": MEAN})
    assert dispositions(report) == [("still-present", "mean.py", 5)]
    report = await pull.push({"mean.py": None, "average.py": MEAN.replace(" / ", " // ")})
    assert dispositions(report) == [("still-present", "average.py", 5)]


@pytest.mark.parametrize("content", [None, BASE["stats.py"]])
async def test_a_file_that_is_deleted_or_restored_needs_no_ruling(pull, content):
    report = await pull.push({"stats.py": content} | ELSEWHERE)
    assert (report.verdict, states(report)) == ("clear", ["no-longer-applicable"])
    assert (await pull.push(BUGGY)).verdict == "blocked"


async def test_code_that_reached_the_base_is_no_longer_this_changes(pull):
    longer = {"stats.py": BUGGY["stats.py"] + "\n\nZERO = 0\n"}
    await pull.push(longer)
    pull.rebase(BUGGY, resolved=longer)
    assert states(await pull.review()) == ["no-longer-applicable"]


async def test_a_finding_about_a_deletion_stays_open(modelled, model):
    model.finds("NOTE", message="Other modules still import this.", mark="-")
    assert (await modelled.open(BASE).push({"notes.py": None})).verdict == "blocked"
    model.reset()
    assert states(await modelled.push(BUGGY)) == ["still-present"]
    assert states(await modelled.push({"notes.py": BASE["notes.py"]})) == ["no-longer-applicable"]


async def test_a_dismissed_defect_stays_away_in_other_words_but_another_is_new(pull, model):
    pull.settle(pull.reports[0].findings[0])
    other = "Floats accumulate rounding drift for money amounts."
    model.finds(DEFECT, "important", "Raises ZeroDivisionError given no elements.", lens="errors")
    model.finds(DEFECT, "important", other)
    model.judges("ZeroDivisionError", same_as=MESSAGE)
    report = await pull.push({"stats.py": "import os\n" + BUGGY["stats.py"]}, full=True)
    assert [finding.message for finding in report.findings] == [other]


async def test_an_analyzer_and_a_lens_on_one_defect_make_one_finding(modelled, model):
    model.finds("totl", message="`totl` is never defined, so every call raises NameError.")
    buggy = {"stats.py": BUGGY["stats.py"].replace("return total", "return totl")}
    report = await modelled.open(BASE).push(buggy)
    assert [finding.rule for finding in report.findings] == ["ruff/F821"]
    assert (await modelled.push(BUGGY)).verdict == "clear"


async def test_a_suggestion_does_not_hide_a_later_blocking_finding(modelled, model):
    model.finds(DEFECT, "suggestion", "Mind the division.")
    await modelled.open(BASE).push(BUGGY)
    model.reset()
    model.finds(DEFECT, "critical", MESSAGE)
    assert (await modelled.review(again=True)).verdict == "blocked"


async def test_secrets_reach_neither_the_report_nor_the_ledger(modelled, model):
    token = "ghp_" + "Zx81KqLm3Vt7RbN2cYw9HdUe5JsAo6PfGi4T"
    model.finds(DEFECT, message=f"It leaks {token}.", remedy=token, replacement=f"    '{token}'")
    model.says(summary=f"Uses {token}.")
    report = await modelled.open(BASE).push(BUGGY | {"key.py": f"KEY = '{token}'\n"})
    assert len(report.findings) == 2
    assert token not in report.model_dump_json() + modelled.ledger.model_dump_json()


async def test_a_defect_that_a_thread_has_raised_blocks_in_one_line(modelled, model):
    model.finds(DEFECT, message=MESSAGE)
    model.judges(same_as="p1")
    thread = Remark(source="maintainer", text=MESSAGE, path="stats.py", line=7)
    report = await modelled.open(BASE).push(BUGGY, pull_context=PullContext(threads=(thread,)))
    assert report.verdict == "blocked"
    assert inline_comments(report, suggestions=True) == []
    shown = render_report(report).partition("<details>")[0]
    assert "`stats.py:7` — Confirms the open thread by `maintainer`. (" in shown
    assert MESSAGE not in shown
    assert "Correct it." not in shown


async def test_a_finding_stays_in_a_file_that_is_too_slow_to_parse(modelled, model):
    mean = "fn mean(v: &[u32]) -> u32 {\n    sum(v) / size(v)\n}\n"
    model.finds("/ size(v)", message=MESSAGE)
    await modelled.open(BASE).push({"stats.rs": mean})
    model.reset()
    model.rules("fixed", "max(size", about="copy.rs")
    slow = {"stats.rs": mean + "*};" * 30_000, "copy.rs": mean.replace("size(v)", "max(size, 1)")}

    report = await modelled.push(slow, host=Host(cpu_seconds=1.2))

    assert dispositions(report) == [("still-present", "stats.rs", 2)]


RENAMED = BUGGY["stats.py"].replace("def mean", "def average")
SOUND_MEAN = "\n\ndef mean(values):\n    return fmean(values or [0])\n"
GUARDED_MEAN = MEAN.replace("    return", "    values = values or [0]\n    return")


@pytest.mark.parametrize(
    ("files", "places"),
    [
        ({"stats.py": RENAMED, "new.py": SOUND_MEAN}, {("stats.py", 7)}),
        (BASE | {"moved.py": RENAMED, "new.py": SOUND_MEAN}, {("moved.py", 7)}),
        ({"stats.py": RENAMED, "new.py": GUARDED_MEAN}, {("stats.py", 7), ("new.py", 6)}),
        ({"stats.py": RENAMED + GUARDED_MEAN}, {("stats.py", 7), ("stats.py", 13)}),
    ],
    ids=["renamed", "renamed and moved", "a guarded copy", "a guarded copy in its file"],
)
async def test_a_function_that_takes_its_old_name_does_not_settle_it(pull, model, files, places):
    model.rules("fixed", "or [0]", about="new.py")
    for more in ({}, ELSEWHERE):
        report = await pull.push(files | more, rules=ReviewRules(lenses={"analyzers": False}))
        assert [{(it.path, it.line) for it in f.places} for f in report.open_blocking] == [places]
