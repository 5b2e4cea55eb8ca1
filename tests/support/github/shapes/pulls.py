"""Pull requests, issues and what is written on them."""

import zlib
from urllib.parse import quote

from .accounts import api, app, repo, timestamp, user

REACTIONS = ("+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes")


def label(repository, name):
    number = zlib.crc32(name.encode())
    return {
        "id": number,
        "node_id": f"LA_{number}",
        "name": name,
        "url": f"{api(repository)}/labels/{quote(name)}",
        "color": "ededed",
        "default": False,
        "description": "",
        **dict.fromkeys(["archived_at", "archived_by"]),
    }


def _team(github, slug):
    number = zlib.crc32(slug.encode())
    url = f"{github.api_url}/teams/{number}"
    return {
        "id": number,
        "node_id": f"T_{number}",
        "name": slug,
        "slug": slug,
        "type": "organization",
        "privacy": "closed",
        "permission": "push",
        **dict.fromkeys(["description", "parent"]),
        **dict.fromkeys(["url", "html_url", "members_url", "repositories_url"], url),
    }


def full_team(github, owner, slug, members):
    dates = dict.fromkeys(["created_at", "updated_at"], timestamp(github.app.created_at))
    links = ("url", "repos_url", "events_url", "hooks_url", "issues_url", "members_url")
    links += ("public_members_url", "avatar_url", "html_url")
    organization = {
        "login": owner.login,
        "id": owner.id,
        "node_id": f"O_{owner.id}",
        "type": owner.type,
        **dict.fromkeys(links, f"{github.api_url}/orgs/{owner.login}"),
        **dict.fromkeys(["description", "archived_at"]),
        **dict.fromkeys(["has_organization_projects", "has_repository_projects"], False),
        **dict.fromkeys(["public_repos", "public_gists", "followers", "following"], 0),
        **dates,
    }
    counts = {"members_count": members, "repos_count": 0}
    return _team(github, slug) | counts | dates | {"organization": organization}


def requested(repository, event):
    if event.is_team:
        return {"requested_team": _team(repository.github, event.name)}
    return {"requested_reviewer": user(repository.github, repository.github.user(event.name))}


def _authored(thing, repository, prefix):
    """`author_association` is as unhelpful as GitHub's, which hides private members."""
    account = thing.user
    return {
        "id": thing.id,
        "node_id": f"{prefix}_{thing.id}",
        "user": user(repository.github, account),
        "author_association": "CONTRIBUTOR" if account.login in repository.roles else "NONE",
        "body": thing.body,
        "created_at": timestamp(thing.created_at),
        "updated_at": timestamp(thing.updated_at),
    }


def _numbered(item, prefix):
    return {
        **_authored(item, item.repo, prefix),
        "number": item.number,
        "title": item.title,
        "body": item.body or None,
        "state": item.state,
        "labels": [label(item.repo, name) for name in item.labels],
        "closed_at": timestamp(item.closed_at),
        "html_url": _page(item),
        "comments_url": f"{api(item.repo)}/issues/{item.number}/comments",
        "locked": False,
        "assignees": [],
        **dict.fromkeys(["assignee", "milestone", "active_lock_reason"]),
    }


def _page(item):
    kind = "pull" if item.number in item.repo.pulls else "issues"
    return f"{item.repo.url}/{kind}/{item.number}"


def _pull_url(item):
    return f"{api(item.repo)}/pulls/{item.number}"


def _links(**urls):
    return {name: {"href": url} for name, url in urls.items()}


def issue(item):
    url = f"{api(item.repo)}/issues/{item.number}"
    shape = _numbered(item, "I") | {
        "url": url,
        "repository_url": api(item.repo),
        "labels_url": f"{url}/labels",
        "events_url": f"{url}/events",
        "comments": len(item.comments),
        "reactions": _reactions(url, []),
    }
    for each in shape["labels"]:
        del each["archived_at"]
    if item.number in item.repo.pulls:
        shape["draft"] = item.draft
        shape["pull_request"] = {
            "url": _pull_url(item),
            "html_url": item.url,
            "diff_url": f"{item.url}.diff",
            "patch_url": f"{item.url}.patch",
            "merged_at": item.merge_commit and timestamp(item.closed_at),
        }
    return shape


