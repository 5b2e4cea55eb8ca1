"""What a person does with their own token, and Ally never does: branch, commit, fork, propose.

These take git's lock inside the fake's, so do not commit from Python while one is under way.
"""

import base64

from .. import shapes
from ..refusal import Refusal, forbidden, found
from .contents import get_content
from .pulls import PULL
from .repos import can_push, get_ref
from .routing import REPO, Router

route = Router()


@route("POST", REPO + "/git/refs", "contents:write")
def create_ref(call):
    _need_push(call)
    branch = call.fields["ref"].removeprefix("refs/heads/")
    if branch in call.repo.branches:
        raise Refusal(422, "Reference already exists")
    call.repo.set_branch(branch, call.fields["sha"], call.user)
    return call.created(get_ref(call, f"heads/{branch}"))


@route("DELETE", REPO + "/git/refs/{ref}", "contents:write")
def delete_ref(call, ref):
    _need_push(call)
    if (branch := ref.removeprefix("heads/")) not in call.repo.branches:
        raise Refusal(422, "Reference does not exist")
    call.repo.delete_branch(branch)


@route("PUT", REPO + "/contents/{path}", "contents:write", creates=True)
def put_content(call, path):
    _need_push(call)
    repo, fields = call.repo, call.fields
    branch = fields.get("branch", repo.default_branch)
    old = repo.git.read(f"{found(repo.branches.get(branch))}:{path}")
    if old and "sha" not in fields:
        raise Refusal(422, 'Invalid request.\n\n"sha" wasn\'t supplied.')
    if old and fields["sha"] != old[0]:
        raise Refusal(409, f"{path} does not match {fields['sha']}")
    sha = repo.commit(
        branch, {path: base64.b64decode(fields["content"])}, fields["message"], call.user
    )
    call.status, call.query = 200 if old else 201, {"ref": sha}
    entry = {k: v for k, v in get_content(call, path).items() if k not in ("content", "encoding")}
    return {"content": entry | {"download_url": entry["url"]}, "commit": {"sha": sha}}


@route("POST", REPO + "/forks", "contents:read", creates=True)
def create_fork(call):
    call.status = 202
    fork = call.repo.fork(call.user.login)
    return shapes.repo(fork) | {"network_count": 0, "subscribers_count": 0}


@route("POST", REPO + "/pulls", "pull_requests:write", creates=True)
def create_pull(call):
    repo, fields = call.repo, call.fields
    owner, _, branch = fields["head"].rpartition(":")
    source = call.github.repos.get(f"{owner or repo.owner.login}/{repo.name}".lower())
    if not (source and branch in source.branches and fields["base"] in repo.branches):
        raise Refusal(422, "Validation Failed")
    if source.branches[branch] == repo.branches[fields["base"]]:
        raise Refusal(422, f"No commits between {fields['base']} and {branch}")
    pull = repo.open_pull(
        title=fields["title"], body=fields.get("body", ""), author=call.user.login,
        base=fields["base"], branch=branch, fork=source is not repo and source,
    )  # fmt: skip
    return call.created(shapes.full_pull(pull))


@route("PATCH", PULL, "pull_requests:write")
def update_pull(call, pull_number):
    pull, fields = call.pull(pull_number), call.fields
    if edits := {name: fields[name] for name in ("title", "body") if name in fields}:
        pull.edit(**edits, by=call.user)
    if fields.get("state", pull.state) != pull.state:
        (pull.close if pull.state == "open" else pull.reopen)(call.user)
    return shapes.full_pull(pull)


def _need_push(call):
    if not can_push(call):
        raise forbidden()
