"""Which pull request is meant, and what the user's checkout knows of its branch."""

import re
import subprocess
import time
from functools import cache

from app.cli.status.api import Api
from app.cli.status.errors import CannotTell
from app.github.addresses import pull_in, repository_in, site_of
from app.github.models import Json

# After this long, a head other than the pushed one is someone else's doing.
_LAG_SECONDS = 120


def find_pull(api: Api, given: str | None) -> tuple[str, int]:
    """The repository's full name, and the number."""
    if given is None:
        return _of_branch(api)
    if number := re.fullmatch(r"#?([0-9]{1,10})", given.strip()):
        return _main_repository(api), int(number[1])
    if found := pull_in(given, api.url):
        return found
    raise CannotTell("bad_pull", site=site_of(api.url))


def just_pushed(api_url: str, head: Json) -> str | None:
    """The commit that this checkout has just pushed, if GitHub still shows an earlier one."""
    full_name = (head["repo"] or {}).get("full_name", "").lower()
    for remote in (it for it, name in _remotes(api_url).items() if name.lower() == full_name):
        ref = f"refs/remotes/{remote}/{head['ref']}"
        entry = _git("log", "-g", "-1", "--date=unix", "--format=%H %gd %gs", ref, "--")
        found = re.search(r"^(\w+) .*@\{(\d+)\} update by push$", entry, re.MULTILINE)
        if not found or found[1] == head["sha"] or time.time() - int(found[2]) > _LAG_SECONDS:
            continue
        # A commit that the branch has never had here is a later push, from elsewhere.
        earlier = _git("log", "-g", "--format=%H", ref, "--").split()
        if head["sha"] in earlier or _git("merge-base", head["sha"], ref) == head["sha"]:
            return found[1]
    return None


def local_head() -> str:
    return _git("rev-parse", "--quiet", "--verify", "HEAD")


def _of_branch(api: Api) -> tuple[str, int]:
    remotes = _require_remotes(api.url)
    branch = _git("symbolic-ref", "--quiet", "HEAD").removeprefix("refs/heads/")
    if not branch:
        raise CannotTell("no_branch")
    tracked, upstream = (_git("config", f"branch.{branch}.{it}") for it in ("remote", "merge"))
    if checked_out := re.fullmatch(r"refs/pull/([0-9]+)/head", upstream):
        return remotes.get(tracked) or _main_repository(api), int(checked_out[1])
    pushed_to = _git("config", f"branch.{branch}.pushRemote") or _git(
        "config", "remote.pushDefault"
    )
    named = (remotes.get(it) or repository_in(it, api.url) for it in (pushed_to, tracked) if it)
    sources = list(dict.fromkeys((*filter(None, named), *remotes.values())))
    heads = [(source, branch) for source in sources]
    # An upstream is often only where a branch started, and then its pull request is another's.
    follows = _git("config", "push.default") in ("upstream", "tracking")
    if upstream and (follows or _git("rev-parse", "@{upstream}") == local_head()):
        heads.append((remotes.get(tracked) or sources[0], upstream.removeprefix("refs/heads/")))
    for source, name in dict.fromkeys(heads):
        query = {"head": f"{source.partition('/')[0]}:{name}", "state": "all"}
        for repository in dict.fromkeys((*remotes.values(), _parent(api, source) or source)):
            listed = api.optional(f"/repos/{repository}/pulls", query) or ()
            if pulls := [it for it in listed if it["state"] == "open" or _has_local_head(it)]:
                newest = max(pulls, key=lambda it: (it["state"] == "open", it["number"]))
                return repository, int(newest["number"])
    api.get(f"/repos/{sources[0]}/pulls", {"per_page": 1})  # Lacking access is the likelier cause.
    raise CannotTell("no_pull", branch=branch)


def _has_local_head(pull: Json) -> bool:
    """A branch outlives its pull request, whose result says nothing of later commits."""
    local = local_head()
    return bool(local) and _git("merge-base", local, pull["head"]["sha"]) == local


def _main_repository(api: Api) -> str:
    return next(iter(_require_remotes(api.url).values()))


def _parent(api: Api, repository: str) -> str | None:
    parent = (api.optional(f"/repos/{repository}") or {}).get("parent")
    return str(parent["full_name"]) if parent else None


def _require_remotes(api_url: str) -> dict[str, str]:
    if remotes := _remotes(api_url):
        return remotes
    raise CannotTell("no_remote", site=site_of(api_url))


@cache
def _remotes(api_url: str) -> dict[str, str]:
    """The repository of each remote on this server: `upstream` first, then `origin`."""
    rows = [line.split() for line in _git("remote", "--verbose").splitlines()]
    rows.sort(key=lambda row: (row[0] != "upstream", row[0] != "origin"))
    found: dict[str, str] = {}
    for remote, url, *_ in (row for row in rows if len(row) > 1):
        if repository := repository_in(url, api_url):
            found.setdefault(remote, repository)
    return found


def _git(*arguments: str) -> str:
    """Empty where git has no answer, as outside a checkout."""
    try:
        done = subprocess.run(["git", *arguments], stdin=subprocess.DEVNULL, capture_output=True)
    except OSError:
        return ""
    return "" if done.returncode else done.stdout.decode(errors="replace").strip()
