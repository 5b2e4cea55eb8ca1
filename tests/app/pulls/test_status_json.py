"""The JSON's container: any text stays inside it, and any amount of it fits."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from app.github.status_format import PullStatus, as_marker, from_marker, marker_in, next_step
from app.pulls.checks.status_marker import fitted_marker
from reviewers.types.findings import Finding
from tests.app.action.pulls import state_comment
from tests.support.action import Runner
from tests.support.status import json_in, look
from tests.support.thread import BODY, CHECK

LIVE = [
    *("-->", "--!>", "<!-- ally-status:1 {} -->", "<!-- ally-state:x -->", "ally-verdict:1"),
    *("Reviewed head:", "Approve this exact head", "@someone", "```", "\n/ally override x"),
]
PIECES = [*LIVE, "\\", '"', "\r\n", "\u2028", "\x1a", "ê", "lly-verdict", "\r", "eviewed head:"]


def status_with(*findings):
    step = next_step("author", "fix", "Fix it.")
    fixed = {"number": 1, "head": "a" * 40, "result": "blocked", "phase": "done", "title": "No"}
    return PullStatus(**fixed, next=step, findings=findings)


def finding(text, **more):
    return Finding(severity="critical", lens="code", path="a.py", line=1, message=text, **more)


@settings(deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=6).map("".join))
def test_no_text_leaves_the_marker_or_forges_another(text):
    status = status_with(finding(text, evidence=text))
    marker = as_marker(status)
    inside = re.fullmatch(r"<!-- ally-status:1 ([ -\x7f]*) -->", marker)[1]
    assert [it for it in LIVE if it in inside] == []
    assert from_marker(marker_in(f"Words.\r\n\r\n{marker}\r\n")) == status


def test_long_texts_are_shortened_before_a_finding_is_left_out():
    huge = finding("😀" * 70_000, replacement="x" * 70_000)
    cut = from_marker(fitted_marker(status_with(huge, finding("Short.")), 65_000))
    assert (cut.truncated, cut.omitted, cut.findings[0].replacement) == (True, {}, None)
    assert [it.message[-1] for it in cut.findings] == ["…", "."]

    for room in (65_000, 1_500):
        marker = fitted_marker(status_with(*[finding("<" * 100)] * 5_000), room)
        cut = from_marker(marker)
        assert room - 1_000 < len(marker) <= room
        assert len(cut.findings) + cut.omitted["findings"] == 5_000
    assert fitted_marker(status_with(), 100) is None


MANY = {f"f{file}.py": "".join(f"print(m{n})\n" for n in range(10)) for file in range(25)}


def test_a_check_with_hundreds_of_findings_says_that_it_is_cut(ally, open_pull):
    pr = open_pull(MANY)
    ally.settle()
    status = json_in(pr.check(CHECK).text)
    assert (status["result"], status["truncated"]) == ("blocked", True)
    assert len(status["findings"]) + status["omitted"]["findings"] == 250


def test_so_does_the_actions_comment(github, model, tmp_path):
    pr = github.create_repo(installed=False).open_pull(MANY, body=BODY)
    Runner(pr.repo, model, tmp_path)()
    status = look(pr, "--app=github-actions").json
    assert status == json_in(state_comment(pr).body)
    assert len(status["findings"]) + status["omitted"]["findings"] == 250
