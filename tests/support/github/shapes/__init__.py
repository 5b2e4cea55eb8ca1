"""GitHub's JSON for each kind of thing."""

from .accounts import api, app, installation, repo, repo_stub, timestamp, user
from .commits import changed_file, check_run, check_suite, commit, simple_commit
from .pulls import (
    full_pull,
    full_team,
    issue,
    issue_comment,
    issue_event,
    label,
    pull,
    reaction,
    requested,
    review,
    review_comment,
)

__all__ = [
    "api", "app", "changed_file", "check_run", "check_suite", "commit", "full_pull",
    "full_team",
    "installation", "issue", "issue_comment", "issue_event", "label", "pull", "reaction", "repo",
    "repo_stub", "requested", "review", "review_comment", "simple_commit", "timestamp", "user",
]  # fmt: skip
