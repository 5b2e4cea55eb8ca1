from hypothesis import given, settings
from hypothesis import strategies as st

from reviewers.types.findings import Finding
from reviewers.types.problems import Problem
from reviewers.types.report import Disposition, Report
from reviewers.verdict import verdict

BLOCKING = Finding(severity="critical", lens="code", path="a", line=1, message="x", blocking=True)
PRIOR = Disposition(finding=BLOCKING, first_head="a", ordinal=1, state="still-present", evidence="")
CLEAN = Report(head="h", base="b", verdict="incomplete", model="model", in_scope=1)
# Most decisive first.
CAUSES = [
    ("blocked", {"findings": (BLOCKING,)}),
    ("blocked", {"dispositions": (PRIOR,)}),
    ("incomplete", {"problems": (Problem(code="CAP_REVIEW"),)}),
    ("incomplete", {"unread": ("a",)}),
    ("exempt", {"in_scope": 0}),
    ("analyzed", {"model": None}),
]


@settings(derandomize=True, database=None, deadline=None)
@given(st.sets(st.integers(0, len(CAUSES) - 1)))
def test_the_most_decisive_cause_wins(chosen):
    report = CLEAN.model_copy(update={k: v for at in chosen for k, v in CAUSES[at][1].items()})
    assert verdict(report) == (CAUSES[min(chosen)][0] if chosen else "clear")
    assert verdict(report, overridden=True) == "overridden"


def test_settled_and_advisory_findings_do_not_block():
    update = {
        "findings": (BLOCKING.model_copy(update={"blocking": False}),),
        "dispositions": tuple(PRIOR.model_copy(update={"state": s}) for s in ("fixed", "tracked")),
    }
    assert verdict(CLEAN.model_copy(update=update)) == "clear"
