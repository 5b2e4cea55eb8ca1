"""One `git fetch` from a server, with its token kept out of arguments and errors."""

import base64
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from reviewers.git.process import Git, GitError

FETCH_OPTIONS = (
    *("--stdin", "--progress", "--no-tags", "--no-write-fetch-head"),
    *("--no-auto-maintenance", "--no-write-commit-graph", "--no-recurse-submodules"),
)


@dataclass(frozen=True, slots=True)
class Remote:
    """A repository on a server."""

    url: str
    token: Callable[[], Awaitable[str | None]] | None = None
    """Called before every fetch, so that a long review outlives any one token."""

    async def fetch(
        self, git: Git, wants: Collection[str], config: Mapping[str, str], *options: str
    ) -> None:
        address = urlsplit(self.url)
        if address.scheme not in ("http", "https") or "@" in address.netloc:
            raise GitError("a clone URL must be http or https, with no credentials in it")
        env = {"GIT_ALLOW_PROTOCOL": address.scheme}
        secrets = []
        if token := self.token and await self.token():
            secrets = [base64.b64encode(f"x-access-token:{token}".encode()).decode(), token]
            env |= {
                "GIT_CONFIG_COUNT": "1",
                "GIT_CONFIG_KEY_0": f"http.{self.url}.extraHeader",
                "GIT_CONFIG_VALUE_0": f"Authorization: Basic {secrets[0]}",
            }
        fixed = {
            "remote.origin.url": self.url,
            "http.followRedirects": "false",
            # Ends a stalled fetch even if its parent process was killed.
            "http.lowSpeedLimit": "1",
            "http.lowSpeedTime": "600",
            # A pack appears whole or not at all, so a commit that is here has all its history.
            "fetch.unpackLimit": "1",
        }
        stdin = "".join(f"{want}\n" for want in wants).encode()
        try:
            await git.using({**fixed, **config}, env).run(
                "fetch", *FETCH_OPTIONS, *options, "origin", stdin=stdin
            )
        except GitError as error:
            raise GitError(_redacted(error.problem.detail, git, secrets)) from None


def _redacted(detail: str, git: Git, secrets: Collection[str]) -> str:
    if "could not read Username" in detail:
        return "git fetch: the server refused the credentials"
    for secret in secrets:
        detail = detail.replace(secret, "***")
    return detail.replace(str(git.folder), "the cache")
