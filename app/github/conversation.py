"""What has lately been said on a pull request, in one request."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

from app.github.models import Comment, Json
from app.github.repository import RepositoryApi

_FIELDS = "body publishedAt author { __typename login }"
_QUERY = """
query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      comments(last: 50) { nodes { FIELDS } }
      reviews(last: 50) { nodes { FIELDS } }
      reviewThreads(last: 100) {
        nodes {
          isResolved isOutdated path line
          opening: comments(first: 1) { nodes { FIELDS } }
          latest: comments(last: 10) { nodes { FIELDS } }
        }
      }
    }
  }
}""".replace("FIELDS", _FIELDS)


@dataclass(frozen=True, slots=True)
class Post:
    author: str
    """As REST has it, so a bot's ends in `[bot]`."""
    body: str
    at: float

    @classmethod
    def of(cls, comment: Comment) -> Self:
        at = comment.created_at.timestamp() if comment.created_at else 0
        return cls(comment.author.login, comment.body, at)


@dataclass(frozen=True, slots=True)
class Discussion:
    """A thread on the diff."""

    path: str
    line: int
    current: bool
    """Neither resolved nor outdated."""
    opening: Post
    replies: tuple[Post, ...]


@dataclass(frozen=True, slots=True)
class Conversation:
    posts: tuple[Post, ...] = ()
    """Comments, and the summaries of reviews."""
    threads: tuple[Discussion, ...] = ()


async def read_conversation(api: RepositoryApi, number: int) -> Conversation:
    pull = (await api.query(_QUERY, number=number))["pullRequest"]
    threads = (
        Discussion(
            path=node["path"],
            line=node["line"] or 0,
            current=not (node["isResolved"] or node["isOutdated"]),
            opening=opening,
            replies=tuple(post for post in _posts(node["latest"]) if post != opening),
        )
        for node in _nodes(pull["reviewThreads"])
        for opening in _posts(node["opening"])
    )
    return Conversation((*_posts(pull["comments"]), *_posts(pull["reviews"])), tuple(threads))


def _nodes(connection: Json | None) -> list[Json]:
    return [node for node in (connection or {}).get("nodes") or () if node]


def _posts(connection: Json | None) -> list[Post]:
    return [
        Post(_login(node["author"]), node["body"], datetime.fromisoformat(at).timestamp())
        for node in _nodes(connection)
        if (at := node["publishedAt"])
    ]


def _login(author: Json | None) -> str:
    if author is None:
        return "ghost"
    return str(author["login"]) + ("[bot]" if author["__typename"] == "Bot" else "")
