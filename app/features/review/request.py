"""Builds the engine's request, the same way for a review, a question and `ally review`."""

from app.config.commits import inspect_change
from app.config.load import RepoConfig
from reviewers.git.repository import Repository
from reviewers.types.request import Request


async def with_settings(
    repo: Repository, request: Request, config: RepoConfig, *, outsider: bool
) -> Request:
    """Applies the repository's settings, and the rules for what may reach a model."""
    change = await inspect_change(repo, request.base, request.head, config)
    withheld = change.withheld or request.withheld
    models = None if withheld else request.models
    if models and outsider:
        # An agent CLI never sees an outsider's code, even once a maintainer has asked.
        models = models.model_copy(update={"native": None})
    rules = config.settings.review
    return request.model_copy(
        update={"rules": rules, "findings": change.findings, "withheld": withheld, "models": models}
    )
