"""Everything that Ally asks of one repository, typed."""

from base64 import b64decode
from collections.abc import Awaitable, Sequence
from typing import Any, TypeVar
from urllib.parse import quote

from app.github.client import Client, Find, Params
from app.github.errors import GitHubError
from app.github.models import (
    ChangedFile,
    CheckRun,
    Comment,
    Entry,
    File,
    Issue,
    Json,
    Pull,
    QueueEntry,
    Repository,
    Resource,
    Review,
    Thread,
)
from app.github.transport import Guard

T = TypeVar("T")
R = TypeVar("R", bound=Resource)

_THREADS_QUERY = """
query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      reviewThreads(first: 100, after: $after) {
        pageInfo { hasNextPage endCursor }
        nodes {
          id isResolved
          comments(first: 1) { nodes { fullDatabaseId } }
        }
      }
    }
  }
}"""

_MERGE_QUEUE_QUERY = """
query($owner: String!, $name: String!, $branch: String!, $after: String) {
  repository(owner: $owner, name: $name) {
    mergeQueue(branch: $branch) {
      entries(first: 100, after: $after) {
        pageInfo { hasNextPage endCursor }
        nodes { position headCommit { oid } pullRequest { number headRefOid baseRefName } }
      }
    }
  }
}"""

_RESOLVE = "mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { thread { id } } }"
_UNRESOLVE = (
    "mutation($id: ID!) { unresolveReviewThread(input: {threadId: $id}) { thread { id } } }"
)


async def unless(statuses: tuple[int, ...], call: Awaitable[T]) -> T | None:
    """None where GitHub answers with one of these statuses."""
    try:
        return await call
    except GitHubError as error:
        if error.status in statuses:
            return None
        raise


class Contents:
    """A repository's files, at a commit or else on its default branch."""

    def __init__(self, client: Client, full_name: str) -> None:
        self.client = client
        self.url = f"/repos/{quote(full_name)}"

    async def list_directory(self, path: str, commit: str | None = None) -> list[Entry] | None:
        """At most 1,000 entries, which is GitHub's limit. "" is the root."""
        found = await self._contents(path, commit)
        return [Entry.from_api(entry) for entry in found] if isinstance(found, list) else None

    async def read_file(self, path: str, commit: str | None = None) -> File | None:
        found = await self._contents(path, commit, expected=True)
        if not isinstance(found, dict) or found["type"] != "file":
            return None
        if found["encoding"] != "base64":
            raise GitHubError(413, f"{path} is larger than the 1 MB that the API returns.")
        return File(sha=found["sha"], content=b64decode(found["content"]))

    async def before_last_change(self, path: str, commit: str | None = None) -> str | None:
        """The first parent of the last commit that changed the file, if it has one."""
        params = _without_nulls({"path": path, "sha": commit, "per_page": 1})
        commits = await self.client.get(f"{self.url}/commits", params, keep=_parents)
        return next((str(parent) for found in commits for parent in found["parents"]), None)

    async def _contents(self, path: str, commit: str | None, expected: bool = False) -> Any:
        if ".." in path.split("/"):
            return None
        url = f"{self.url}/contents/{quote(path.strip('/'))}"
        params = {"ref": commit} if commit else None
        call = self.client.get(url, params, keep=_without_links, expected=expected)
        return await unless((404,), call)


