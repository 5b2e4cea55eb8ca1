"""What request handlers find on the application."""

from aiohttp import web

from app.runtime import Runtime
from app.web.guesses import Guesses

RUNTIME = web.AppKey("runtime", Runtime)
GUESSES = web.AppKey("guesses", Guesses)
