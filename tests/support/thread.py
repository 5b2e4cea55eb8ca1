"""Reading a pull request's thread as a person or a script would."""

import json
import re

CHECK = "Ally review"
BODY = "Says what this change does."


def verdict(review):
    """The verdict marker's fields, or None for a report that no longer stands."""
    found = re.findall(r"<!-- ally-verdict:1 (.*) -->", review.body)
    assert len(found) <= 1
    return json.loads(found[0]) if found else None


def reports(pr):
    return [review for review in pr.reviews if "Consolidated PR Review" in review.body]


def standing(pr):
    return [review for review in reports(pr) if verdict(review)]


def reviewed_head(review):
    (head,) = re.findall(r"^Reviewed head: ([0-9a-f]{40})$", review.body, re.M)
    return head


def dispositions(review):
    """(first head, severity, state, place) for each prior finding."""
    return re.findall(r"^- prior:(\w{7}) (\w+) \d+ — ([\w-]+) — `(.+?)`", review.body, re.M)


def finding_id(comment):
    return re.search(r"<!-- ally-finding:(\w+) -->", comment.body)[1]


def replies(pr):
    return [it for it in pr.comments if it.user is pr.github.app.bot and "<!-- ally-" in it.body]


def conclusion(pr, name=CHECK):
    """A pending check gives its status instead."""
    check = pr.check(name)
    return check.conclusion or check.status
