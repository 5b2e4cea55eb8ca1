"""Asks GitHub which of the teams in the `commands` settings someone belongs to."""

import asyncio
from collections.abc import Iterable
from urllib.parse import quote

from app.commands.authority import Membership, allowed_for
from app.config.model import CommandSettings
from app.github.errors import GitHubError
from app.github.repository import RepositoryApi, unless


async def memberships(
    api: RepositoryApi, login: str, actions: Iterable[str], limits: CommandSettings
) -> dict[str, Membership]:
    """By team. Never cached: leaving a team ends the right at once."""
    teams = sorted({it for action in actions for it in allowed_for(action, limits) if "/" in it})
    found = await asyncio.gather(*(_membership(api, team, login) for team in teams))
    return dict(zip(teams, found, strict=True))


async def _membership(api: RepositoryApi, team: str, login: str) -> Membership:
    owner, _, slug = team.partition("/")
    if owner.lower() != api.repository.owner.lower():
        return "foreign_team"
    if not slug.strip("."):
        return "no_team"
    client, url = api.client, f"/orgs/{quote(owner)}/teams/{quote(slug.lower())}"
    try:
        # This covers the members of its child teams too.
        membership = client.get(f"{url}/memberships/{quote(login)}", expected=True)
        if found := await unless((404,), membership):
            return "member" if found["state"] == "active" else "not_member"
        # A team that is missing, or that the token cannot see, gives the same 404.
        if await unless((404,), client.get(url)):
            return "not_member"
        return "no_team" if "members" in await client.permissions() else "no_permission"
    except GitHubError as error:
        return "no_permission" if error.status == 403 else "no_answer"
