"""What request handlers find on the application."""

from aiohttp import web

from app.runtime import Runtime

RUNTIME = web.AppKey("runtime", Runtime)
