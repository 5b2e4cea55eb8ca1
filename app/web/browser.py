"""What set-up and the dashboard share: pages, forms, cookies, and refusing other sites' forms."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from functools import cache
from hashlib import sha256
from urllib.parse import parse_qsl

from aiohttp import web

from app.web import RUNTIME
from templates import FOLDER, render

# The most that a BIGINT holds has 19 digits.
ID = r"[0-9]{1,18}"

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

_MAX_FORM_BYTES = 16 * 1024
POLICY = (
    "default-src 'none'; style-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": f"{POLICY}; form-action 'self'",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}


@cache
def stylesheet() -> tuple[bytes, str]:
    """Its text, and a version that changes with it."""
    text = (FOLDER / "pages" / "style.css").read_bytes()
    return text, sha256(text).hexdigest()[:12]


async def page(name: str, /, *, status: int = 200, **values: object) -> web.Response:
    def fill() -> str:
        return render(f"pages/{name}.html", now=time.time(), style=stylesheet()[1], **values)

    text = await asyncio.to_thread(fill)
    return web.Response(status=status, text=text, content_type="text/html", headers=_HEADERS)


async def refusal(status: int, why: str) -> web.Response:
    return await page("refusal", status=status, why=why)


def redirect(location: str) -> web.Response:
    return web.Response(status=303, headers=_HEADERS | {"Location": location})


async def form(request: web.Request) -> dict[str, str]:
    body = b""
    async for chunk in request.content.iter_any():
        body += chunk
        if len(body) > _MAX_FORM_BYTES:
            raise web.HTTPRequestEntityTooLarge(_MAX_FORM_BYTES, len(body))
    return {name: value.strip() for name, value in parse_qsl(body.decode(errors="replace"))}


def set_cookie(
    request: web.Request, response: web.Response, name: str, value: str, seconds: int
) -> None:
    # Lax, since people arrive by links from GitHub. No GET changes anything on a cookie alone.
    secure = origin(request).startswith("https:")
    response.set_cookie(name, value, max_age=seconds, httponly=True, samesite="Lax", secure=secure)


def origin(request: web.Request) -> str:
    """This server, as the browser addresses it."""
    if request.method == "POST" and "Origin" in request.headers:
        return request.headers["Origin"]
    scheme = request.headers.get("X-Forwarded-Proto", request.scheme).partition(",")[0].strip()
    return f"{'https' if scheme.lower() == 'https' else 'http'}://{request.host}"


def own_forms_only(handler: Handler) -> Handler:
    async def checked(request: web.Request) -> web.StreamResponse:
        if request.method == "POST" and not _sent_from_here(request):
            return await refusal(403, "cross_site")
        return await handler(request)

    return checked


def _sent_from_here(request: web.Request) -> bool:
    if site := request.headers.get("Sec-Fetch-Site"):
        return site == "same-origin"
    # Over plain HTTP, browsers send only Origin. A script sends neither, and has no cookie.
    if (sender := request.headers.get("Origin")) is None:
        return "Cookie" not in request.headers
    public = request.app[RUNTIME].settings.public_url or ""
    return _host(sender) in {request.host.lower(), _host(public)} - {""}


def _host(url: str) -> str:
    return url.partition("://")[2].partition("/")[0].lower()


def whole_number(text: str) -> int | None:
    return int(text) if re.fullmatch(ID, text) else None
