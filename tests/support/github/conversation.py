"""Issues, and the comments and reactions that they share with pull requests."""

import time
from dataclasses import dataclass, field

from .accounts import User
from .refusal import checked_body


@dataclass(eq=False)
class Reaction:
    id: int
    user: User
    content: str
    created_at: float = field(default_factory=time.time)


@dataclass(eq=False)
class IssueEvent:
    """A review request, or its removal."""

    id: int
    event: str
    actor: User
    name: str
    is_team: bool
    created_at: float = field(default_factory=time.time)


@dataclass(eq=False, kw_only=True)
class Writing:
    """Text that someone put on an issue or a pull request."""

    id: int
    issue: "Issue" = field(repr=False)
    user: User = field(repr=False)
    body: str
    edits: int = 0
    created_at: float = field(default_factory=time.time)
    updated_at: float = field(default_factory=time.time)

    @property
    def author(self):
        return self.user.login

    @property
    def github(self):
        return self.issue.github

    def edit(self, body, by=None):
        with self.github.lock:
            changes = {"body": {"from": self.body}}
            self.body = checked_body(body, type(self).__name__)
            self.edits += 1
            self.updated_at = time.time()
            self.announce("edited", by, changes=changes)

    def announce(self, action, by=None, **extra):
        self.issue.updated_at = time.time()
        self.github.events.writing(self, action, by or self.user, **extra)


@dataclass(eq=False, kw_only=True)
class Comment(Writing):
    reacted: list = field(default_factory=list, repr=False)

    @property
    def reactions(self):
        """The reactions' names, such as ["eyes"]."""
        return [reaction.content for reaction in self.reacted]

    def react(self, content, by="maintainer"):
        with self.github.lock:
            user = self.github.user(by)
            for reaction in self.reacted:
                if (reaction.user, reaction.content) == (user, content):
                    return reaction
            self.reacted.append(Reaction(self.github.next_id(), user, content))
            return self.reacted[-1]

    def post(self):
        self.issue.repo.writings[self.id] = self
        self.siblings.append(self)
        self.announce("created")
        return self

    def delete(self, by=None):
        with self.github.lock:
            del self.issue.repo.writings[self.id]
            self.siblings.remove(self)
            self.announce("deleted", by)


class IssueComment(Comment):
    @property
    def siblings(self):
        return self.issue.comments


class Issue:
    def __init__(self, repo, number, title, body, author, labels=()):
        self.github = repo.github
        self.repo = repo
        self.id = self.github.next_id()
        self.number = number
        self.title = title
        self.body = body
        self.user = self.github.user(author)
        self.labels = list(labels)
        self.state = "open"
        self.comments = []
        self.history = []
        self.created_at = self.updated_at = time.time()
        self.closed_at = None

    def __repr__(self):
        return f"<{self.repo.full_name}#{self.number}>"

    def comment(self, body, by="maintainer"):
        with self.github.lock:
            return IssueComment(
                id=self.github.next_id(),
                issue=self,
                user=self.github.user(by),
                body=checked_body(body, "IssueComment"),
            ).post()

    def comments_by(self, who):
        return [comment for comment in self.comments if comment.user is self.github.user(who)]

    def close(self, by=None):
        self._change("closed", by, state="closed", closed_at=time.time())

    def reopen(self, by=None):
        self._change("reopened", by, state="open", closed_at=None)

    def _change(self, action, by, extra=None, **fields):
        """Set fields and announce it, as one step."""
        with self.github.lock:
            vars(self).update(fields, updated_at=time.time())
            self._announce(action, self.github.user(by or self.user), **extra or {})

    def _announce(self, action, sender, **extra):
        """Plain issues send no webhooks here."""
