import subprocess
import sys

import pytest

from reviewers.ledger import Entry, Ledger, with_settlements
from reviewers.source.similarity import similarity
from reviewers.types.findings import Finding
from reviewers.types.report import Report

OLD, NEW = "14dbace" + "0" * 33, "a5b47f5" + "0" * 33


def finding(message="Wrong.", **fields):
    defaults = {"severity": "critical", "lens": "code", "path": "src/a.py", "line": 8}
    return Finding(message=message, blocking=True, **defaults | fields)


LEDGER = Ledger(
    entries=(
        Entry(finding=finding(id="h5b2w", end_line=10), first_head=OLD, ordinal=1),
        Entry(finding=finding(id="k7m2a", path="b.py"), first_head=NEW, ordinal=1),
    )
)
REPORT = Report(
    head=NEW,
    base=OLD,
    verdict="blocked",
    model="model",
    in_scope=2,
    findings=tuple(entry.finding for entry in LEDGER.entries),
)


@pytest.mark.parametrize(
    ("reference", "ids"),
    [
        ("h5b2w", ["h5b2w"]),
        (" `H5B2W`, ", ["h5b2w"]),
        ("prior:14dbace critical 1", ["h5b2w"]),
        ("Prior: 14DBACE  Critical #1", ["h5b2w"]),
        ("critical 1", ["h5b2w", "k7m2a"]),
        ("important 1", []),
        ("src/a.py:9", ["h5b2w"]),
        ("`a.py:8`", ["h5b2w"]),
        ("./b.py#L8", ["k7m2a"]),
        ("b.py:9", []),
        ("", []),
    ],
)
def test_find(reference, ids):
    assert [entry.id for entry in LEDGER.find(reference)] == ids


def test_settling_records_who_and_why():
    ledger = LEDGER.settle("h5b2w", "dismissed", "maintainer", "Intended.")
    entry = ledger.get("h5b2w")
    assert (entry.state, entry.by, entry.reason) == ("dismissed", "maintainer", "Intended.")
    assert ledger.find("critical 1") == list(ledger.open_blocking) == [ledger.get("k7m2a")]
    with pytest.raises(ValueError, match="only a review"):
        LEDGER.settle("h5b2w", "fixed", "author", "Trust me.")
    with pytest.raises(KeyError):
        LEDGER.settle("none", "dismissed", "maintainer", "")


def test_settlements_are_applied_to_a_result():
    newer = LEDGER.settle("h5b2w", "dismissed", "maintainer", "Intended.")
    report, ledger = with_settlements(REPORT, LEDGER, newer)
    assert (report.verdict, [each.id for each in report.findings]) == ("blocked", ["k7m2a"])

    newer = newer.settle("k7m2a", "tracked", "maintainer", "Later.")
    report, ledger = with_settlements(report, ledger, newer)
    assert (report.verdict, report.dismissed, ledger.open_blocking) == ("clear", 1, ())
    assert [prior.state for prior in report.dispositions] == ["tracked"]
    assert with_settlements(report, ledger, ledger) == (report, ledger)

    unread = REPORT.model_copy(update={"unread": ("c.py",)})
    assert with_settlements(unread, LEDGER, newer)[0].verdict == "incomplete"


def test_a_finding_upheld_during_a_review_stays_irrefutable_and_the_report_is_the_same():
    report, ledger = with_settlements(REPORT, LEDGER, LEDGER.uphold("h5b2w", "maintainer", 7))
    upheld, other = ledger.entries
    assert (upheld.refutable, other.refutable) == (False, True)
    assert upheld.upheld_at == 7
    assert upheld.having(reopened_by="", upheld_at=0) == LEDGER.entries[0]
    assert report == with_settlements(REPORT, LEDGER, LEDGER)[0]


@pytest.mark.parametrize("ledger", [Ledger(), LEDGER])
def test_the_stored_form_is_versioned_and_complete(ledger):
    assert ledger.model_dump_json().startswith('{"version":1')
    assert Ledger.model_validate_json(ledger.model_dump_json()) == ledger


def test_renamed_fields_keep_their_stored_names():
    anchor = {"twins": 2, "rivals": "abcd"}
    entry = {"finding": finding().model_dump(exclude_defaults=True), "first_head": OLD}
    entry |= {"ordinal": 1, "anchor": anchor, "closed_look": "look", "stand_in": True}
    entry["cure"] = {"path": "a.py", "line": 3, "anchor": anchor}
    stored = {"entries": [entry], "unsaid": "efgh"}
    assert Ledger.model_validate(stored).model_dump(mode="json", exclude_defaults=True) == stored


def test_the_ledger_loads_without_git_analyzers_or_models():
    code = "import sys, reviewers.ledger; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "reviewers.ledger" in loaded.split()
    assert not {"reviewers.git", "reviewers.analyzers", "pydantic_ai"} & set(loaded.split())


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("The file is never closed.", "Leaks a descriptor when parsing fails.", True),
        ("`user` can be None here.", "Null dereference for anonymous requests.", True),
        ("`user` can be None here.", "`order` can be None here.", False),
        ("`user` can be None here.", "`user` goes into the query unescaped.", False),
    ],
)
def test_similarity(one, other, same):
    line = "run(open(user.path), order.id)"
    assert (similarity(finding(one, evidence=line), finding(other, evidence=line)) > 0.3) == same