class RepositoryApi(Contents):
    def __init__(self, client: Client, repository: Repository) -> None:
        super().__init__(client, repository.full_name)
        self.repository = repository

    async def pull(self, number: int) -> Pull:
        return await self._one(Pull, f"pulls/{number}")

    async def open_pulls(self) -> list[Pull]:
        """Last updated first, so that a new or reopened one always changes the first page."""
        order = {"state": "open", "sort": "updated", "direction": "desc"}
        return list({pull.id: pull for pull in await self._all(Pull, "pulls", order)}.values())

    async def latest_pulls(self) -> list[Pull]:
        """One page of those last updated, open or not."""
        order = {"state": "all", "sort": "updated", "direction": "desc", "per_page": "100"}
        return [Pull.from_api(it) for it in await self.client.get(f"{self.url}/pulls", order)]

    async def branch_tip(self, branch: str) -> str:
        ref = await self.client.get(f"{self.url}/git/ref/heads/{quote(branch)}")
        return str(ref["object"]["sha"])

    async def pull_files(self, number: int) -> list[ChangedFile]:
        """GitHub lists at most 3,000."""
        return await self._all(ChangedFile, f"pulls/{number}/files")

    async def permission(self, login: str) -> str:
        """`admin`, `write`, `read` or `none`."""
        url = f"{self.url}/collaborators/{quote(login, safe='')}/permission"
        answer = await unless((404,), self.client.get(url, expected=True))
        return str(answer["permission"]) if answer else "none"

    async def can_write(self, login: str) -> bool:
        """GitHub's permission API knows no bots."""
        return not login.endswith("[bot]") and await self.permission(login) in ("admin", "write")

    async def issue(self, number: int) -> Issue | None:
        call = self.client.get(f"{self.url}/issues/{number}", keep=Issue.slim, expected=True)
        found = await unless((404, 410), call)
        return Issue.model_validate(found) if found else None

    async def comments(self, number: int) -> list[Comment]:
        return await self._all(Comment, f"issues/{number}/comments")

    async def create_comment(
        self, number: int, body: str, *, find: Find[Comment], guard: Guard | None = None
    ) -> Comment:
        return await self._create(Comment, f"issues/{number}/comments", {"body": body}, find, guard)

    async def edit_comment(
        self, comment_id: int, body: str, *, guard: Guard | None = None
    ) -> Comment:
        return await self._edit(Comment, f"issues/comments/{comment_id}", {"body": body}, guard)

    async def react(self, comment: Comment, content: str = "eyes") -> None:
        """Best effort: a deleted comment or a missing permission is not an error."""
        url = f"{self.url}/{'pulls' if comment.path else 'issues'}/comments/{comment.id}/reactions"
        await unless((403, 404), self.client.post(url, {"content": content}, repeatable=True))

    async def reviews(self, number: int) -> list[Review]:
        return await self._all(Review, f"pulls/{number}/reviews")

    async def create_review(
        self,
        number: int,
        commit_id: str,
        body: str,
        event: str = "COMMENT",
        comments: Sequence[Json] = (),
        *,
        find: Find[Review],
        guard: Guard | None = None,
    ) -> Review:
        data = {"commit_id": commit_id, "body": body, "event": event, "comments": list(comments)}
        return await self._create(Review, f"pulls/{number}/reviews", data, find, guard)

    async def edit_review(
        self, number: int, review_id: int, body: str, *, guard: Guard | None = None
    ) -> Review:
        url = f"{self.url}/pulls/{number}/reviews/{review_id}"
        return Review.from_api(await self.client.put(url, {"body": body}, guard=guard))

    async def dismiss_review(self, number: int, review_id: int, message: str) -> None:
        url = f"{self.url}/pulls/{number}/reviews/{review_id}/dismissals"
        await self.client.put(url, {"message": message})

    async def review_comments(self, number: int) -> list[Comment]:
        return await self._all(Comment, f"pulls/{number}/comments")

    async def thread_comments(self, number: int, first: int) -> list[Comment]:
        """A review comment and its replies, oldest first."""
        listed = await self.review_comments(number)
        thread = (it for it in listed if first in (it.id, it.in_reply_to_id))
        return sorted(thread, key=lambda it: it.id)

    async def edit_review_comment(
        self, comment_id: int, body: str, *, guard: Guard | None = None
    ) -> Comment:
        return await self._edit(Comment, f"pulls/comments/{comment_id}", {"body": body}, guard)

    async def reply(
        self,
        number: int,
        comment_id: int,
        body: str,
        *,
        find: Find[Comment],
        guard: Guard | None = None,
    ) -> Comment:
        """`comment_id` is the thread's first comment: GitHub takes no reply to a reply."""
        path = f"pulls/{number}/comments/{comment_id}/replies"
        return await self._create(Comment, path, {"body": body}, find, guard)

    async def request_reviewers(self, number: int, reviewers: Sequence[str]) -> None:
        """Logins, or teams as `org/team`."""
        names = [name.removeprefix("@") for name in reviewers]
        data = {
            "reviewers": [name for name in names if "/" not in name],
            "team_reviewers": [name.partition("/")[2] for name in names if "/" in name],
        }
        url = f"{self.url}/pulls/{number}/requested_reviewers"
        await self.client.post(url, data, repeatable=True)

    async def checks(self, sha: str, name: str) -> list[CheckRun]:
        """Every App's runs of that name, newest first."""
        path, params = f"commits/{quote(sha)}/check-runs", {"check_name": name, "filter": "all"}
        runs = await self._all(CheckRun, path, params, key="check_runs")
        return sorted(runs, key=lambda run: -run.id)

    async def create_check(
        self, name: str, sha: str, *, find: Find[CheckRun], guard: Guard | None = None, **state: Any
    ) -> CheckRun:
        """`state` is GitHub's own fields: status, conclusion, output, external_id and so on."""
        data = {"name": name, "head_sha": sha, **_without_nulls(state)}
        return await self._create(CheckRun, "check-runs", data, find, guard, paced=False)

    async def update_check(
        self, check_id: int, *, guard: Guard | None = None, **state: Any
    ) -> CheckRun:
        return await self._edit(CheckRun, f"check-runs/{check_id}", _without_nulls(state), guard)

    async def threads(self, number: int) -> list[Thread]:
        nodes = await self._nodes(_THREADS_QUERY, "pullRequest", "reviewThreads", number=number)
        return [_thread(node) for node in nodes]

    async def resolve_thread(self, thread_id: str) -> None:
        """Takes the `contents: write` permission."""
        await self.client.graphql(_RESOLVE, id=thread_id)

    async def unresolve_thread(self, thread_id: str) -> None:
        await self.client.graphql(_UNRESOLVE, id=thread_id)

    async def merge_queue(self, branch: str) -> list[QueueEntry]:
        """First in line first. Empty where the branch has no queue."""
        nodes = await self._nodes(_MERGE_QUEUE_QUERY, "mergeQueue", "entries", branch=branch)
        return [
            QueueEntry(
                number=node["pullRequest"]["number"],
                head_sha=node["pullRequest"]["headRefOid"],
                group_sha=(node["headCommit"] or {}).get("oid"),
                base_ref=node["pullRequest"]["baseRefName"],
            )
            for node in sorted(nodes, key=lambda node: node["position"])
        ]

    async def query(self, query: str, **variables: Any) -> Any:
        """The `repository` of a GraphQL query that takes `$owner` and `$name`."""
        where = {"owner": self.repository.owner, "name": self.repository.name}
        return (await self.client.graphql(query, **where, **variables))["repository"]

    async def _nodes(
        self, query: str, parent: str, connection: str, **variables: Any
    ) -> list[Json]:
        """Every node of a GraphQL connection. Empty where `parent` is null."""
        nodes: list[Json] = []
        variables["after"] = None
        while found := (await self.query(query, **variables))[parent]:
            page = found[connection]
            nodes += page["nodes"]
            if not page["pageInfo"]["hasNextPage"]:
                break
            variables["after"] = page["pageInfo"]["endCursor"]
        return nodes

    async def _one(self, model: type[R], path: str) -> R:
        return model.model_validate(await self.client.get(f"{self.url}/{path}", keep=model.slim))

    async def _all(
        self, model: type[R], path: str, params: Params | None = None, key: str | None = None
    ) -> list[R]:
        items = self.client.pages(f"{self.url}/{path}", params, key=key, keep=model.slim)
        return [model.model_validate(item) async for item in items]

    async def _create(
        self,
        model: type[R],
        path: str,
        data: Json,
        find: Find[R],
        guard: Guard | None,
        paced: bool = True,
    ) -> R:
        return await self.client.create(
            f"{self.url}/{path}", data, find=find, guard=guard, paced=paced, parse=model.from_api
        )

    async def _edit(self, model: type[R], path: str, data: Json, guard: Guard | None) -> R:
        return model.from_api(await self.client.patch(f"{self.url}/{path}", data, guard=guard))


def _thread(node: Json) -> Thread:
    first: Json = next(iter(node["comments"]["nodes"]), {})
    comment_id = first.get("fullDatabaseId")
    return Thread(id=node["id"], resolved=node["isResolved"], comment_id=comment_id)


def _parents(commit: Json) -> Json:
    return {"parents": [parent["sha"] for parent in commit["parents"]]}


def _without_links(entry: Json) -> Json:
    """A private file's `download_url` holds a token."""
    return {key: value for key, value in entry.items() if not key.endswith(("url", "_links"))}


def _without_nulls(fields: Json) -> Json:
    """GitHub refuses null for a field that it would let be absent."""
    return {name: value for name, value in fields.items() if value is not None}
