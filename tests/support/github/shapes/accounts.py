"""Users, Apps, installations and repositories."""

import functools
import time
from urllib.parse import quote

USER_LINKS = (
    "events followers following gists organizations received_events repos starred subscriptions"
)
REPO_LINKS = """archive assignees blobs branches collaborators comments commits compare contents
contributors deployments downloads events forks git_commits git_refs git_tags hooks issue_comment
issue_events issues keys labels languages merges milestones notifications pulls releases stargazers
statuses subscribers subscription tags teams trees"""
REPO_COUNTS = """forks forks_count open_issues open_issues_count stargazers_count watchers
watchers_count"""
REPO_FEATURES = "has_discussions has_downloads has_pages has_projects has_wiki is_template disabled"


def timestamp(seconds):
    return seconds and time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def api(repository):
    return f"{repository.github.api_url}/repos/{repository.full_name}"


def user(github, account):
    return _user(github.url, account.id, account.login, account.type)


@functools.lru_cache(4096)
def _user(site, number, login, kind):
    url = f"{site}/api/v3/users/{quote(login)}"
    return {
        "login": login,
        "id": number,
        "node_id": f"U_{number}",
        "type": kind,
        "site_admin": False,
        "gravatar_id": "",
        "url": url,
        "html_url": f"{site}/{quote(login)}",
        "avatar_url": f"{site}/avatars/u/{number}",
        **{f"{name}_url": f"{url}/{name}" for name in USER_LINKS.split()},
    }


def app(github, registered):
    return {
        "id": registered.id,
        "node_id": f"A_{registered.id}",
        "client_id": registered.client_id,
        "slug": registered.slug,
        "name": registered.slug,
        "description": "",
        "owner": user(github, registered.owner),
        "external_url": github.url,
        "html_url": f"{github.url}/apps/{registered.slug}",
        "permissions": dict(registered.permissions),
        "events": list(registered.events),
        "created_at": timestamp(registered.created_at),
        "updated_at": timestamp(registered.created_at),
    }


def installation(installed):
    github = installed.github
    return {
        "id": installed.id,
        "app_id": github.app.id,
        "app_slug": github.app.slug,
        "account": user(github, installed.account),
        "target_id": installed.account.id,
        "target_type": installed.account.type,
        "repository_selection": "selected",
        "permissions": dict(github.app.permissions),
        "events": list(github.app.events),
        "single_file_name": None,
        "access_tokens_url": f"{github.api_url}/app/installations/{installed.id}/access_tokens",
        "repositories_url": f"{github.api_url}/installation/repositories",
        "html_url": f"{github.url}/settings/installations/{installed.id}",
        "created_at": timestamp(installed.created_at),
        "updated_at": timestamp(installed.created_at),
        "suspended_at": timestamp(installed.suspended_at),
        "suspended_by": installed.suspended_at and user(github, github.user("maintainer")),
    }


def repo_stub(repository):
    return {
        "id": repository.id,
        "node_id": f"R_{repository.id}",
        "name": repository.name,
        "full_name": repository.full_name,
        "private": repository.private,
    }


def repo(repository, merge_settings=True):
    """Lists leave the merge settings out."""
    methods = repository.merge_methods
    settings = {
        "allow_merge_commit": "merge" in methods,
        "allow_squash_merge": "squash" in methods,
        "allow_rebase_merge": "rebase" in methods,
    }
    return {
        **repo_stub(repository),
        **_unchanging(repository.url, api(repository)),
        **(settings if merge_settings else {}),
        "owner": user(repository.github, repository.owner),
        "fork": bool(repository.parent),
        "size": repository.size,
        "archived": repository.archived,
        "visibility": "private" if repository.private else "public",
        "default_branch": repository.default_branch,
        "created_at": timestamp(repository.created_at),
        "updated_at": timestamp(repository.created_at),
        "pushed_at": timestamp(repository.pushed_at),
    }


@functools.lru_cache(4096)
def _unchanging(page, url):
    return {
        "url": url,
        "html_url": page,
        **dict.fromkeys(["clone_url", "git_url", "ssh_url"], f"{page}.git"),
        "svn_url": page,
        **{f"{name}_url": f"{url}/{name}" for name in REPO_LINKS.split()},
        **dict.fromkeys(REPO_COUNTS.split(), 0),
        **dict.fromkeys(REPO_FEATURES.split(), False),
        **dict.fromkeys(["description", "homepage", "language", "license", "mirror_url"]),
        "has_issues": True,
        "topics": [],
    }
