"""Repositories, their branches and commits, and who may do what."""

from .. import shapes
from ..refusal import Refusal, found
from .routing import REPO, Router

route = Router()
PERMISSIONS = {"maintain": "write", "triage": "read"}


@route("GET", REPO, "metadata:read")
def get_repository(call):
    shape = shapes.repo(call.repo) | {"network_count": 0, "subscribers_count": 0}
    if call.token and call.user.type == "User":
        admin = call.repo.roles.get(call.user.login) == "admin"
        shape["permissions"] = {"admin": admin, "push": can_push(call), "pull": True}
    return shape


def can_push(call):
    return call.repo.roles.get(call.user.login) in ("admin", "maintain", "write")


@route("GET", REPO + "/languages", "metadata:read")
def list_languages(call):
    """None is ever detected."""
    return {}


@route("GET", REPO + "/collaborators/{username}/permission", "metadata:read")
def get_permission(call, username):
    account = call.github.user(username)
    if account.type == "Bot":
        raise Refusal(404, f"{username} is not a user")
    role = call.repo.roles.get(account.login, "none" if call.repo.private else "read")
    user = shapes.user(call.github, account) | {"role_name": role}
    return {"permission": PERMISSIONS.get(role, role), "role_name": role, "user": user}


@route("GET", REPO + "/git/ref/{ref}", "contents:read")
def get_ref(call, ref):
    sha = found(call.repo.branches.get(ref[6:]) if ref.startswith("heads/") else None)
    root = shapes.api(call.repo)
    return {
        "ref": f"refs/{ref}",
        "node_id": f"REF_{sha}",
        "url": f"{root}/git/refs/{ref}",
        "object": {"type": "commit", "sha": sha, "url": f"{root}/git/commits/{sha}"},
    }


@route("GET", REPO + "/git/matching-refs/{ref}", "contents:read")
def list_matching_refs(call, ref):
    names = (f"heads/{branch}" for branch in sorted(call.repo.branches))
    return [get_ref(call, name) for name in names if name.startswith(ref)]


@route("GET", REPO + "/branches", "contents:read")
def list_branches(call):
    def shape(branch):
        name, sha = branch
        commit = {"sha": sha, "url": f"{shapes.api(call.repo)}/commits/{sha}"}
        return {"name": name, "commit": commit, "protected": False}

    return call.page(sorted(call.repo.branches.items()), shape)


@route("GET", REPO + "/branches/{branch}", "contents:read")
def get_branch(call, branch):
    url = f"{shapes.api(call.repo)}/branches/{branch}"
    required = call.repo.protected_checks if branch == call.repo.default_branch else {}
    checks = [{"context": name, "app_id": app} for name, app in required.items()]
    return {
        "name": branch,
        "commit": shapes.commit(call.repo, found(call.repo.branches.get(branch))),
        "_links": {"self": url, "html": f"{call.repo.url}/tree/{branch}"},
        "protected": bool(required),
        "protection": {
            "enabled": bool(required),
            "required_status_checks": {"contexts": list(required), "checks": checks},
        },
        "protection_url": f"{url}/protection",
    }


@route("GET", REPO + "/rules/branches/{branch}", "metadata:read")
def list_rules(call, branch):
    required = call.repo.ruleset_checks if branch == call.repo.default_branch else {}
    checks = [
        {"context": name} | ({"integration_id": app} if app else {})
        for name, app in required.items()
    ]
    parameters = {"required_status_checks": checks, "strict_required_status_checks_policy": False}
    return [{"type": "required_status_checks", "parameters": parameters}] if checks else []


@route("GET", REPO + "/commits", "contents:read")
def list_commits(call):
    repo, paths = call.repo, [call.query["path"]] if "path" in call.query else []
    start = found(repo.resolve(call.query.get("sha", "HEAD")))
    commits = repo.git.run("rev-list", start, "--", *paths).split()
    return call.page(commits, lambda sha: shapes.commit(repo, sha))


@route("GET", REPO + "/commits/{ref}", "contents:read")
def get_commit(call, ref):
    repo, sha = call.repo, commit_named(call, ref)
    parents = repo.git.show(sha).parents
    files = repo.git.diff(parents[0], sha) if parents else []
    page = [shapes.changed_file(repo, sha, file) for file in files[:300]]
    return shapes.commit(repo, sha) | {"files": page}


@route("GET", REPO + "/compare/{basehead}", "contents:read")
def compare(call, basehead):
    repo = call.repo
    base, head = (found(repo.resolve(ref)) for ref in basehead.partition("...")[::2])
    ahead, behind = repo.git.log(base, head), repo.git.log(head, base)
    status = ("identical", "ahead", "behind", "diverged")[bool(ahead) + 2 * bool(behind)]
    pages = ("html_url", "permalink_url", "diff_url", "patch_url")
    return {
        "url": f"{shapes.api(repo)}/compare/{base}...{head}",
        **dict.fromkeys(pages, f"{repo.url}/compare/{base}...{head}"),
        "base_commit": shapes.commit(repo, base),
        "merge_base_commit": shapes.commit(repo, repo.git.merge_base(base, head)),
        "status": status,
        "ahead_by": len(ahead),
        "behind_by": len(behind),
        "total_commits": len(ahead),
        "commits": [shapes.commit(repo, sha) for sha in ahead[:250]],
        "files": [shapes.changed_file(repo, head, f) for f in repo.git.diff(base, head)[:300]],
    }


def commit_named(call, ref):
    if sha := call.repo.resolve(ref):
        return sha
    raise Refusal(422, f"No commit found for SHA: {ref}")
