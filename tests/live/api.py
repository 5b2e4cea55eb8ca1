"""GitHub's REST API. It shares no code with Ally's client, so one mistake cannot hide another."""

import http.client
import json
import time
import urllib.error
import urllib.request
from functools import cache

import jwt


class ApiError(Exception):
    def __init__(self, status, words):
        super().__init__(words)
        self.status = status

    @property
    def is_temporary(self):
        return not 0 < self.status < 500


class Api:
    def __init__(self, url, token):
        """`token` is a function, since an App's lasts only minutes."""
        self._url, self._token = url.rstrip("/"), token

    def __call__(self, method, path, **fields):
        headers = {
            "Accept": "application/vnd.github+json",
            "Authorization": f"Bearer {self._token()}",
            "Content-Type": "application/json",
            "User-Agent": "ally-live-test",
            "X-GitHub-Api-Version": "2022-11-28",
        }
        body = json.dumps(fields).encode() if fields else None
        request = urllib.request.Request(self._url + path, body, headers, method=method)
        try:
            with urllib.request.urlopen(request, timeout=30) as response:
                return json.loads(response.read() or "null")
        except urllib.error.HTTPError as refusal:
            with refusal:
                said = refusal.read(300).decode(errors="replace")
            raise ApiError(refusal.code, f"{method} {path} gave {refusal.code}: {said}") from None
        except (OSError, http.client.HTTPException, json.JSONDecodeError) as error:
            raise ApiError(0, f"{method} {path} failed: {error}") from None

    def find(self, path, absent=(404,)):
        try:
            return self("GET", path)
        except ApiError as error:
            if error.status in absent:
                return None
            raise


def as_app(url, credentials):
    # Each signature loads and validates the key, which takes far longer than a request to the fake.
    @cache
    def sign(_minute):
        now = int(time.time())
        claims = {"iss": credentials.app_id, "iat": now - 60, "exp": now + 300}
        return jwt.encode(claims, credentials.private_key, "RS256")

    return Api(url, lambda: sign(time.time() // 60))


def as_installation(url, app, installation):
    @cache
    def token(_period):
        return app("POST", f"/app/installations/{installation}/access_tokens")["token"]

    # A token lasts an hour.
    return Api(url, lambda: token(time.time() // 1800))


def with_token(url, token):
    return Api(url, lambda: token)
