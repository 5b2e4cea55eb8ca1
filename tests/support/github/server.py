"""The fake itself: its state, and the thread that serves it."""

import asyncio
import functools
import itertools
import secrets
import socket
import threading
import time
from pathlib import Path

from aiohttp import web

from . import gateway
from .accounts import App, Installation, Token, User, token_text
from .events import Events
from .faults import Failure, Faults, Gate
from .git import GitStore, Readers
from .limits import Limits
from .refusal import Refusal
from .repository import Repo
from .webhooks import Webhooks

WORKFLOW_PERMISSIONS = ("checks", "issues", "pull_requests", "statuses")


class FakeGitHub:
    def __init__(self, folder, *, slug="ally-review", latency=0.0, port=0):
        self.folder = Path(folder).resolve()
        self.latency = latency  # seconds, on each API and git request
        self.webhook_url = None
        self.token_lifetime = 3600
        self.body_survives_bad_anchor = False
        self.requests = []
        self.git_requests = []
        self.exchanges = None
        self.errors = []

        self.lock = threading.RLock()
        self.next_id = itertools.count(3_000_000_001).__next__  # past 32 bits, like GitHub's
        self.users = {}
        self.repos = {}  # by every name that they have had, in lower case
        self.teams = {}  # by "org/slug": each member's state, by login
        self.installations = {}
        self.tokens = {}
        self.manifests = {}
        self.readers = Readers()
        self.faults = Faults()
        self.limits = Limits()
        self.events = Events(self)
        self.webhooks = Webhooks(self)
        self.app = App(4242, slug, self.user(f"{slug}[bot]"), self.user("maintainer"))
        self.actions = App(
            15368, "github-actions", self.user("github-actions[bot]"), self.user("github")
        )

        self._socket = socket.create_server(("127.0.0.1", port), backlog=1024)
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"
        self.api_url = f"{self.url}/api/v3"
        self.graphql_url = f"{self.url}/api/graphql"

    @property
    def env(self):
        return {
            "ALLY_APP_ID": str(self.app.id),
            "ALLY_PRIVATE_KEY": self.app.private_key,
            "ALLY_WEBHOOK_SECRET": self.app.webhook_secret,
            "ALLY_GITHUB_API_URL": self.api_url,
        }

    # Accounts and repositories.

    def user(self, login, kind="User"):
        if isinstance(login, User):
            return login
        with self.lock:
            if login.lower() not in self.users:
                kind = "Bot" if login.endswith("[bot]") else kind
                self.users[login.lower()] = User(self.next_id(), login, kind)
            return self.users[login.lower()]

    def create_repo(
        self, full_name="org/widgets", files=None, *, source=None, installation=None,
        installed=True, private=True, default_branch=None,
    ):  # fmt: skip
        """Make a repository from `files`, or from the local git repository at `source`.

        Each owner has one installation, unless `installation` gives another, or an id for one.
        """
        if full_name.lower() in self.repos:
            raise ValueError(f"{full_name} exists already")
        owner, name = full_name.split("/")
        git = GitStore(self.folder / f"{self.next_id()}.git", self.readers, source)
        if source and not default_branch:
            default_branch = git.run("branch", "--show-current").strip()
        repo = Repo(
            self, self.user(owner, "Organization"), name, git,
            private=private, default_branch=default_branch or "main",
        )  # fmt: skip
        if source:
            heads = git.run(
                "for-each-ref", "--format=%(refname:strip=2) %(objectname)", "refs/heads"
            )
            repo.branches.update(line.split() for line in heads.splitlines())
        if files or not source:
            repo.commit(repo.default_branch, files or {"README.md": f"# {name}\n"}, "Start")
        if installed:
            repo.install(installation, announce=False)
        return self.register(repo)

    def register(self, repo):
        with self.lock:
            self.repos[repo.full_name.lower()] = repo
            return repo

    def installation_for(self, account, wanted=None):
        if isinstance(wanted, Installation):
            return wanted
        with self.lock:
            account = self.user(account, "Organization")
            owned = (i.id for i in self.installations.values() if i.account is account)
            number = wanted or next(owned, None) or self.next_id()
            return self.installations.setdefault(number, Installation(self, number, account))

    # Tokens.

    def issue_token(self, installation, permissions=None, repos=None):
        permissions = {"metadata": "read"} | (permissions or self.app.permissions)
        expires_at = time.time() + self.token_lifetime
        text = token_text(self.app.id)
        return self._keep(Token(text, self.app.bot, permissions, installation, repos, expires_at))

    def actions_token(self, repo, read_only=False):
        """A workflow's GITHUB_TOKEN, which writes as github-actions[bot]."""
        permissions = _permissions("read" if read_only else "write")
        return self._keep(
            Token(token_text(self.actions.id), self.actions.bot, permissions, repos=[repo])
        ).text

    def user_token(self, login, level="read"):
        """A person's token."""
        text = f"ghp_{secrets.token_hex(18)}"
        permissions = _permissions(level) | {"contents": level}
        return self._keep(Token(text, self.user(login), permissions)).text

    def expire_tokens(self, installation=None):
        """End the installation tokens issued so far, sooner than they promised."""
        with self.lock:
            for token in self.tokens.values():
                if token.installation and installation in (None, token.installation):
                    token.expires_at = 0

    def valid_token(self, text):
        token = self.tokens.get(text)
        if token is None or token.expires_at <= time.time():
            raise Refusal(401, "Bad credentials")
        if token.installation and token.installation.suspended_at:
            raise Refusal(403, "This installation has been suspended")
        return token

    def _keep(self, token):
        with self.lock:
            self.tokens[token.text] = token
            return token

    # Faults and records.

    def fail(self, method, pattern, status=502, times=1, after_write=False, **answer):
        """Answer matching requests with `status`, and optionally `headers` and a `message`."""
        return self.faults.add(
            Failure(method, pattern, times, after_write, status=status, **answer)
        )

    def gate(self, method, pattern, times=1, after_write=False):
        """Make matching requests hang until the returned gate is released."""
        return self.faults.add(Gate(method, pattern, times, after_write, loop=self.loop))

    def record(self):
        """Keep whole API exchanges from now on, in the list returned."""
        self.exchanges = []
        return self.exchanges

    # Running.

    def __enter__(self):
        self.loop = asyncio.new_event_loop()
        self._stop = asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="fake-github", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()
        self.readers.close()
        if self.errors:
            raise ExceptionGroup("the fake GitHub failed on some requests", self.errors)

    def _run(self):
        with asyncio.Runner(loop_factory=lambda: self.loop) as runner:
            runner.run(self._serve())

    async def _serve(self):
        server = web.Server(functools.partial(gateway.handle, self), access_log=None)
        runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await runner.setup()
        await web.SockSite(runner, self._socket, backlog=1024).start()
        sender = asyncio.create_task(self.webhooks.run())
        await self._stop.wait()
        sender.cancel()
        await runner.cleanup()


def _permissions(level):
    return {"metadata": "read", "contents": "read", **dict.fromkeys(WORKFLOW_PERMISSIONS, level)}
