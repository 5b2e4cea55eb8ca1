from pathlib import Path
from typing import get_args

import pytest

from reviewers.types.problems import Code, Problem
from templates import phrase

MANUAL = (Path(__file__).parents[2] / "docs" / "errors.md").read_text()


@pytest.mark.parametrize("code", get_args(Code))
def test_every_code_is_worded_and_documented(code):
    problem = Problem(code=code, detail=".env of @someone.")
    assert 0 < len(phrase("problems.md", "title", problem=problem)) < 40
    cause, next_step = phrase("problems.md", "explain", problem=problem).split(f" (`{code}`). ")
    assert cause.endswith(": .env of `@someone`")
    assert next_step.endswith(".")
    assert "@ally" not in next_step
    assert f"| `{code}` | {'temporary' if problem.transient else 'permanent'} |" in MANUAL


def test_the_manual_lists_no_other_code():
    rows = [line.split("`")[1] for line in MANUAL.splitlines() if line.startswith("| `")]
    assert sorted(rows) == sorted(get_args(Code))
