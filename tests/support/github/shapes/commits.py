"""Commits, changed files and checks."""

from urllib.parse import quote

from .accounts import api, app, timestamp, user


def commit(repo, sha):
    found, url = repo.git.show(sha), api(repo)
    signature = _signature(found) | {"date": timestamp(found.time)}
    account = repo.github.users.get(found.author.lower())
    return {
        "sha": sha,
        "node_id": f"C_{sha}",
        "url": f"{url}/commits/{sha}",
        "html_url": f"{repo.url}/commit/{sha}",
        "comments_url": f"{url}/commits/{sha}/comments",
        **dict.fromkeys(["author", "committer"], account and user(repo.github, account)),
        "parents": [{"sha": parent, "url": f"{url}/commits/{parent}"} for parent in found.parents],
        "commit": {
            "url": f"{url}/git/commits/{sha}",
            "author": signature,
            "committer": signature,
            "message": found.message,
            "comment_count": 0,
            "tree": {"sha": found.tree, "url": f"{url}/git/trees/{found.tree}"},
        },
    }


def simple_commit(repo, sha):
    found = repo.git.show(sha)
    return {
        "id": sha,
        "tree_id": found.tree,
        "message": found.message,
        "timestamp": timestamp(found.time),
        "author": _signature(found),
        "committer": _signature(found),
    }


def _signature(found):
    return {"name": found.author, "email": "someone@example.test"}


def changed_file(repo, sha, file):
    path = quote(file.path)
    return {
        "sha": file.blob,
        "filename": file.path,
        "status": file.status,
        "additions": file.additions,
        "deletions": file.deletions,
        "changes": file.additions + file.deletions,
        "blob_url": f"{repo.url}/blob/{sha}/{path}",
        "raw_url": f"{repo.url}/raw/{sha}/{path}",
        "contents_url": f"{api(repo)}/contents/{path}?ref={sha}",
        **({"patch": file.patch} if file.patch else {}),
        **({"previous_filename": file.previous_path} if file.status == "renamed" else {}),
    }


def check_run(run):
    repo, url = run.repo, f"{api(run.repo)}/check-runs/{run.id}"
    suite = check_suite(repo, run.app, run.head_sha)
    return {
        "id": run.id,
        "node_id": f"CR_{run.id}",
        "name": run.name,
        "head_sha": run.head_sha,
        "status": run.status,
        "conclusion": run.conclusion,
        "external_id": run.external_id,
        "url": url,
        "html_url": f"{repo.url}/runs/{run.id}",
        "details_url": run.details_url or repo.github.url,
        "started_at": timestamp(run.started_at),
        "completed_at": timestamp(run.completed_at),
        "output": {
            "title": run.title,
            "summary": run.summary,
            "text": run.text,
            "annotations_count": len(run.annotations),
            "annotations_url": f"{url}/annotations",
        },
        "check_suite": {"id": suite["id"]},
        "app": suite["app"],
        "pull_requests": suite["pull_requests"],
    }


def check_suite(repo, owner, sha):
    """A pull request from a fork is not listed, and its branch is not named."""
    number = int(sha[:8], 16) + owner.id
    pulls = [
        pull
        for pull in repo.pulls_at.get(sha, [])
        if pull.head == sha and pull.state == "open" and pull.head_repo is repo
    ]
    return {
        "id": number,
        "node_id": f"CS_{number}",
        "url": f"{api(repo)}/check-suites/{number}",
        "head_sha": sha,
        "head_branch": pulls[0].branch if pulls else None,
        "status": "queued",
        "conclusion": None,
        "before": None,
        "after": sha,
        "app": app(repo.github, owner),
        "pull_requests": [_minimal_pull(pull) for pull in pulls],
        "created_at": timestamp(repo.created_at),
        "updated_at": timestamp(repo.created_at),
    }


def _minimal_pull(pull):
    repo = {"id": pull.repo.id, "name": pull.repo.name, "url": api(pull.repo)}
    return {
        "id": pull.id,
        "number": pull.number,
        "url": f"{repo['url']}/pulls/{pull.number}",
        "head": {"ref": pull.branch, "sha": pull.head, "repo": repo},
        "base": {"ref": pull.base, "sha": pull.base_sha, "repo": repo},
    }
