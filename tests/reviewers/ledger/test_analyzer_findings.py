"""The ledger with no model."""

import pytest

from reviewers import analyzers
from reviewers.analyzers.analyzer import AnalyzerError
from reviewers.markdown import inline_comments
from reviewers.types.settings import ReviewRules
from tests.support.history import dispositions, states

BASE = {"cart.py": "".join(f"PRICE_{n} = {n}\n" for n in range(40))}
BUG = "\n\ndef total(items):\n    return sum(items) + shiping\n"
FIX = BUG.replace("shiping", "PRICE_1")
BUGGY = {"cart.py": BASE["cart.py"] + BUG}
PADDING = "".join(f"EXTRA_{n} = {n}\n" for n in range(20))


def twins(first="missing", second="missing"):
    body = "    print(x)\n    return {}\n"
    return {"two.py": f"def one(x):\n{body.format(first)}\n\ndef two(x):\n{body.format(second)}"}


@pytest.fixture
async def pull(analyzed):
    await analyzed.open(BASE).push(BUGGY)
    return analyzed


async def test_a_finding_survives_a_shift_and_a_rename_until_it_is_fixed(pull):
    [finding] = pull.reports[0].findings
    assert (pull.reports[0].verdict, finding.line) == ("blocked", 44)

    moved = await pull.push({"cart.py": None, "basket.py": PADDING + BUGGY["cart.py"]})
    assert (moved.verdict, moved.findings) == ("blocked", ())
    assert dispositions(moved) == [("still-present", "basket.py", 64)]
    assert moved.dispositions[0].finding.id == finding.id
    assert moved.dispositions[0].first_head == pull.reports[0].head

    fixed = await pull.push({"basket.py": PADDING + BASE["cart.py"] + FIX})
    assert (fixed.verdict, dispositions(fixed)) == ("analyzed", [("fixed", "basket.py", 64)])
    assert (await pull.push({"other.py": "x = 1\n"})).dispositions == ()


async def test_a_dismissal_outlasts_a_force_push_a_move_and_a_full_review(pull):
    pull.settle(pull.reports[0].findings[0])
    pull.rebase({"cart.py": PADDING + BASE["cart.py"]})
    assert pull.reports[0].head not in pull.repo.git(
        "cat-file", "--batch-all-objects", "--batch-check"
    )
    await pull.review()
    await pull.push({"cart.py": PADDING + BASE["cart.py"], "sums.py": BUG})
    await pull.review(full=True)
    for report in pull.reports[1:]:
        assert (report.verdict, report.findings, report.dispositions) == ("analyzed", (), ())
        assert report.dismissed == 1


async def test_another_defect_on_a_dismissed_line_is_new(pull):
    pull.settle(pull.reports[0].findings[0])
    report = await pull.push({"cart.py": BUGGY["cart.py"].replace("shiping", "shiping + taks")})
    assert ["taks" in finding.message for finding in report.findings] == [True]


async def test_a_reverted_fix_reopens_the_finding_without_a_second_comment(pull):
    await pull.push({"cart.py": BASE["cart.py"] + FIX})
    report = await pull.push({"cart.py": PADDING + BUGGY["cart.py"]})
    first = pull.reports[0].findings[0]
    assert [finding.id for finding in report.findings] == [first.id] == list(report.reopened)
    assert (report.verdict, inline_comments(report, suggestions=True)) == ("blocked", [])


async def test_the_same_head_again_lists_the_same_findings(pull):
    again = await pull.review()
    assert (again.findings, again.dispositions) == (pull.reports[0].findings, ())
    assert (again.verdict, inline_comments(again, suggestions=True)) == ("blocked", [])
    await pull.push({"cart.py": BASE["cart.py"] + FIX})
    assert states(await pull.review()) == ["fixed"]


@pytest.mark.parametrize(("left", "line"), [(twins(first="x"), 8), (twins(second="x"), 3)])
async def test_duplicates_of_a_line_are_told_apart(analyzed, left, line):
    first = await analyzed.open(BASE).push(twins())
    assert len({finding.id for finding in first.findings}) == 2
    report = await analyzed.push(left)
    [standing] = report.open_blocking
    assert standing.id == next(finding.id for finding in first.findings if finding.line == line)
    assert sorted(states(report)) == ["fixed", "still-present"]


async def test_a_dismissal_does_not_cover_a_copy_of_the_line(analyzed):
    first = await analyzed.open(BASE).push(twins(first="x"))
    analyzed.settle(first.findings[0])
    assert [finding.line for finding in (await analyzed.push(twins())).findings] == [3]
    assert dispositions(await analyzed.push(twins(second="x"))) == [("still-present", "two.py", 3)]


