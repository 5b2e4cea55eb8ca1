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
    found = {"findings": change.findings, "weakens": change.weakens, "withheld": withheld}
    given = {"rules": config.settings.review, "inherited": config.guidance, "models": models}
    return request.model_copy(update=found | given)
