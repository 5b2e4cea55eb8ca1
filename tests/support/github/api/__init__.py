"""The REST and GraphQL API: authentication, rate limits and ETags around the endpoints."""

import hashlib
import json

from aiohttp import web

from ..refusal import Refusal
from . import apps, authoring, checks, comments, contents, graphql, pulls, repos, reviews, teams
from .routing import Call, find_route

# commits/{ref} goes last.
MODULES = (apps, authoring, checks, comments, contents, graphql, pulls, reviews, teams, repos)
ROUTES = [route for module in MODULES for route in module.route.table]


def handle(github, request, raw_path, body, entry):
    call = Call(github, request)
    try:
        route, arguments = find_route(ROUTES, call, raw_path)
        call.body = entry.body = _parsed(body)
        call.authenticate(route)
    except Refusal as refusal:
        return refused(refusal)
    installation = call.token and call.token.installation
    entry.installation_id = installation and installation.id
    resource = "graphql" if raw_path == "/graphql" else "core"
    try:
        if route.metered:
            github.limits.admit(call.payer, resource, route.creates)
            entry.charged = True
        call.authorize(route, arguments)
        response = _respond(call, route.handler(call, **arguments))
    except Refusal as refusal:
        response = refused(refusal)
    entry.charged &= response.status != 304
    if entry.charged:
        github.limits.charge(call.payer, resource)
    if route.metered:
        response.headers.update(github.limits.headers(call.payer, resource))
    return response


def refused(refusal):
    return web.json_response(refusal.body, status=refusal.status, headers=refusal.headers)


def _parsed(body):
    try:
        return json.loads(body) if body else None
    except ValueError:
        raise Refusal(400, "Problems parsing JSON") from None


def _respond(call, result):
    """A handler returns JSON, raw bytes or None, and may set `call.status` and `call.headers`."""
    if result is None:
        return web.Response(status=204)
    raw = isinstance(result, bytes)
    body = result if raw else json.dumps(result).encode()
    if call.request.method == "GET":
        secret = call.request.headers.get("Authorization", "").rpartition(" ")[2]
        etag = call.headers["ETag"] = f'W/"{hashlib.sha1(secret.encode() + body).hexdigest()}"'
        if call.request.headers.get("If-None-Match") == etag:
            return web.Response(status=304, headers=call.headers)
    kind = "application/vnd.github.raw" if raw else "application/json"
    return web.Response(
        body=body, status=call.status, headers=call.headers, content_type=kind, charset="utf-8"
    )
