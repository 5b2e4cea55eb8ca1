"""Reviews, their inline comments, and GitHub's rules for both."""

from dataclasses import dataclass, field

from .accounts import User
from .conversation import Comment, Writing
from .diff import follow_line
from .refusal import BODY_LIMIT, Refusal, checked_body, malformed, require, unprocessable

STATES = {
    None: "PENDING",
    "COMMENT": "COMMENTED",
    "APPROVE": "APPROVED",
    "REQUEST_CHANGES": "CHANGES_REQUESTED",
}


@dataclass(eq=False, kw_only=True)
class Review(Writing):
    state: str
    commit_id: str
    dismissal: str | None = None

    @property
    def comments(self):
        return [comment for comment in self.issue.review_comments if comment.review is self]

    def dismiss(self, message, by="maintainer"):
        with self.github.lock:
            if self.state not in ("APPROVED", "CHANGES_REQUESTED"):
                raise unprocessable(f"Can not dismiss a {self.state.lower()} pull request review")
            self.state, self.dismissal = "DISMISSED", message
            self.announce("dismissed", by)


@dataclass(eq=False)
class Thread:
    """A place in the diff, and the comments on it. `line` is None once it is outdated."""

    path: str
    side: str
    line: int | None
    start_line: int | None
    position: int
    diff_hunk: str = field(repr=False)
    commit_id: str
    resolved_by: User | None = None
    comments: list = field(default_factory=list)

    def __post_init__(self):
        self.original_line = self.line
        self.original_start_line = self.start_line
        self.original_commit_id = self.commit_id

    @property
    def resolved(self):
        return self.resolved_by is not None

    def resolve(self, by="maintainer"):
        github = self.comments[0].github
        with github.lock:
            self.resolved_by = github.user(by)
            github.events.thread_resolved(self, by)

    @property
    def outdated(self):
        return self.line is None

    def follow(self, git, head):
        """Move to a new head, as GitHub moves a comment and rewrites its commit_id."""
        if self.outdated:
            return
        before, after = (git.read(f"{sha}:{self.path}") for sha in (self.commit_id, head))
        line = self.line
        if self.side == "RIGHT" and before != after:
            line = after and follow_line(before[2], after[2], self.line)
        if self.start_line:
            self.start_line = line and self.start_line + line - self.line
        self.line = line
        if line:
            self.commit_id = head


@dataclass(eq=False, kw_only=True)
class ReviewComment(Comment):
    review: Review = field(repr=False)
    thread: Thread = field(repr=False)
    in_reply_to_id: int | None

    @property
    def path(self):
        return self.thread.path

    @property
    def line(self):
        return self.thread.line

    @property
    def siblings(self):
        return self.issue.review_comments

    def delete(self, by=None):
        with self.github.lock:
            super().delete(by)
            self.thread.comments.remove(self)


def submit_review(pull, user, body, event, commit_id, comments):
    commit_id = commit_id or pull.head
    _check_review(pull, user, body, event, commit_id, comments)
    review = _new_review(pull, user, body, STATES[event], commit_id)
    files = {file.path: file for file in pull.repo.git.diff(pull.base_sha, commit_id)}
    try:
        threads = [_anchor(files, comment, commit_id) for comment in comments]
    except LookupError as error:
        if pull.github.body_survives_bad_anchor:
            _publish(review)
        raise unprocessable(error.args[0]) from None
    for thread, comment in zip(threads, comments, strict=True):
        _add_comment(review, thread, comment["body"])
    return _publish(review)


def reply(comment, user, body):
    """A reply comes wrapped in an empty review of its own."""
    checked_body(body, "ReviewComment")
    review = _new_review(comment.issue, user, "", "COMMENTED", comment.issue.head)
    answer = _add_comment(review, comment.thread, body)
    _publish(review)
    return answer


def check_reviewers(pull, users, teams):
    if pull.user in users:
        raise Refusal(422, "Review cannot be requested from pull request author.")
    strangers = [u for u in users if u.type == "Bot" or u.login not in pull.repo.roles]
    if strangers or set(teams) - pull.repo.teams:
        raise Refusal(422, "Reviews may only be requested from collaborators.")


def _new_review(pull, user, body, state, commit_id):
    number = pull.github.next_id()
    return Review(id=number, issue=pull, user=user, body=body, state=state, commit_id=commit_id)


def _publish(review):
    pull = review.issue
    pull.repo.writings[review.id] = review
    pull.reviews.append(review)
    if review.state != "PENDING":
        pull.requested_reviewers = [n for n in pull.requested_reviewers if n != review.author]
        review.announce("submitted")
    return review


def _add_comment(review, thread, body):
    comment = ReviewComment(
        id=review.github.next_id(),
        issue=review.issue,
        user=review.user,
        body=body,
        review=review,
        thread=thread,
        in_reply_to_id=thread.comments[0].id if thread.comments else None,
    )
    thread.comments.append(comment)
    if not comment.in_reply_to_id:
        thread.follow(review.issue.repo.git, review.issue.head)
    return comment.post()


def _check_review(pull, user, body, event, commit_id, comments):
    if event not in STATES:
        raise malformed(f"{event} is not a member of {list(STATES)[1:]}.")
    if event in ("COMMENT", "REQUEST_CHANGES") and not (body.strip() or comments):
        raise unprocessable("Review body can't be blank")
    if len(body) > BODY_LIMIT:
        raise unprocessable(f"Body is too long (maximum is {BODY_LIMIT} characters)")
    if event in ("APPROVE", "REQUEST_CHANGES") and user is pull.user:
        verb = "approve" if event == "APPROVE" else "request changes on"
        raise unprocessable(f"Can not {verb} your own pull request")
    if event == "APPROVE" and user is pull.github.actions.bot:
        raise unprocessable("GitHub Actions is not permitted to approve pull requests.")
    if commit_id not in pull.heads and commit_id not in pull.commits:
        raise unprocessable("The commitOID is not part of the pull request")
    for comment in comments:
        require(comment, "path", "body", "line")
        checked_body(comment["body"], "ReviewComment")


def _anchor(files, comment, commit_id):
    if (file := files.get(comment["path"])) is None:
        raise LookupError("Path could not be resolved")
    side, line, start = comment.get("side", "RIGHT"), comment["line"], comment.get("start_line")
    if (side, line) not in file.anchors:
        raise LookupError("Line could not be resolved")
    hunk, position = file.anchors[side, line]
    if start is not None:
        first = file.anchors.get((comment.get("start_side", side), start))
        if first is None or first[0] != hunk:
            raise LookupError("Start line must be part of the same hunk as the line.")
        if first[1] >= position:
            raise LookupError("Start line must precede the end line.")
    diff_hunk = "\n".join(file.patch.split("\n")[hunk : position + 1])
    return Thread(file.path, side, line, start, position, diff_hunk, commit_id)
