"""Pull requests whose descriptions are not checked. Their code is still reviewed."""

import re

from app.config.description import DescriptionSettings
from app.features.description.pull import Submission
from app.features.description.result import Exemption
from app.github.logins import same_login

_DEPENDENCY_APPS = (
    *("dependabot", "dependabot-preview", "renovate", "depfu", "greenkeeper", "pre-commit-ci"),
    *("mend-for-github-com", "snyk-io", "scala-steward"),
)
_DEPENDENCY_BOTS = frozenset(
    {f"{name}[bot]" for name in _DEPENDENCY_APPS}
    | {"renovate-bot", "snyk-bot", "pyup-bot", "scala-steward"}
)
# What GitHub's button, `git revert` and Conventional Commits write; not "Revert to polling".
_REVERT_TITLE = re.compile(r"""revert(?:s? +["“'`]|s? +(?:pr )?#\d|(?:\([^()]*\))?!?:)""", re.I)
_REVERT_BODY = re.compile(r"reverts [\w.-]+/[\w.-]+#\d|this reverts commit [0-9a-f]{7}", re.I)


def exemption(pull: Submission, settings: DescriptionSettings) -> Exemption | None:
    exempt, title = settings.exempt, (pull.title or "").strip()
    if not settings.enabled:
        return Exemption("disabled")
    if exempt.dependency_bots and pull.author.lower() in _DEPENDENCY_BOTS:
        return Exemption("dependency-bot", pull.author)
    if exempt.reverts and (_REVERT_TITLE.match(title) or _REVERT_BODY.match(pull.body.lstrip())):
        return Exemption("revert")
    if same_login(pull.author, exempt.authors):
        return Exemption("author", pull.author)
    for label in pull.labels:
        if label.casefold() in map(str.casefold, exempt.labels):
            return Exemption("label", label)
    for prefix in exempt.title_prefixes:
        if title.casefold().startswith(prefix.casefold()):
            return Exemption("title-prefix", prefix)
    return None
