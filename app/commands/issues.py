"""Whether the issue that `track` names can hold a finding."""

import re
from typing import Literal

from app.config.model import RepositorySettings
from app.github.repository import RepositoryApi, unless

IssueProblem = Literal["missing", "pull", "closed", "foreign"]

_NAME = r"[\w-]+/(?!\.\.?[/#])[\w.-]+"


async def check_issue(
    api: RepositoryApi, settings: RepositorySettings, reference: str
) -> IssueProblem | None:
    """A key of a configured tracker is taken on trust, since Ally has no access to it."""
    prefix, _, digits = reference.upper().rpartition("-")
    trackers = [tracker.prefix.upper() for tracker in settings.description.trackers]
    if prefix in trackers and digits.isdecimal():
        return None
    home = api.repository
    server = re.escape(home.html_url.removesuffix(home.full_name))
    flags = re.IGNORECASE | re.ASCII
    named = re.fullmatch(rf"(?:({_NAME})?#)?(\d+)", reference, flags) or re.fullmatch(
        rf"{server}({_NAME})/(?:issues|pull)/(\d+)(?:[/?#].*)?", reference, flags
    )
    if named is None:
        return "foreign"
    if len(named[2]) > 9:
        return "missing"
    there = home.model_copy(update={"full_name": named[1] or home.full_name})
    issue = await unless((403,), RepositoryApi(api.client, there).issue(int(named[2])))
    if issue is None:
        return "missing"
    if issue.is_pull:
        return "pull"
    return None if issue.open else "closed"