def pull(item, merge_settings=False):
    url, root, github = _pull_url(item), api(item.repo), item.github
    urls = {
        "issue": f"{root}/issues/{item.number}",
        "comments": f"{root}/issues/{item.number}/comments",
        "commits": f"{url}/commits",
        "review_comments": f"{url}/comments",
        "review_comment": f"{root}/pulls/comments{{/number}}",
        "statuses": f"{root}/statuses/{item.head}",
        "html": item.url,
    }
    return {
        **_numbered(item, "PR"),
        **{f"{name}_url": link for name, link in urls.items()},
        "_links": _links(self=url, **urls),
        "url": url,
        "diff_url": f"{item.url}.diff",
        "patch_url": f"{item.url}.patch",
        "draft": item.draft,
        "head": _side(item.head_repo, item.branch, item.head, merge_settings),
        "base": _side(item.repo, item.base, item.base_sha, merge_settings),
        "requested_reviewers": [user(github, github.user(n)) for n in item.requested_reviewers],
        "requested_teams": [_team(item.repo.github, slug) for slug in item.requested_teams],
        "auto_merge": None,
        "merge_commit_sha": item.merge_commit,
        "merged_at": item.merge_commit and timestamp(item.closed_at),
    }


def _side(repository, ref, sha, merge_settings):
    deleted = repository.full_name.lower() not in repository.github.repos
    return {
        "label": f"{repository.owner.login}:{ref}",
        "ref": ref,
        "sha": sha,
        "user": user(repository.github, repository.owner),
        "repo": None if deleted else repo(repository, merge_settings),
    }


def full_pull(item):
    return pull(item, merge_settings=True) | {
        "merged": bool(item.merge_commit),
        "merged_by": item.merged_by and user(item.github, item.merged_by),
        "mergeable": None,
        "rebaseable": None,
        "mergeable_state": "unknown",
        "maintainer_can_modify": False,
        "comments": len(item.comments),
        "review_comments": len(item.review_comments),
        "commits": len(item.commits),
        "changed_files": len(item.files),
        "additions": sum(file.additions for file in item.files),
        "deletions": sum(file.deletions for file in item.files),
    }


def _reactions(url, contents):
    counts = {name: contents.count(name) for name in REACTIONS}
    return {"url": f"{url}/reactions", "total_count": len(contents), **counts}


def reaction(github, given):
    return {
        "id": given.id,
        "node_id": f"REA_{given.id}",
        "user": user(github, given.user),
        "content": given.content,
        "created_at": timestamp(given.created_at),
    }


def issue_comment(comment):
    item, via = comment.issue, comment.user.app
    url = f"{api(item.repo)}/issues/comments/{comment.id}"
    return _authored(comment, item.repo, "IC") | {
        "url": url,
        "html_url": f"{_page(item)}#issuecomment-{comment.id}",
        "issue_url": f"{api(item.repo)}/issues/{item.number}",
        "reactions": _reactions(url, comment.reactions),
        "performed_via_github_app": via and app(item.github, via),
    }


def review(written):
    item = written.issue
    page = f"{item.url}#pullrequestreview-{written.id}"
    shape = _authored(written, item.repo, "PRR") | {
        "state": written.state,
        "commit_id": written.commit_id,
        "html_url": page,
        "pull_request_url": _pull_url(item),
        "_links": _links(html=page, pull_request=_pull_url(item)),
    }
    submitted = shape.pop("created_at")
    del shape["updated_at"]
    return shape if written.state == "PENDING" else shape | {"submitted_at": submitted}


def review_comment(comment):
    item, thread = comment.issue, comment.thread
    url = f"{api(item.repo)}/pulls/comments/{comment.id}"
    page = f"{item.url}#discussion_r{comment.id}"
    place = ["path", "diff_hunk", "side", "line", "start_line", "commit_id"]
    original = ["original_line", "original_start_line", "original_commit_id"]
    return {
        **_authored(comment, item.repo, "PRRC"),
        **{name: getattr(thread, name) for name in place + original},
        **({"in_reply_to_id": comment.in_reply_to_id} if comment.in_reply_to_id else {}),
        "pull_request_review_id": comment.review.id,
        "start_side": thread.original_start_line and thread.side,
        "position": thread.position,
        "original_position": thread.position,
        "subject_type": "line",
        "url": url,
        "html_url": page,
        "pull_request_url": _pull_url(item),
        "_links": _links(self=url, html=page, pull_request=_pull_url(item)),
        "reactions": _reactions(url, comment.reactions),
    }


def issue_event(item, event):
    github = item.github
    return {
        "id": event.id,
        "node_id": f"IE_{event.id}",
        "url": f"{api(item.repo)}/issues/events/{event.id}",
        "event": event.event,
        "actor": user(github, event.actor),
        "review_requester": user(github, event.actor),
        **requested(item.repo, event),
        "performed_via_github_app": event.actor.app and app(github, event.actor.app),
        "created_at": timestamp(event.created_at),
        "commit_id": None,
        "commit_url": None,
    }
