"""The pages that a browser visits to create the App from a manifest, and to install it.

The person is taken to agree at once, so each page only redirects.
"""

import json
import re
import secrets
from urllib.parse import parse_qs

from aiohttp import web
from yarl import URL

CREATE = re.compile(r"(?:/organizations/([^/]+))?/settings/apps/new")
INSTALL = re.compile(r"/(?:github-)?apps/([^/]+)/installations/new")


def handle(github, request, body):
    if request.method == "POST" and (match := CREATE.fullmatch(request.path)):
        return _create(github, match[1], request.query, parse_qs(body.decode()))
    if request.method == "GET" and (match := INSTALL.fullmatch(request.path)):
        return _install(github) if match[1] == github.app.slug else web.Response(status=404)
    return None


def _create(github, organization, query, form):
    if organization and organization not in github.users:
        return web.Response(status=404, text="Not Found")
    try:
        manifest = json.loads(form["manifest"][0])
    except (KeyError, ValueError):
        return web.Response(status=422, text="The manifest is missing, or is not JSON.")
    hook = manifest.get("hook_attributes")
    if not manifest.get("url") or (hook is not None and not hook.get("url")):
        return web.Response(status=422, text='Invalid GitHub App configuration: "url" is missing.')
    code = secrets.token_hex(20)
    owner = github.user(organization, "Organization") if organization else github.user("maintainer")
    github.manifests[code] = manifest, owner
    state = {"state": query["state"]} if "state" in query else {}
    return _redirect(manifest.get("redirect_url"), code=code, **state)


def _install(github):
    """Install on every repository that lacks the App, forks aside."""
    with github.lock:
        repos = [r for r in dict.fromkeys(github.repos.values()) if not r.parent]
        installations = [repo.installation or repo.install() for repo in repos]
        installation = (installations or [github.installation_for(github.app.owner)])[-1]
    return _redirect(github.app.setup_url, installation_id=installation.id, setup_action="install")


def _redirect(url, **query):
    if not url:
        return web.Response(text="Done.")
    return web.Response(status=302, headers={"Location": str(URL(url).update_query(query))})
