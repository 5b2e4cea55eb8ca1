"""Which files a review reads first, in case a cap stops it."""

import re
from enum import IntEnum

from reviewers.lenses.catalog import is_prose
from reviewers.lenses.listing import Section
from reviewers.source.imports import family_of
from reviewers.source.paths import is_example, is_test
from reviewers.types.settings import ReviewRules

_SENSITIVE = re.compile(
    r"(?<![a-z])(?:auth(?!or(?!i[sz]))|oauth|login|passw|secret|credential|permission|crypt|csrf"
    r"|secur|sanitiz|payment|billing|migrat|sql|subprocess|mutex|workflows/)"
)
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")
_CHANGED = re.compile(r"-|\d+\+")


class Risk(IntEnum):
    """The highest is first."""

    SENSITIVE = 0
    EDITED_CODE = 1
    OTHER = 2
    UNSHIPPED = 3


def risk_of(section: Section, rules: ReviewRules) -> Risk:
    path, here = section.path, rules.for_path(section.path)
    if here.effort == "thorough" != rules.effort:
        return Risk.SENSITIVE
    if is_test(path) or is_example(path) or is_prose(path):
        return Risk.UNSHIPPED
    changed = [row for row in section.rows if _CHANGED.match(row)]
    if _SENSITIVE.search(_WORD_START.sub(" ", "\n".join([path, *changed])).lower()):
        return Risk.SENSITIVE
    edits = family_of(path) and any(not row.partition(" ")[0].endswith("+") for row in section.rows)
    return Risk.EDITED_CODE if edits else Risk.OTHER
