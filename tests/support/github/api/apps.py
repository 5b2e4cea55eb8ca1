"""The App, its installations, its tokens and its webhook."""

import re

from .. import shapes
from ..accounts import LEVELS
from ..refusal import Refusal, forbidden, found
from .routing import JWT, REPO, Router

route = Router()


@route("GET", "/app", JWT)
def get_app(call):
    count = len(call.github.installations)
    return shapes.app(call.github, call.github.app) | {"installations_count": count}


@route("POST", "/app-manifests/{code}/conversions", None)
def convert_manifest(call, code):
    """The fake has one App, which takes on the manifest."""
    github, app = call.github, call.github.app
    manifest, app.owner = found(github.manifests.pop(code, None))
    app.slug = re.sub(r"[^a-z0-9]+", "-", manifest.get("name", app.slug).lower()).strip("-")
    app.bot.login = f"{app.slug}[bot]"
    github.users[app.bot.login] = app.bot
    app.permissions = manifest.get("default_permissions", {})
    app.events = manifest.get("default_events", [])
    app.setup_url = manifest.get("setup_url")
    hook = manifest.get("hook_attributes", {})
    github.webhook_url = hook.get("url") if hook.get("active", True) else None
    credentials = {
        "client_secret": "unused",
        "pem": app.private_key,
        "webhook_secret": app.webhook_secret if hook else None,
    }
    return call.created(shapes.app(github, app) | credentials)


@route("GET", "/app/installations", JWT)
def list_installations(call):
    return call.page(list(call.github.installations.values()), shapes.installation)


@route("GET", "/app/installations/{installation_id}", JWT)
def get_installation(call, installation_id):
    return shapes.installation(found(call.github.installations.get(installation_id)))


@route("GET", REPO + "/installation", JWT)
def get_repository_installation(call):
    return shapes.installation(found(call.repo.installation))


@route("POST", "/app/installations/{installation_id}/access_tokens", JWT)
def create_token(call, installation_id):
    installation = found(call.github.installations.get(installation_id))
    if installation.suspended_at:
        raise Refusal(403, "This installation has been suspended")
    permissions, granted = call.fields.get("permissions", {}), call.github.app.permissions
    if any(LEVELS[level] > LEVELS[granted.get(name)] for name, level in permissions.items()):
        raise Refusal(422, "The permissions requested are not granted to this installation.")
    wanted = {*call.fields.get("repositories", []), *call.fields.get("repository_ids", [])}
    repos = [repo for repo in installation.repos if {repo.name, repo.id} & wanted]
    if len(repos) < len(wanted):
        raise Refusal(422, "There is at least one repository that is not accessible.")
    token = call.github.issue_token(installation, permissions, repos or None)
    shape = {
        "token": token.text,
        "expires_at": shapes.timestamp(token.expires_at),
        "permissions": token.permissions,
        "repository_selection": "selected",
    }
    return call.created(shape)


@route("GET", "/installation/repositories", "metadata:read")
def list_repositories(call):
    if not call.token.installation and call.token.repos is None:
        raise forbidden()
    repos = call.token.repos or call.token.installation.repos
    page = call.page(repos, lambda repo: shapes.repo(repo, merge_settings=False))
    return {"total_count": len(repos), "repository_selection": "selected", "repositories": page}


@route("GET", "/rate_limit", None)
def get_rate_limit(call):
    names = ("core", "search", "graphql")
    resources = {name: call.github.limits.state(call.payer, name) for name in names}
    return {"resources": resources, "rate": resources["core"]}


@route("GET", "/app/hook/config", JWT)
def get_hook(call):
    url = found(call.github.webhook_url)
    return {"url": url, "content_type": "json", "secret": "********", "insecure_ssl": "0"}


@route("PATCH", "/app/hook/config", JWT)
def set_hook_secret(call):
    call.github.app.webhook_secret = call.fields["secret"]
    return get_hook(call)


@route("GET", "/app/hook/deliveries", JWT)
def list_deliveries(call):
    before = float(call.query.get("cursor", "v1_inf").removeprefix("v1_"))
    older = [d for d in reversed(_tried(call)) if d.id < before]
    if wanted := call.query.get("status"):
        older = [d for d in older if (200 <= d.status < 400) == (wanted == "success")]
    page = older[: call.page_size]
    if len(older) > len(page):
        call.link({"next": {"cursor": f"v1_{page[-1].id}"}})
    return [_delivery(delivery) for delivery in page]


@route("GET", "/app/hook/deliveries/{delivery_id}", JWT)
def get_delivery(call, delivery_id):
    delivery = _find_delivery(call, delivery_id)
    return _delivery(delivery) | {
        "request": {"headers": delivery.headers, "payload": delivery.payload},
        "response": {"headers": {}, "payload": ""},
    }


@route("POST", "/app/hook/deliveries/{delivery_id}/attempts", JWT)
def redeliver(call, delivery_id):
    call.github.webhooks.redeliver(_find_delivery(call, delivery_id))
    call.status = 202
    return {}


def _tried(call):
    return [d for d in call.github.webhooks.deliveries if d.status is not None]


def _find_delivery(call, number):
    return found(next((delivery for delivery in _tried(call) if delivery.id == number), None))


def _delivery(delivery):
    same = ("id", "guid", "redelivery", "duration", "event", "action")
    failure = f"Invalid HTTP Response: {delivery.status}" if delivery.status else "timed out"
    return {
        **{name: getattr(delivery, name) for name in same},
        "installation_id": delivery.installation_id,
        "repository_id": delivery.repository_id,
        "delivered_at": shapes.timestamp(delivery.sent_at),
        "status": "OK" if 200 <= delivery.status < 300 else failure,
        "status_code": delivery.status,
    }
