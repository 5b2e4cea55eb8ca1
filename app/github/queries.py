"""What only GraphQL offers: review threads and the merge queue."""

from collections.abc import AsyncIterator
from typing import Any

from app.github.client import Client
from app.github.models import Json, QueueEntry, Thread

THREADS = """
query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      reviewThreads(first: 100, after: $after) {
        pageInfo { hasNextPage endCursor }
        nodes {
          id isResolved isOutdated path line
          comments(first: 1) { nodes { fullDatabaseId body author { login } } }
        }
      }
    }
  }
}"""

MERGE_QUEUE = """
query($owner: String!, $name: String!, $branch: String!, $after: String) {
  repository(owner: $owner, name: $name) {
    mergeQueue(branch: $branch) {
      entries(first: 100, after: $after) {
        pageInfo { hasNextPage endCursor }
        nodes { position headCommit { oid } pullRequest { number headRefOid } }
      }
    }
  }
}"""

RESOLVE = "mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { thread { id } } }"
UNRESOLVE = "mutation($id: ID!) { unresolveReviewThread(input: {threadId: $id}) { thread { id } } }"


async def threads(client: Client, **variables: Any) -> list[Thread]:
    nodes = _nodes(client, THREADS, "pullRequest", "reviewThreads", variables)
    return [_thread(node) async for node in nodes]


async def merge_queue(client: Client, **variables: Any) -> list[QueueEntry]:
    nodes = [node async for node in _nodes(client, MERGE_QUEUE, "mergeQueue", "entries", variables)]
    return [
        QueueEntry(
            number=node["pullRequest"]["number"],
            head_sha=node["pullRequest"]["headRefOid"],
            group_sha=(node["headCommit"] or {}).get("oid"),
        )
        for node in sorted(nodes, key=lambda node: node["position"])
    ]


async def _nodes(
    client: Client, query: str, parent: str, connection: str, variables: Json
) -> AsyncIterator[Json]:
    after = None
    while found := (await client.graphql(query, after=after, **variables))["repository"][parent]:
        page = found[connection]
        for node in page["nodes"]:
            yield node
        if not page["pageInfo"]["hasNextPage"]:
            return
        after = page["pageInfo"]["endCursor"]


def _thread(node: Json) -> Thread:
    first: Json = next(iter(node["comments"]["nodes"]), {})
    return Thread(
        id=node["id"],
        resolved=node["isResolved"],
        outdated=node["isOutdated"],
        path=node["path"],
        line=node["line"],
        comment_id=first.get("fullDatabaseId"),
        author=(first.get("author") or {}).get("login", "ghost"),
        body=first.get("body", ""),
    )
