"""An organisation's teams. A test makes one with `github.teams["org/core"] = {"ann": "active"}`."""

from .. import shapes
from ..refusal import forbidden, found
from .routing import Router

route = Router()
TEAM = "/orgs/{org}/teams/{team_slug}"


@route("GET", TEAM, "members:read")
def get_team(call, org, team_slug):
    members = _members(call, org, team_slug)
    return shapes.full_team(call.github, call.github.user(org), team_slug, len(members))


@route("GET", TEAM + "/memberships/{username}", "members:read")
def get_membership(call, org, team_slug, username):
    state = found(_members(call, org, team_slug).get(username.lower()))
    return {"url": str(call.request.url), "role": "member", "state": state}


def _members(call, org, slug):
    if not call.token.allows("members", "read"):
        raise forbidden()
    found(call.token.installation.account.login.lower() == org.lower() or None)
    return found(call.github.teams.get(f"{org.lower()}/{slug}"))
