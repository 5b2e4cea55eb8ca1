"""GitHub's URLs: which server one is on, and what it names."""

import re
from urllib.parse import SplitResult, urlsplit
from urllib.request import getproxies, proxy_bypass

_REPOSITORY = r"([\w-][\w.-]*/(?!\.\.?(?:/|$))[\w.-]+?)"
_PULL = re.compile(rf"/{_REPOSITORY}/pulls?/([0-9]+)(?:/.*|\.diff|\.patch)?", re.ASCII)
_REMOTE = re.compile(rf"/*{_REPOSITORY}(?:\.git)?/*", re.ASCII)


class OtherServer(Exception):
    """A token for one server must not go to another."""


def site_of(api_url: str) -> str:
    """Where the GitHub behind an API URL serves its pages and git repositories."""
    address = urlsplit(api_url.lower())
    host = address.netloc if address.path.strip("/") else address.netloc.removeprefix("api.")
    return f"{address.scheme}://{host}"


def on_same_server(clone_url: str, api_url: str) -> bool:
    """Only then may git be given the token."""
    return clone_url.lower().startswith(f"{site_of(api_url)}/")


def proxy_for(url: str) -> str | None:
    """From the environment. aiohttp's `trust_env` would also send the logins in `~/.netrc`."""
    address = urlsplit(url)
    proxy = getproxies().get(address.scheme)
    if not proxy or proxy_bypass(address.netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def pull_in(url: str, api_url: str) -> tuple[str, int] | None:
    """The repository and the number that a pull request's URL names."""
    address = _split(url.strip() if "://" in url else f"https://{url.strip()}")
    found = _PULL.fullmatch(address.path)
    if found and address.netloc.lower().removeprefix("www.") != urlsplit(site_of(api_url)).netloc:
        raise OtherServer(
            f"That pull request is not on {site_of(api_url)}."
            " For another server, set ALLY_GITHUB_API_URL."
        )
    return (found[1], int(found[2])) if found else None


def repository_in(remote_url: str, api_url: str) -> str | None:
    """The repository on this server that a git remote names, over HTTP or SSH."""
    if ":" not in remote_url:
        return None
    address = _split(remote_url if "://" in remote_url else f"ssh://{remote_url.replace(':', '/')}")
    host, name = urlsplit(site_of(api_url)).hostname, address.hostname or ""
    # An SSH host may be an alias from the user's configuration, such as github.com-work.
    is_alias = address.scheme == "ssh" and ("." not in name or name.startswith(f"{host}-"))
    found = _REMOTE.fullmatch(address.path)
    here = name and (is_alias or name in (host, f"www.{host}", f"ssh.{host}"))
    return found[1] if found and here else None


def _split(url: str) -> SplitResult:
    try:
        return urlsplit(url)
    except ValueError:
        return urlsplit("")
