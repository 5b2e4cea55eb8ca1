"""What people and Ally wrote on a pull request."""

import re

from .lines import DEFECT

_ID = re.compile(r"ally-finding:(\w+)|, id `(\w+)`[,)]")


def findings(pull):
    """The planted defect that Ally showed under each finding's id."""
    bot = pull.github.app.bot
    texts = [line for review in pull.reviews_by(bot) for line in review.body.splitlines()]
    texts += [comment.body for comment in pull.review_comments if comment.user is bot]
    found = ((_ID.search(text), DEFECT.search(text)) for text in texts)
    return {name[1] or name[2]: defect[0] for name, defect in found if name and defect}


def by_writers(pull):
    """The comments and replies of people with write permission."""
    comments = (*pull.comments, *pull.review_comments)
    return [comment for comment in comments if can_write(pull.repo, comment.author)]


def can_write(repo, login):
    return repo.roles.get(login) in ("admin", "maintain", "write")
