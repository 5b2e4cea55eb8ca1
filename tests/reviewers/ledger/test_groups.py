"""The repeats of one rule are shown as one finding, and each is still settled by itself."""

from reviewers.ledger import Ledger, with_settlements
from tests.support.history import states


def uses(*numbers, name="nn"):
    return "".join(f"def f{n}():\n    return {name}, {n}\n" for n in numbers)


def lines(findings):
    return [[place.line for place in finding.places] for finding in findings]


async def five_repeats(analyzed):
    report = await analyzed.open({"other.py": "x = 1\n"}).push({"a.py": uses(*range(5))})
    assert lines(report.findings) == [[2, 4, 6, 8, 10]]
    return report.findings[0]


async def test_only_repeats_of_one_message_in_one_file_are_grouped(analyzed):
    files = {"a.py": uses(0, 1, 2, 3) + uses(4, name="mm"), "b.py": uses(0, 1, 2)}
    report = await analyzed.open({"other.py": "x = 1\n"}).push(files)
    assert lines(report.findings) == [[2, 4, 6, 8], [10], [2], [4], [6]]
    named = [analyzed.ledger.find(f"{report.findings[0].severity} {n}") for n in range(1, 7)]
    assert [[it.finding for it in found] for found in named] == [
        *([finding] for finding in report.findings),
        [],
    ]


async def test_it_blocks_until_the_last_repeat_is_fixed_and_again_if_one_returns(analyzed):
    finding = await five_repeats(analyzed)
    report = await analyzed.push({"a.py": uses(0, 1, 2, 3, name="1") + uses(4)})
    assert (report.verdict, states(report)) == ("blocked", ["still-present"])
    assert [(it.id, it.line, it.also_at) for it in report.open_blocking] == [(finding.id, 10, ())]
    report = await analyzed.push({"a.py": uses(*range(5), name="1")})
    assert (report.verdict, states(report)) == ("analyzed", ["fixed"])
    report = await analyzed.push({"a.py": uses(0) + uses(1, 2, 3, 4, name="1")})
    assert (report.verdict, report.reopened) == ("blocked", (finding.id,))
    assert lines(report.findings) == [[2]]


async def test_a_dismissal_covers_neither_a_later_repeat_nor_one_that_was_fixed(analyzed):
    finding = await five_repeats(analyzed)
    await analyzed.push({"a.py": uses(0, name="1") + uses(1, 2, 3, 4)})
    analyzed.settle(finding)
    report = await analyzed.review()
    assert (report.verdict, report.dismissed) == ("analyzed", 1)
    report = await analyzed.push({"a.py": uses(*range(6))})
    assert sorted(lines(report.open_blocking)) == [[2], [12]]
    assert lines(it.finding for it in report.settlements) == [[4, 6, 8, 10]]


async def test_a_dismissal_during_a_review_does_not_cover_what_that_review_finds(analyzed):
    finding = await five_repeats(analyzed)
    dismissed = analyzed.ledger.settle(finding.id, "dismissed", "maintainer", "It is injected.")
    report = await analyzed.push({"a.py": uses(*range(9))})
    report, _ = with_settlements(report, analyzed.ledger, dismissed)
    assert (report.verdict, lines(report.open_blocking)) == ("blocked", [[12, 14, 16, 18]])


async def test_a_report_lists_every_different_line_that_a_dismissal_covers(analyzed):
    code = "x = nn\n" * 30 + "".join(f"x = nn + {n}\n" for n in range(24))
    report = await analyzed.open({"other.py": "x = 1\n"}).push({"a.py": code})
    assert lines(report.findings) == [[1, *range(31, 51), *range(2, 31)], [51, 52, 53, 54]]


async def test_repeats_that_an_earlier_release_stored_keep_their_ids(analyzed):
    await five_repeats(analyzed)
    stored = analyzed.ledger.model_dump(exclude={"entries": {"__all__": {"group"}}})
    analyzed.ledger = Ledger.model_validate(stored)
    ids = [entry.id for entry in analyzed.ledger.entries]
    report = await analyzed.push({"a.py": "y = 1\n" + uses(*range(5))})
    assert ([it.id for it in report.open_blocking], report.findings) == (ids, ())


def long_function(**changed):
    """Each keyword, such as `line3`, gives the value that is assigned on that line."""
    values = (changed.get(f"line{n}", n) for n in range(2, 32))
    return "def f(v):\n" + "".join(f"    v[{n}] = {it}\n" for n, it in enumerate(values, 2))


async def test_a_dismissed_repeat_that_is_fixed_does_not_cover_an_edited_one(analyzed):
    code = long_function(line6="nn", line20="nn")
    report = await analyzed.open({"other.py": "x = 1\n"}).push({"a.py": code})
    analyzed.settle(report.findings[0])
    report = await analyzed.push({"a.py": long_function(line19="0", line20="nn + 1")})
    assert lines(report.open_blocking) == [[20]]


async def test_a_dismissed_repeat_that_is_fixed_does_not_cover_a_new_one(analyzed):
    code = long_function(line3="nn", line4="nn", line5="nn", line6="nn")
    report = await analyzed.open({"other.py": "x = 1\n"}).push({"a.py": code})
    analyzed.settle(report.findings[0])
    report = await analyzed.push({"a.py": long_function(line3="nn + 1", line20="nn")})
    assert lines(report.open_blocking) == [[20]]
