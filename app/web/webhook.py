"""POST /webhook: verify the signature, store the delivery, answer. Nothing else."""

import asyncio
import logging
import re
from collections.abc import Mapping

from aiohttp import web
from gidgethub import BadRequest, ValidationFailure, sansio
from sqlalchemy import Connection
from sqlalchemy.exc import SQLAlchemyError

from app import deliveries
from app.commands.events import is_echo
from app.registry import FILTERS, ROUTES
from app.web import RUNTIME

log = logging.getLogger(__name__)

MAX_BYTES = 25 * 1024**2
_INLINE_BYTES = 256 * 1024
_SIGNATURE = re.compile(r"sha256=[0-9a-f]{64}")
_NAME = re.compile(r"[\w.:-]{1,100}", re.ASCII)

routes = web.RouteTableDef()


@routes.post("/webhook")
async def receive(request: web.Request) -> web.Response:
    runtime = request.app[RUNTIME]
    secret = runtime.credentials and runtime.credentials.webhook_secret
    if not secret:
        raise web.HTTPServiceUnavailable(text="ALLY_WEBHOOK_SECRET is not set.")
    if (declared := request.content_length or 0) > MAX_BYTES:
        raise web.HTTPRequestEntityTooLarge(MAX_BYTES, declared)
    body = await request.read()
    if len(body) > _INLINE_BYTES:
        event = await asyncio.to_thread(_verified, request.headers, body, secret)
    else:
        event = _verified(request.headers, body, secret)
    routed = deliveries.route_of(event.event, event.data) in ROUTES
    if not routed or is_echo(event.data, runtime.app.known_identity if runtime.app else None):
        return web.Response(status=202, text="Ally has no use for this event.")
    try:
        await runtime.database.append(_store, event)
    except (SQLAlchemyError, OSError) as error:
        log.error("could not store a delivery: %s", error, extra={"delivery": event.delivery_id})
        raise web.HTTPServiceUnavailable(text="The delivery could not be stored.") from None
    return web.Response(status=202, text="Stored.")


def _store(connection: Connection, event: sansio.Event) -> None:
    needs_job = FILTERS.get(deliveries.route_of(event.event, event.data))
    if needs_job is None or needs_job(connection, event.data):
        deliveries.accept(connection, event.delivery_id, event.event, event.data)


def _verified(headers: Mapping[str, str], body: bytes, secret: str) -> sansio.Event:
    # gidgethub would fall back to SHA-1.
    if not _SIGNATURE.fullmatch(headers.get("X-Hub-Signature-256", "")):
        raise web.HTTPUnauthorized(text="X-Hub-Signature-256 is missing or malformed.")
    try:
        event = sansio.Event.from_http(headers, body, secret=secret)
    except ValidationFailure:
        log.warning("refused a delivery: its signature does not match ALLY_WEBHOOK_SECRET")
        raise web.HTTPUnauthorized(text="The signature does not match the secret.") from None
    except KeyError:
        raise web.HTTPBadRequest(text="X-GitHub-Event or X-GitHub-Delivery is missing.") from None
    except (BadRequest, ValueError, LookupError, RecursionError):
        raise web.HTTPBadRequest(text="The body is not valid JSON.") from None
    if not (_NAME.fullmatch(event.delivery_id) and _NAME.fullmatch(event.event)):
        raise web.HTTPBadRequest(text="X-GitHub-Event or X-GitHub-Delivery is malformed.")
    if not isinstance(event.data, dict):
        raise web.HTTPBadRequest(text="The body is not a JSON object.")
    try:
        deliveries.ref_of(event.data)
    except ValueError as error:
        raise web.HTTPBadRequest(text=f"The payload is malformed: {error}.") from None
    return event
