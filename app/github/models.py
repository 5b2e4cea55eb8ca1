"""What Ally uses of GitHub's objects. REST answers and webhook payloads both fit."""

from datetime import datetime
from typing import Any, Self

from reviewers.types.values import Value

Json = dict[str, Any]


class Resource(Value):
    @classmethod
    def from_api(cls, data: Json) -> Self:
        return cls.model_validate({**data, **cls._adapt(data)})

    @classmethod
    def slim(cls, data: Json) -> Json:
        """Only our fields, still as JSON: what the ETag cache keeps."""
        return cls.from_api(data).model_dump(mode="json")

    @staticmethod
    def _adapt(data: Json) -> Json:
        """The fields that GitHub names or shapes differently."""
        return {}


class Account(Resource):
    id: int
    login: str
    is_bot: bool = False

    @staticmethod
    def _adapt(data: Json) -> Json:
        return {"is_bot": data.get("type") == "Bot"}


def same_login(login: str, names: tuple[str, ...]) -> bool:
    """Whether `login` is among the names, as people write them in settings.

    They may leave out a bot's `[bot]`. A name that has it never matches a person.
    """
    spellings = login.lower(), login.lower().removesuffix("[bot]")
    return any(name.lower().removeprefix("@") in spellings for name in names)


def first_label(labels: tuple[str, ...], wanted: tuple[str, ...]) -> str | None:
    names = {name.casefold() for name in wanted}
    return next((label for label in labels if label.casefold() in names), None)


class Repository(Resource):
    id: int
    owner: str
    name: str
    full_name: str
    default_branch: str
    clone_url: str
    html_url: str
    private: bool
    size_kb: int | None = None

    @staticmethod
    def _adapt(data: Json) -> Json:
        return {"owner": data["owner"]["login"], "size_kb": data.get("size")}


def _author_and_body(data: Json) -> Json:
    """A deleted account is null, which GitHub shows as "ghost"."""
    author = data.get("user") or {"id": 0, "login": "ghost"}
    return {"author": Account.from_api(author), "body": data.get("body") or ""}


class Pull(Resource):
    id: int
    number: int
    title: str
    body: str
    open: bool
    draft: bool = False
    merged: bool
    merged_at: datetime | None = None
    merge_commit: str | None = None
    """Once it is merged: the merge commit, the squashed commit, or the last one rebased."""
    author: Account
    head_sha: str
    head_ref: str
    head_repo_id: int | None
    """None when the fork has been deleted."""
    base_sha: str
    base_ref: str
    repository: Repository
    """The base repository."""
    labels: tuple[str, ...] = ()
    requested_reviewers: tuple[str, ...] = ()
    """Logins."""
    requested_teams: tuple[str, ...] = ()
    """Slugs."""
    html_url: str
    created_at: datetime
    updated_at: datetime
    comments: int | None = None
    review_comments: int | None = None
    """None where GitHub does not count them: in listings, and in review comment events."""

    @property
    def is_from_fork(self) -> bool:
        return self.head_repo_id != self.repository.id

    @property
    def is_by_own_bot(self) -> bool:
        """A person's branch proves nothing: anyone can propose one of a public repository's."""
        return self.author.is_bot and not self.is_from_fork

    @property
    def is_from_queue(self) -> bool:
        """Mergify tests a batch in a pull request of its own, which stays a draft."""
        by_mergify = self.is_by_own_bot and self.author.login == "mergify[bot]"
        return by_mergify and self.head_ref.startswith("mergify/merge-queue/")

    def same_change(self, other: "Pull") -> bool:
        return (self.head_sha, self.base_ref) == (other.head_sha, other.base_ref)

    @staticmethod
    def _adapt(data: Json) -> Json:
        head, base = data["head"], data["base"]
        reviewers = [entry for entry in data.get("requested_reviewers") or () if entry]
        merged = bool(data.get("merged") or data.get("merged_at"))
        return {
            **_author_and_body(data),
            "open": data["state"] == "open",
            "merged": merged,
            # Before that, GitHub gives a test merge under this name.
            "merge_commit": data.get("merge_commit_sha") if merged else None,
            "head_sha": head["sha"],
            "head_ref": head["ref"],
            "head_repo_id": (head.get("repo") or {}).get("id"),
            "base_sha": base["sha"],
            "base_ref": base["ref"],
            "repository": Repository.from_api(base["repo"]),
            "labels": [label["name"] for label in data.get("labels") or ()],
            "requested_reviewers": [entry["login"] for entry in reviewers if "login" in entry],
            "requested_teams": [team["slug"] for team in data.get("requested_teams") or ()],
        }


class Issue(Resource):
    number: int
    title: str
    body: str
    author: Account
    open: bool
    is_pull: bool
    html_url: str

    @staticmethod
    def _adapt(data: Json) -> Json:
        is_pull = bool(data.get("pull_request"))
        return {**_author_and_body(data), "open": data["state"] == "open", "is_pull": is_pull}


class Comment(Resource):
    """In the conversation or, when it has a path, on the diff."""

    id: int
    body: str
    author: Account
    html_url: str
    created_at: datetime | None = None
    in_reply_to_id: int | None = None
    path: str | None = None
    line: int | None = None
    """None once the diff has moved on."""
    review_id: int | None = None
    thumbs_down: int = 0

    @staticmethod
    def _adapt(data: Json) -> Json:
        return {
            **_author_and_body(data),
            "review_id": data.get("pull_request_review_id"),
            "thumbs_down": (data.get("reactions") or {}).get("-1", 0),
        }


class Review(Resource):
    id: int
    body: str
    author: Account
    state: str
    """In capitals, as REST has it: `COMMENTED`, `APPROVED`, `CHANGES_REQUESTED`, `DISMISSED`."""
    html_url: str
    submitted_at: datetime | None = None

    @staticmethod
    def _adapt(data: Json) -> Json:
        return {**_author_and_body(data), "state": data["state"].upper()}


class CheckRun(Resource):
    id: int
    name: str
    status: str
    conclusion: str | None
    external_id: str
    app_id: int | None
    head_sha: str

    @staticmethod
    def _adapt(data: Json) -> Json:
        app = data.get("app") or {}
        return {"external_id": data.get("external_id") or "", "app_id": app.get("id")}


class ChangedFile(Resource):
    path: str
    status: str

    @staticmethod
    def _adapt(data: Json) -> Json:
        return {"path": data["filename"]}


class Entry(Resource):
    """One name in a directory."""

    name: str
    path: str
    type: str
    """`file`, `dir`, `symlink` or `submodule`."""
    sha: str
    size: int


class File(Value):
    sha: str
    content: bytes


class Thread(Value):
    id: str
    """The node id, which resolving takes."""
    resolved: bool
    comment_id: int | None
    """The REST id of the comment that opened it."""


class QueueEntry(Value):
    number: int
    head_sha: str
    """The pull request's own head."""
    group_sha: str | None
    """The head of its merge group, once GitHub has built one."""
    base_ref: str | None = None
    """In a stack, the layer below. None stands for the queue's branch."""


class Identity(Value):
    app_id: int
    slug: str
    login: str
