"""The HTTP server."""

from typing import TYPE_CHECKING

from aiohttp import web

if TYPE_CHECKING:
    from app.runtime import Runtime

RUNTIME: "web.AppKey[Runtime]" = web.AppKey("runtime")
