"""Comments in the conversation, and reactions to both kinds of comment."""

from .. import shapes
from ..conversation import IssueComment
from ..refusal import found, malformed, require
from ..reviews import ReviewComment
from ..shapes.pulls import REACTIONS
from .pulls import ISSUE, issue_named
from .routing import REPO, Router

route = Router()
COMMENT = REPO + "/issues/comments/{comment_id}"
REACTED = REPO + "/{kind}/comments/{comment_id}/reactions"
READ, WRITE = "issues|pull_requests:read", "issues|pull_requests:write"


@route("GET", ISSUE + "/comments", READ)
def list_comments(call, issue_number):
    """Always oldest first: this endpoint takes no `sort` or `direction`."""
    comments = call.ordered(issue_named(call, issue_number, "read").comments, "asc")
    return call.page(sorted(comments, key=lambda comment: comment.id), shapes.issue_comment)


@route("GET", REPO + "/issues/comments", READ)
def list_repository_comments(call):
    comments = [each for each in call.repo.writings.values() if isinstance(each, IssueComment)]
    return call.page(call.ordered(comments, "asc"), shapes.issue_comment)


@route("POST", ISSUE + "/comments", WRITE, creates=True)
def create_comment(call, issue_number):
    issue = issue_named(call, issue_number, "write")
    require(call.fields, "body")
    return call.created(shapes.issue_comment(issue.comment(call.fields["body"], by=call.user)))


@route("GET", COMMENT, READ)
def get_comment(call, comment_id):
    return shapes.issue_comment(call.writing(IssueComment, comment_id))


@route("PATCH", COMMENT, WRITE)
def edit_comment(call, comment_id):
    return shapes.issue_comment(edited(call, call.writing(IssueComment, comment_id)))


@route("DELETE", COMMENT, WRITE)
def delete_comment(call, comment_id):
    call.writing(IssueComment, comment_id).delete(by=call.user)


@route("GET", REACTED, READ)
def list_reactions(call, kind, comment_id):
    reactions = _comment(call, kind, comment_id).reacted
    call.need("issues:read" if kind == "issues" else "pull_requests:read")
    return call.page(reactions, lambda reaction: shapes.reaction(call.github, reaction))


@route("POST", REACTED, WRITE)
def react(call, kind, comment_id):
    comment, content = _comment(call, kind, comment_id), call.fields.get("content")
    issue_named(call, comment.issue.number, "write")
    if content not in REACTIONS:
        raise malformed(f"{content} is not a member of {list(REACTIONS)}.")
    before = len(comment.reacted)
    shape = shapes.reaction(call.github, comment.react(content, by=call.user))
    return call.created(shape) if len(comment.reacted) > before else shape


@route("DELETE", REACTED + "/{reaction_id}", WRITE)
def delete_reaction(call, kind, comment_id, reaction_id):
    reactions = _comment(call, kind, comment_id).reacted
    reactions.remove(found(next((each for each in reactions if each.id == reaction_id), None)))


def edited(call, writing):
    issue_named(call, writing.issue.number, "write")
    require(call.fields, "body")
    writing.edit(call.fields["body"], by=call.user)
    return writing


def _comment(call, kind, number):
    return call.writing(found({"issues": IssueComment, "pulls": ReviewComment}.get(kind)), number)
