"""Two ways to visit Ally's pages.

`Visitor` sends what a browser would, keeps its cookies and follows no redirect. The `page` fixture
is a tab in real Chromium, which fails its test on any breach of a page's content security policy.
"""

import http.client
import shutil
from contextlib import closing, contextmanager
from dataclasses import dataclass
from html.parser import HTMLParser
from http.cookies import SimpleCookie
from urllib.parse import urlencode, urljoin, urlsplit

import pytest

from tests.support.server import ADMIN_TOKEN

_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


class _Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.pieces = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.pieces.append(data)


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    html: str

    @property
    def location(self):
        return self.headers["Location"]

    @property
    def text(self):
        return " ".join("".join(_Parsed(self.html).pieces).split())

    def tags(self, name, /, **having):
        """The attributes of each such element."""
        tags = _Parsed(self.html).tags
        return [found for tag, found in tags if tag == name and having.items() <= found.items()]


class Visitor:
    def __init__(self, url):
        self.url, self.cookies = url, {}

    def get(self, path, headers=None):
        return self.send("GET", path, None, headers or {})

    def post(self, path, form=None, headers=None):
        headers = {"Origin": self.url} if headers is None else headers
        kind = {"Content-Type": "application/x-www-form-urlencoded"}
        return self.send("POST", path, urlencode(form or {}), kind | headers)

    def sign_in(self):
        assert self.post("/sign-in", {"token": ADMIN_TOKEN}).status == 303
        return self

    def send(self, method, path, body, headers):
        address = urlsplit(urljoin(self.url, path))
        if self.cookies:
            headers = {"Cookie": "; ".join(map("=".join, self.cookies.items()))} | headers
        target = address._replace(scheme="", netloc="").geturl()
        with closing(http.client.HTTPConnection(address.netloc)) as connection:
            connection.request(method, target, body, headers)
            response = connection.getresponse()
            answer = Answer(response.status, response.headers, response.read().decode())
        for name, cookie in SimpleCookie(answer.headers.get("Set-Cookie", "")).items():
            self.cookies[name] = cookie.value
        return answer


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if program is None:
        pytest.skip("chromium is not on PATH")
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=program, args=_FLAGS)) as browser,
    ):
        yield browser


@pytest.fixture
def page():
    with chromium() as browser:
        tab, said = browser.new_page(), []
        tab.on("console", lambda message: said.append(message.text))
        yield tab
    assert not [line for line in said if "Content Security Policy" in line]