async def test_an_analyzer_that_did_not_run_fixes_nothing(pull, monkeypatch):
    async def crash(*arguments):
        raise AnalyzerError("killed")

    monkeypatch.setattr(analyzers, "find_new", crash)
    report = await pull.push({"cart.py": BASE["cart.py"] + FIX})
    assert (report.verdict, states(report)) == ("blocked", ["still-present"])
    monkeypatch.undo()
    assert states(await pull.review()) == ["fixed"]


async def test_a_syntax_error_does_not_fix_what_it_hides(pull):
    report = await pull.push({"cart.py": BUGGY["cart.py"] + "\n\ndef broken(:\n"})
    assert states(report) == ["still-present"]


async def test_a_waiver_on_the_line_is_not_called_a_fix(pull):
    report = await pull.push({"cart.py": BUGGY["cart.py"].replace("shiping", "shiping  # noqa")})
    assert (report.verdict, states(report)) == ("analyzed", ["no-longer-applicable"])
    assert (await pull.push(BUGGY)).reopened == (pull.reports[0].findings[0].id,)


async def test_changed_settings_apply_to_open_findings(pull):
    other = {"other.py": "x = 1\n"}
    assert (await pull.push(other, rules=ReviewRules(block_on="critical"))).verdict == "analyzed"
    assert (await pull.review()).verdict == "blocked"
    ignored = await pull.review(rules=ReviewRules(ignore=("cart.py",)))
    assert (ignored.verdict, states(ignored)) == ("analyzed", ["no-longer-applicable"])
    assert (await pull.review()).verdict == "blocked"
    assert len(pull.ledger.entries) == 1


async def test_a_tracked_finding_is_listed_once_and_does_not_block(pull):
    pull.settle(pull.reports[0].findings[0], "tracked")
    report = await pull.push({"a.py": "x = 1\n"})
    assert (report.verdict, states(report)) == ("analyzed", ["tracked"])
    assert states(await pull.push({"a.py": "x = 2\n"})) == []


async def test_suggestions_are_capped_and_the_rest_do_not_trickle_out(analyzed):
    code = "".join(f"def f{n}(a=[]):\n    return a\n" for n in range(6))
    assert len((await analyzed.open(BASE).push({"m.py": code})).findings) == 3
    assert len((await analyzed.review()).findings) == 3
    assert (await analyzed.push({"m.py": PADDING + code})).findings == ()
    report = await analyzed.push({"m.py": code + "def g(b={}):\n    return b\n"})
    assert [finding.line for finding in report.findings] == [13]


async def test_a_change_with_nothing_in_scope_is_exempt(analyzed):
    assert (await analyzed.open(BASE).push({"poetry.lock": "x\n"})).verdict == "exempt"


async def test_unrelated_history_is_incomplete_and_settles_nothing(pull):
    before = pull.ledger
    pull.repo.git("checkout", "--quiet", "--orphan", "island")
    pull.repo.commit(message="Begin again")
    pull.branch = "island"
    report = await pull.review()
    assert [problem.code for problem in report.problems] == ["NO_MERGE_BASE"]
    assert (states(report), pull.ledger) == (["still-present"], before)
    pull.settle(before.entries[0])
    assert (await pull.review()).verdict == "incomplete"


async def test_template_tags_hide_neither_a_syntax_error_nor_an_earlier_finding(analyzed):
    tagged = "class {{ name }}Config:\n    pass\n"
    analyzed.open({"parsed.py": "x = 1\n", "old.py": tagged})
    await analyzed.push({"found.py": "print(nn)\n"})
    report = await analyzed.push(
        {
            "found.py": "print(nn)\n" + tagged,
            "parsed.py": tagged,
            "old.py": "x = 1\n" + tagged,
            "new.py": tagged,
            "comment.py": "# Fills in {{ name }}.\ndef f(:\n    pass\n",
            "string.py": 'x = f"""\n{{ a }}"""\ny = = 1\n',
            "brace.py": 'x = {{"a": 1}\n',
            "brace.json": '{{"a": 1}\n',
        }
    )
    assert {it.path: it.rule for it in report.open_blocking} == {
        **dict.fromkeys(("parsed.py", "comment.py", "string.py", "brace.py"), "ruff/syntax"),
        "found.py": "ruff/F821",
        "brace.json": "json/syntax",
    }
