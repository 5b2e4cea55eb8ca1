"""Files, folders, blobs and trees."""

import base64
import posixpath
from urllib.parse import quote

from .. import shapes
from ..refusal import Refusal, found
from .routing import REPO, Router

route = Router()
INLINE_BYTES = 1024 * 1024
KINDS = {"40000": "dir", "120000": "symlink", "160000": "submodule"}
OBJECTS = {"40000": "tree", "160000": "commit"}


@route("GET", REPO + "/contents", "contents:read")
@route("GET", REPO + "/contents/{path}", "contents:read")
def get_content(call, path=""):
    git, ref = call.repo.git, call.query.get("ref", "HEAD")
    if not (commit := call.repo.resolve(ref)):
        raise Refusal(404, f"No commit found for the ref {ref}")
    path = path.strip("/")
    sha, kind, data = found(git.read(f"{commit}:{path}"))
    if kind == "tree":
        return [
            _entry(call, commit, posixpath.join(path, name), KINDS.get(mode, "file"), child)
            for mode, name, child in list(git.entries(sha))[:1000]
        ]
    folder, name = posixpath.split(path)
    if ("120000", name, sha) in git.entries(f"{commit}:{folder}"):
        # A link to a file in the repository answers with that file.
        target = git.read(f"{commit}:{posixpath.normpath(posixpath.join(folder, data.decode()))}")
        if not target or target[1] != "blob":
            return _entry(call, commit, path, "symlink", sha) | {"target": data.decode()}
        sha, _, data = target
    if _wants_raw(call):
        return data
    content = _encoded(data) if len(data) <= INLINE_BYTES else {"content": "", "encoding": "none"}
    return _entry(call, commit, path, "file", sha) | content


@route("GET", REPO + "/git/blobs/{file_sha}", "contents:read")
def get_blob(call, file_sha):
    sha, kind, data = found(call.repo.git.read(file_sha))
    found(data if kind == "blob" else None)
    if _wants_raw(call):
        return data
    url = f"{shapes.api(call.repo)}/git/blobs/{sha}"
    return {"sha": sha, "node_id": f"B_{sha}", "url": url, "size": len(data), **_encoded(data)}


@route("GET", REPO + "/git/trees/{tree_sha}", "contents:read")
def get_tree(call, tree_sha):
    git = call.repo.git
    root = found(git.read(tree_sha))[0]
    sha = found(git.read(f"{root}^{{tree}}"))[0]

    def walk(tree, folder):
        for mode, name, child in git.entries(tree):
            kind = OBJECTS.get(mode, "blob")
            size = {"size": len(git.read(child)[2])} if kind == "blob" else {}
            yield {"path": folder + name, "mode": mode.zfill(6), "type": kind, "sha": child, **size}
            if kind == "tree" and "recursive" in call.query:
                yield from walk(child, f"{folder}{name}/")

    url = f"{shapes.api(call.repo)}/git/trees/{sha}"
    return {"sha": sha, "url": url, "tree": list(walk(sha, "")), "truncated": False}


def _wants_raw(call):
    return ".raw" in call.request.headers.get("Accept", "")


def _encoded(data):
    return {"content": base64.encodebytes(data).decode(), "encoding": "base64"}


def _entry(call, commit, path, kind, sha):
    repo, root, is_blob = call.repo, shapes.api(call.repo), kind in ("file", "symlink")
    url = f"{root}/contents/{quote(path)}?ref={commit}"
    git_url = f"{root}/git/{'blobs' if is_blob else 'trees'}/{sha}"
    page = f"{repo.url}/blob/{quote(call.query.get('ref', repo.default_branch))}/{quote(path)}"
    return {
        "type": kind,
        "name": posixpath.basename(path),
        "path": path,
        "sha": sha,
        "size": len(repo.git.read(sha)[2]) if is_blob else 0,
        "url": url,
        "git_url": git_url,
        "html_url": page,
        "download_url": None,
        "_links": {"self": url, "git": git_url, "html": page},
    }
