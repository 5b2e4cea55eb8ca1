"""Conditional GETs with the standard library. The server's client takes too long to import."""

import json
import os
import re
import subprocess
import time
from collections.abc import Mapping
from email.message import Message
from http.client import HTTPException
from typing import Any, NamedTuple
from urllib.error import HTTPError
from urllib.parse import urlencode, urljoin, urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from app.cli.status.errors import CannotTell
from app.github.addresses import site_of
from app.github.errors import GitHubError

_PER_PAGE = 100
_MAX_REDIRECTS = 5
_REQUEST_SECONDS = 30
_MIN_REQUEST_SECONDS = 5
_SECONDARY_LIMIT_SECONDS = 60


class RateLimited(GitHubError):
    def __init__(self, seconds: float, message: str) -> None:
        super().__init__(429, message)
        self.seconds = seconds


class _Page(NamedTuple):
    etag: str
    data: Any
    has_more: bool


class _NoRedirects(HTTPRedirectHandler):
    """urllib would send the token on to any host."""

    def redirect_request(self, *arguments: Any, **options: Any) -> None:
        return None


def api_url() -> str:
    url = os.environ.get("ALLY_GITHUB_API_URL", "").strip() or "https://api.github.com"
    if not re.fullmatch(r"https?://[^\s/@]+(/\S*)?", url):
        raise CannotTell("bad_api_url")
    return url.rstrip("/")


def find_token(api_url: str) -> str:
    """Empty if there is none, which will do for a public repository."""
    token = os.environ.get("GITHUB_TOKEN", "").strip() or os.environ.get("GH_TOKEN", "").strip()
    if not token:
        command = ["gh", "auth", "token", "--hostname", urlsplit(site_of(api_url)).netloc]
        try:
            token = subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True
            ).stdout.strip()
        except (OSError, subprocess.CalledProcessError):
            return ""
    if not re.fullmatch(r"[!-~]*", token):
        raise CannotTell("bad_token")
    return token


class Api:
    def __init__(self, url: str, token: str, deadline: float | None = None) -> None:
        """`deadline`, by the monotonic clock, keeps a request that hangs from outlasting a wait."""
        self.url = url
        self._token = token
        self._deadline = deadline
        self._opener = build_opener(_NoRedirects)
        self._known: dict[str, _Page] = {}

    def get(self, path: str, params: Mapping[str, str | int] | None = None) -> Any:
        return self._page(path, params).data

    def optional(self, path: str, params: Mapping[str, str | int] | None = None) -> Any:
        """None where there is no such thing, or the token may not read it."""
        try:
            return self.get(path, params)
        except GitHubError as error:
            if error.status in (403, 404):
                return None
            raise

    def listed(
        self, path: str, params: Mapping[str, str | int] | None = None, key: str | None = None
    ) -> list[Any]:
        """Every item. `key` names the list, where GitHub wraps it in an object."""
        items: list[Any] = []
        number, has_more = 0, True
        while has_more:
            number += 1
            page = self._page(path, {**(params or {}), "per_page": _PER_PAGE, "page": number})
            found = page.data[key] if key else page.data
            items += found
            # A full last page keeps its ETag when items are added after it.
            has_more = page.has_more or len(found) == _PER_PAGE
        return items

    def _page(self, path: str, params: Mapping[str, str | int] | None) -> _Page:
        asked = url = f"{self.url}{path}?{urlencode(params)}" if params else f"{self.url}{path}"
        known = self._known.get(asked)
        for _ in range(_MAX_REDIRECTS):
            status, headers, data = self._send(url, known.etag if known else "")
            if status not in (301, 302, 307, 308):
                break
            url = urljoin(url, headers.get("location", ""))
            if urlsplit(url)[:2] != urlsplit(self.url)[:2]:
                raise GitHubError(421, f"It points to another host (GET {path})")
        if known and status == 304:
            return known
        if status != 200:
            raise self._failure(status, headers, data, path)
        has_more = 'rel="next"' in headers.get("link", "")
        page = self._known[asked] = _Page(headers.get("etag", ""), data, has_more)
        return page

    def _send(self, url: str, etag: str) -> tuple[int, Message, Any]:
        headers = {
            "accept": "application/vnd.github+json",
            "authorization": self._token and f"Bearer {self._token}",
            "if-none-match": etag,
            "user-agent": "ally",
            "x-github-api-version": "2022-11-28",
        }
        request = Request(url, headers={name: value for name, value in headers.items() if value})
        left = _REQUEST_SECONDS if self._deadline is None else self._deadline - time.monotonic()
        seconds = min(max(left, _MIN_REQUEST_SECONDS), _REQUEST_SECONDS)
        try:
            try:
                with self._opener.open(request, timeout=seconds) as answer:
                    return answer.status, answer.headers, json.load(answer)
            except HTTPError as refusal:
                with refusal:
                    # An error page from a proxy is HTML, and still means its status.
                    is_json = refusal.headers.get_content_type().endswith("json")
                    body = refusal.read() if is_json else b""
                    return refusal.code, refusal.headers, json.loads(body or "null")
        except (OSError, HTTPException, ValueError) as error:
            raise GitHubError(None, str(getattr(error, "reason", error))) from None

    def _failure(self, status: int, headers: Message, data: Any, path: str) -> GitHubError:
        said = str(data.get("message", "")) if isinstance(data, dict) else ""
        said = said.replace(self._token, "[token]") if self._token else said
        message = f"{said[:500] or 'no message'} (GET {path})"
        after, reset = headers.get("retry-after", ""), headers.get("x-ratelimit-reset", "")
        if status not in (403, 429):
            return GitHubError(status, message)
        if after.isdecimal():
            return RateLimited(max(int(after), 1), message)
        if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
            return RateLimited(max(int(reset) - time.time(), 1), message)
        if status == 429 or "rate limit" in said.lower():
            return RateLimited(_SECONDARY_LIMIT_SECONDS, message)
        return GitHubError(status, message)
