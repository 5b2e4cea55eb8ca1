"""Globs come from notes, guidelines and models too, where nobody has validated them."""

import pytest

from reviewers.git.search import Query
from reviewers.lenses.guidelines import Guideline
from reviewers.types.settings import matches

INVALID = ["app/[user-id]/**", "src\\db\\"]


@pytest.mark.parametrize("glob", INVALID)
def test_an_invalid_glob_matches_nothing_and_the_others_still_apply(glob):
    assert not matches((glob,), "app/page.py")
    assert matches((glob, "*.py"), "app/page.py")
    assert Guideline("rules.md", "Be brief.", globs=(glob, "*.py")).covers("app/page.py")


@pytest.mark.parametrize("glob", INVALID)
def test_a_search_with_an_invalid_glob_finds_nothing(glob):
    query = Query(needles=["x"], globs=[glob], under="", word=False, limit=1)
    assert not query.selector()("app/page.py")
