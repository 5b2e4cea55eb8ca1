"""The settings in `.github/ally.yml`. A field's docstring is its entry in the reference."""

import re
from datetime import timedelta
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    StringConstraints,
    WithJsonSchema,
)
from pydantic_core import PydanticCustomError, SchemaError, SchemaValidator, core_schema

from reviewers.types.settings import ReviewRules
from reviewers.types.values import Section

_SECONDS_IN = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}
_MAX_DURATION = timedelta(days=3650)
DURATION_PATTERN = r"^\s*([0-9]{1,9}(?:\.[0-9]{1,6})?)\s*([smhdSMHD])\s*$"


def read_duration(written: object) -> timedelta:
    """As people write it: `90m`, `1.5h`, `2 d`."""
    if isinstance(written, timedelta):
        return written
    match = re.match(DURATION_PATTERN, written) if isinstance(written, str) else None
    if match is None:
        raise PydanticCustomError("duration", "Input should be a number and s, m, h or d")
    duration = timedelta(seconds=float(match[1]) * _SECONDS_IN[match[2].lower()])
    if duration > _MAX_DURATION:
        raise ValueError(f"the longest time is {write_duration(_MAX_DURATION)}")
    return duration


def write_duration(duration: timedelta) -> str:
    """Use the largest unit that gives a whole number."""
    seconds = duration.total_seconds()
    for unit, size in _SECONDS_IN.items():
        if seconds and seconds % size == 0:
            return f"{seconds / size:.0f}{unit}"
    return f"{seconds:f}".rstrip("0").removesuffix(".") + "s"


def title_matcher(pattern: str) -> SchemaValidator:
    """Rust's engine runs in linear time, so no repository's pattern can stall the server."""
    return SchemaValidator(core_schema.str_schema(pattern=pattern, regex_engine="rust-regex"))


def _compiles(pattern: str) -> str:
    try:
        title_matcher(pattern)
    except SchemaError as error:
        cause = str(error).rpartition("error: ")[2]
        raise ValueError(f"not a usable regular expression: {cause}") from error
    return pattern


def _is_prefix(prefix: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*-?", prefix):
        raise ValueError("a prefix has only ASCII letters, digits and underscores")
    return prefix


def _is_url_template(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s<>]+", url) or not ("{key}" in url or "{number}" in url):
        raise ValueError("it must be an http or https address that holds {key} or {number}")
    return url


def _login(written: str) -> str:
    login = written.removeprefix("@")
    if not re.fullmatch(r"[\w.-]+(/[\w.-]+|\[bot\])?", login):
        raise ValueError("write one login for each item of the list")
    return login


def _not_a_team(author: str) -> str:
    if "/" in author:
        raise ValueError("a team cannot be exempt, so list its members' logins")
    return author


Duration = Annotated[
    timedelta,
    BeforeValidator(read_duration),
    PlainSerializer(write_duration, return_type=str),
    WithJsonSchema({"type": "string", "pattern": DURATION_PATTERN}),
]


_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


_Logins = tuple[Annotated[str, AfterValidator(_login)], ...]


class Exemptions(Section):
    authors: tuple[Annotated[str, AfterValidator(_login), AfterValidator(_not_a_team)], ...] = ()
    """Logins whose pull requests are not reviewed."""
    labels: tuple[str, ...] = ()
    """Labels that exempt a pull request from review."""
    base_branches: tuple[str, ...] = ()
    """Globs for base branches whose pull requests are not reviewed."""
    head_branches: tuple[str, ...] = ()
    """Globs for the repository's own branches, never a fork's, that are merged without review."""


class ReviewSettings(ReviewRules):
    mode: Literal["blocking", "advisory"] = "blocking"
    """`advisory` reports as usual, but both checks always end neutral and block nothing."""
    drafts: bool = False
    """Review drafts, and check their descriptions, as if they were ready."""
    auto: bool = True
    """Review every push. When false, each head waits until someone asks."""
    outsiders: Literal["ask", "all"] = "ask"
    """`ask`: an outsider's pull request goes to a model once a maintainer asks. `all`: at once."""
    exempt: Exemptions = Exemptions()
    request_aliases: _Logins = ()
    """Accounts or team slugs. Requesting a review from one of them asks Ally."""
    priority_labels: tuple[str, ...] = ()
    """Pull requests with one of these labels go first in the queue."""
    event: Literal["comment", "verdict"] = "comment"
    """`verdict` also approves or requests changes natively."""
    report: Literal["always", "findings"] = "always"
    """`findings`: a clean pull request gets only the check, unless someone asks for a review."""
    inline_suggestions: bool = False
    """Open a thread for each Suggestion too."""


class Requirements(Section):
    sections: tuple[_Text, ...] = ()
    """Headings that need the author's own text, whatever the template says of them."""
    boxes: tuple[_Text, ...] = ()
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
    authors: tuple[Annotated[_Text, AfterValidator(_not_a_team)], ...] = ()
    """Logins whose descriptions are not checked."""
    labels: tuple[_Text, ...] = ()
    """Labels that skip the check."""
    title_prefixes: tuple[_Text, ...] = ()
    """Beginnings of titles that skip the check, such as `chore(release)`."""


class Tracker(Section):
    prefix: Annotated[str, AfterValidator(_is_prefix)]
    """What the tracker's keys begin with: `BLO` for `BLO-20742`."""
    url: Annotated[str, AfterValidator(_is_url_template)]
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


class CommandSettings(Section):
    dismissers: _Logins = ()
    """Logins, or teams as `org/team`, that may dismiss findings. Empty: everyone who can write."""
    overriders: _Logins = ()
    """Logins or teams that may override the checks. Empty: everyone who can write."""
    exclude_author: bool = False
    """Keep a pull request's author from dismissing or overriding on it."""


class SweepSettings(Section):
    remind_after: Duration = Field(default="90m", validate_default=True)
    """How long a head may go unreviewed before a reminder, in `s`, `m`, `h` or `d`."""
    reviewers: _Logins = ()
    """Logins, or teams as `org/team`, that a reminder requests a review from."""
    remind_humans_after: Duration | None = None
    """Also remind requested reviewers who have not answered in this time."""
    conflicts: bool = True
    """Say so when a clear pull request no longer merges."""


class RepositorySettings(Section):
    review: ReviewSettings = ReviewSettings()
    description: DescriptionSettings = DescriptionSettings()
    commands: CommandSettings = CommandSettings()
    sweep: SweepSettings = SweepSettings()
    enforce: tuple[Annotated[str, StringConstraints(to_lower=True)], ...] = ()
    """In the owner's `.github` repository: keys or sections that no repository can override."""
