"""Reviews and their inline comments."""

from .. import shapes
from ..refusal import found, invalid, require
from ..reviews import Review, ReviewComment
from .comments import edited
from .pulls import PULL
from .routing import REPO, Router

route = Router()
REVIEW = PULL + "/reviews/{review_id}"
COMMENT = REPO + "/pulls/comments/{comment_id}"
READ, WRITE = "pull_requests:read", "pull_requests:write"


@route("GET", PULL + "/reviews", READ)
def list_reviews(call, pull_number):
    return call.page(call.pull(pull_number).reviews, shapes.review)


@route("POST", PULL + "/reviews", WRITE, creates=True)
def create_review(call, pull_number):
    fields = call.fields
    review = call.pull(pull_number).review(
        fields.get("body") or "",
        by=call.user,
        event=fields.get("event"),
        comments=fields.get("comments", []),
        commit_id=fields.get("commit_id"),
    )
    return shapes.review(review)


@route("GET", REVIEW, READ)
def get_review(call, pull_number, review_id):
    return shapes.review(_on_pull(call, pull_number, Review, review_id))


@route("PUT", REVIEW, WRITE)
def edit_review(call, pull_number, review_id):
    return shapes.review(edited(call, _on_pull(call, pull_number, Review, review_id)))


@route("PUT", REVIEW + "/dismissals", WRITE)
def dismiss_review(call, pull_number, review_id):
    review = _on_pull(call, pull_number, Review, review_id)
    require(call.fields, "message")
    review.dismiss(call.fields["message"], by=call.user)
    return shapes.review(review)


@route("GET", REVIEW + "/comments", READ)
def list_comments_of_review(call, pull_number, review_id):
    return call.page(_on_pull(call, pull_number, Review, review_id).comments, _without_lines)


@route("GET", PULL + "/comments", READ)
def list_comments(call, pull_number):
    comments = call.pull(pull_number).review_comments
    return call.page(call.ordered(comments, "asc"), shapes.review_comment)


@route("GET", REPO + "/pulls/comments", READ)
def list_repository_comments(call):
    comments = [each for each in call.repo.writings.values() if isinstance(each, ReviewComment)]
    return call.page(call.ordered(comments, "asc"), shapes.review_comment)


@route("POST", PULL + "/comments", WRITE, creates=True)
def create_comment(call, pull_number):
    fields = call.fields
    if "in_reply_to" in fields:
        return reply(call, pull_number, fields["in_reply_to"])
    require(fields, "commit_id")
    pull = call.pull(pull_number)
    review = pull.review("", by=call.user, comments=[fields], commit_id=fields["commit_id"])
    return call.created(shapes.review_comment(review.comments[0]))


@route("POST", PULL + "/comments/{comment_id}/replies", WRITE, creates=True)
def reply(call, pull_number, comment_id):
    comment = _on_pull(call, pull_number, ReviewComment, comment_id)
    require(call.fields, "body")
    if comment.in_reply_to_id:
        raise invalid("ReviewComment", "in_reply_to", "Replies to replies are not supported.")
    answer = comment.issue.reply(comment, call.fields["body"], by=call.user)
    return call.created(shapes.review_comment(answer))


@route("GET", COMMENT, READ)
def get_comment(call, comment_id):
    return shapes.review_comment(call.writing(ReviewComment, comment_id))


@route("PATCH", COMMENT, WRITE)
def edit_comment(call, comment_id):
    return shapes.review_comment(edited(call, call.writing(ReviewComment, comment_id)))


@route("DELETE", COMMENT, WRITE)
def delete_comment(call, comment_id):
    call.writing(ReviewComment, comment_id).delete(by=call.user)


def _on_pull(call, pull_number, kind, number):
    writing = call.writing(kind, number)
    return found(writing if writing.issue is call.pull(pull_number) else None)


def _without_lines(comment):
    """A review's own list promises positions only, so a client must not count on lines."""
    shape = shapes.review_comment(comment)
    return {name: value for name, value in shape.items() if not name.endswith(("line", "side"))}
