"""Git's smart HTTP protocol, for fetching."""

import asyncio
import base64
import re

from aiohttp import web

from .git import ENV
from .refusal import Refusal

PATH = re.compile(r"/([^/]+/[^/]+?)(?:\.git)?/(info/refs|git-upload-pack)")
CHALLENGE = {"WWW-Authenticate": 'Basic realm="GitHub"'}
_capabilities = {}  # protocol 2 advertises no refs, so one answer serves every repository


async def handle(github, request, body):
    """`body` comes unzipped from aiohttp."""
    name, service = PATH.fullmatch(request.path).groups()
    repo = _authorize(github, name, request.headers.get("Authorization"))
    protocol = request.headers.get("Git-Protocol", "")
    if service == "git-upload-pack":
        return await _send_pack(request, await _upload_pack(repo, protocol), body)
    if request.query.get("service") != "git-upload-pack":
        raise Refusal(403, "Write access to repository not granted.")
    return web.Response(
        body=await _advertisement(repo, protocol),
        content_type="application/x-git-upload-pack-advertisement",
    )


def _authorize(github, name, header):
    repo = github.repos.get(name.lower())
    if not header:
        if repo and not repo.private:
            return repo
        raise Refusal(401, "Authentication required", headers=CHALLENGE)
    scheme, _, value = header.partition(" ")
    secret = base64.b64decode(value).decode().partition(":")[2] if scheme.lower() == "basic" else ""
    try:
        token = github.valid_token(secret)
    except Refusal:
        raise Refusal(401, "Invalid username or token.", headers=CHALLENGE) from None
    if repo is None or (repo.private and not token.covers(repo)):
        raise Refusal(404, "Repository not found.")
    if repo.private and not token.allows("contents", "read"):
        raise Refusal(403, "Write access to repository not granted.")
    return repo


async def _upload_pack(repo, protocol, *options):
    env = (
        ENV | {"GIT_PROTOCOL": protocol} | ({"GIT_NAMESPACE": str(repo.id)} if repo.parent else {})
    )
    pipe = asyncio.subprocess.PIPE
    return await asyncio.create_subprocess_exec(
        "git", "upload-pack", "--stateless-rpc", *options, repo.git.folder,
        stdin=pipe, stdout=pipe, stderr=asyncio.subprocess.DEVNULL, env=env, limit=1 << 20,
    )  # fmt: skip


async def _advertisement(repo, protocol):
    if protocol in _capabilities:
        return _capabilities[protocol]
    output, _ = await (await _upload_pack(repo, protocol, "--advertise-refs")).communicate()
    if "version=2" in protocol:
        return _capabilities.setdefault(protocol, output)
    return b"001e# service=git-upload-pack\n0000" + output


async def _send_pack(request, process, body):
    response = web.StreamResponse(headers={"Content-Type": "application/x-git-upload-pack-result"})
    try:
        process.stdin.write(body)
        process.stdin.close()
        await response.prepare(request)
        while chunk := await process.stdout.read(1 << 20):
            await response.write(chunk)
    except BaseException:
        if process.returncode is None:
            process.kill()
        raise
    finally:
        await process.stdout.read()
        await process.wait()
    return response
