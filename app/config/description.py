"""The `description:` part of `.github/ally.yml`."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints
from pydantic_core import SchemaError, SchemaValidator, core_schema

from reviewers.types.values import Section

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


def matcher(pattern: str) -> SchemaValidator:
    """Rust's engine runs in linear time, so no repository's pattern can stall the server."""
    return SchemaValidator(core_schema.str_schema(pattern=pattern, regex_engine="rust-regex"))


def _compiles(pattern: str) -> str:
    try:
        matcher(pattern)
    except SchemaError as error:
        cause = str(error).rpartition("error: ")[2]
        raise ValueError(f"not a usable regular expression: {cause}") from error
    return pattern


def _is_prefix(prefix: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*-?", prefix):
        raise ValueError("a prefix has only ASCII letters, digits and underscores")
    return prefix


def _is_address(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s<>]+", url) or not ("{key}" in url or "{number}" in url):
        raise ValueError("it must be an http or https address that holds {key} or {number}")
    return url


class Requirements(Section):
    sections: tuple[Words, ...] = ()
    """Headings that need the author's own text, whatever the template says of them."""
    boxes: tuple[Words, ...] = ()
    """Boxes that must be answered, each named by a few of its words."""
    all_boxes: bool = False
    """Demand every box except optional, nested and pick-one boxes and conditional lists."""
    min_words: int = Field(default=0, ge=0)
    """The fewest words that the author must add to the template."""
    linked_issue: bool = False
    """Demand a reference to an issue: `#12`, its URL, or a key of one of the `trackers`."""


class DescriptionExemptions(Section):
    dependency_bots: bool = True
    """Skip pull requests from Dependabot, Renovate and their like."""
    reverts: bool = True
    """Skip pull requests that revert another."""
    authors: tuple[Words, ...] = ()
    """Logins whose descriptions are not checked."""
    labels: tuple[Words, ...] = ()
    """Labels that skip the check."""
    title_prefixes: tuple[Words, ...] = ()
    """Beginnings of titles that skip the check, such as `chore(release)`."""


class Tracker(Section):
    prefix: Annotated[str, AfterValidator(_is_prefix)]
    """What the tracker's keys begin with: `BLO` for `BLO-20742`."""
    url: Annotated[str, AfterValidator(_is_address)]
    """An issue's address, with `{key}` for the whole key or `{number}` for its digits."""


class OptInRules(Section):
    title_pattern: Annotated[str, AfterValidator(_compiles)] | None = None
    """A regular expression that the title must match. No look-around or backreferences."""
    tests_with_source: bool = False
    """A change to source files must change a test too."""
    lockfile_with_manifest: bool = False
    """A change to a manifest's dependencies must change its lockfile too."""


class DescriptionSettings(Section):
    enabled: bool = True
    """Check descriptions. When false, `Ally description` concludes `skipped`."""
    gate_review: bool = False
    """Hold the code review until the description passes."""
    require: Requirements = Requirements()
    exempt: DescriptionExemptions = DescriptionExemptions()
    trackers: tuple[Tracker, ...] = ()
    """Issue trackers whose keys, in the title, branch or description, become links."""
    closing_keywords: bool = True
    """Warn when a keyword will close an issue that the description says is not finished."""
    claims: bool = True
    """Advise when a ticked box or a named commit disagrees with the change."""
    rules: OptInRules = OptInRules()
