"""Routes, written as in GitHub's OpenAPI description, and the call that a handler receives."""

import math
import re
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import unquote

from ..refusal import Refusal, forbidden, found, malformed

REPO = "/repos/{owner}/{repo}"
JWT = "jwt"
BY_ID = re.compile(r"/repositories/(\d+)")


@dataclass
class Route:
    method: str
    template: str
    pattern: re.Pattern
    handler: object
    needs: str | None  # JWT, None, or "checks:write"; "issues|pull_requests:read" takes either
    creates: bool

    @property
    def metered(self):
        return self.needs not in (JWT, None)


class Router:
    def __init__(self):
        self.table = []

    def __call__(self, method, template, needs, creates=False):
        pattern = re.compile(re.sub(r"\{(\w+)\}", _placeholder, template))

        def add(handler):
            self.table.append(Route(method, template, pattern, handler, needs, creates))
            return handler

        return add


def _is_number(name):
    return name.endswith(("_id", "_number"))


def _placeholder(match):
    name = match[1]
    slashes = name in ("path", "ref", "branch", "basehead")
    return f"(?P<{name}>{'[0-9]+' if _is_number(name) else '.*' if slashes else '[^/]+'})"


def find_route(routes, call, path):
    if by_id := BY_ID.match(path):
        repo = found(next((r for r in call.github.repos.values() if r.id == int(by_id[1])), None))
        path = f"/repos/{repo.full_name}{path[by_id.end() :]}"
    for route in routes:
        if route.method == call.request.method and (match := route.pattern.fullmatch(path)):
            pairs = match.groupdict().items()
            return route, {k: int(v) if _is_number(k) else unquote(v) for k, v in pairs}
    raise Refusal(404, "Not Found (the fake GitHub has no such endpoint)")


class Call:
    def __init__(self, github, request):
        self.github = github
        self.request = request
        self.query = request.query
        self.body = None
        self.token = None
        self.repo = None
        self.status = 200
        self.headers = {}

    @property
    def user(self):
        return self.token.user

    @property
    def payer(self):
        return (self.token.installation or self.token.user) if self.token else "anonymous"

    @property
    def fields(self):
        if not isinstance(self.body or {}, dict):
            raise malformed("The body is not an object.")
        return self.body or {}

    def authenticate(self, route):
        scheme, _, secret = self.request.headers.get("Authorization", "").partition(" ")
        if route.needs == JWT:
            self.github.app.verify(secret if scheme.lower() == "bearer" else "")
        elif secret:
            self.token = self.github.valid_token(secret)
        elif route.needs and not (route.method == "GET" and route.template.startswith(REPO)):
            raise Refusal(401, "Requires authentication")

    def authorize(self, route, arguments):
        if route.template.startswith(REPO):
            name = f"{arguments.pop('owner')}/{arguments.pop('repo')}"
            self.repo = self.visible_repo(name, as_app=route.needs == JWT)
            if name.lower() != self.repo.full_name.lower():
                raise self._moved()
            if route.metered:
                self.need(route.needs)

    def visible_repo(self, name, as_app=False):
        repo = found(self.github.repos.get(name.lower()))
        return found(repo if as_app or not repo.private or self._covers(repo) else None)

    def need(self, permission):
        names, level = permission.split(":")
        if level == "read" and not self.repo.private:
            return
        if not self._covers(self.repo):
            raise forbidden()
        if not any(self.token.allows(name, level) for name in names.split("|")):
            raise forbidden()
        if level == "write" and self.repo.archived:
            raise Refusal(403, "Repository was archived so is read-only.")

    def _covers(self, repo):
        return self.token and self.token.covers(repo)

    def _moved(self):
        url = self.request.url
        path = re.sub(r"/repos/[^/]+/[^/]+", f"/repositories/{self.repo.id}", url.raw_path, count=1)
        location = str(url.with_path(path, encoded=True).with_query(url.query))
        status = 301 if self.request.method == "GET" else 307
        return Refusal(status, "Moved Permanently", headers={"Location": location})

    def created(self, shape):
        self.status = 201
        return shape

    def pull(self, number):
        return found(self.repo.pulls.get(number))

    def writing(self, kind, number):
        writing = self.repo.writings.get(number)
        return found(writing if isinstance(writing, kind) else None)

    @property
    def page_size(self):
        return min(int(self.query.get("per_page", 30)), 100)

    def page(self, items, shape):
        size, number = self.page_size, int(self.query.get("page", 1))
        last = math.ceil(len(items) / size)
        pages = {"prev": number - 1, "first": 1} if number > 1 else {}
        pages |= {"next": number + 1, "last": last} if number < last else {}
        self.link({rel: {"page": page} for rel, page in pages.items()})
        return [shape(item) for item in items[(number - 1) * size : number * size]]

    def link(self, queries):
        links = [f'<{self.request.url.update_query(q)}>; rel="{rel}"' for rel, q in queries.items()]
        if links:
            self.headers["Link"] = ", ".join(links)

    def ordered(self, items, direction):
        """Apply `since`, `sort` and `direction`; the argument is the default direction."""
        if "since" in self.query:
            since = datetime.fromisoformat(self.query["since"]).timestamp()
            items = [item for item in items if int(item.updated_at) >= since]
        field = "updated_at" if self.query.get("sort") == "updated" else "created_at"
        backwards = self.query.get("direction", direction) == "desc"
        return sorted(items, key=lambda item: (getattr(item, field), item.id), reverse=backwards)
