"""A bare, blocking HTTP client, for a test that calls the fake's API itself."""

import contextlib
import http.client
import json
from dataclasses import dataclass
from urllib.parse import urlsplit


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


def call(github, token, method, path, data=None, headers=None):
    """`path` is under the API's root, or a whole URL of the fake's. No redirect is followed."""
    path = path.removeprefix(github.url) if path.startswith(github.url) else f"/api/v3{path}"
    headers = ({"Authorization": f"Bearer {token}"} if token else {}) | (headers or {})
    body = data if data is None or isinstance(data, bytes) else json.dumps(data)
    connection = http.client.HTTPConnection(urlsplit(github.url).netloc, timeout=30)
    with contextlib.closing(connection):
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read())
