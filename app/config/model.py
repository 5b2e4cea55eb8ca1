"""The shape of `.github/ally.yml`."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from app.config.description import DescriptionSettings
from app.config.duration import Duration
from reviewers.types.settings import ReviewRules
from reviewers.types.values import Section


def _login(written: str) -> str:
    login = written.removeprefix("@")
    if not re.fullmatch(r"[\w.-]+(/[\w.-]+|\[bot\])?", login):
        raise ValueError("write one login for each item of the list")
    return login


Logins = tuple[Annotated[str, AfterValidator(_login)], ...]


class Exemptions(Section):
    authors: Logins = ()
    """Logins whose pull requests are not reviewed."""
    labels: tuple[str, ...] = ()
    """Labels that exempt a pull request from review."""
    base_branches: tuple[str, ...] = ()
    """Globs for base branches whose pull requests are not reviewed."""


class ReviewSettings(ReviewRules):
    auto: bool = True
    """Review every push. When false, each head waits until someone asks."""
    outsiders: Literal["ask", "all"] = "ask"
    """`ask`: an outsider's pull request goes to a model once a maintainer asks. `all`: at once."""
    exempt: Exemptions = Exemptions()
    request_aliases: Logins = ()
    """Accounts or team slugs. Requesting a review from one of them asks Ally."""
    priority_labels: tuple[str, ...] = ()
    """Pull requests with one of these labels go first in the queue."""
    event: Literal["comment", "verdict"] = "comment"
    """`verdict` also approves or requests changes natively."""
    inline_suggestions: bool = False
    """Open a thread for each Suggestion too."""


class CommandSettings(Section):
    dismissers: Logins = ()
    """Logins that may dismiss findings. Empty: everyone with write permission."""
    overriders: Logins = ()
    """Logins that may override the checks. Empty: everyone with write permission."""
    exclude_author: bool = False
    """Keep a pull request's author from dismissing or overriding on it."""


class SweepSettings(Section):
    remind_after: Duration = Field(default="90m", validate_default=True)
    """How long a head may go unreviewed before a reminder, in `s`, `m`, `h` or `d`."""
    reviewers: Logins = ()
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
