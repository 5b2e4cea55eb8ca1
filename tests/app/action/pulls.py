"""Pull requests for the Action to work on, and what it left on them."""

BOT = "github-actions[bot]"
BODY = "Adds the mean price of a cart, which the checkout page shows beside the total."
FAULTY = "def mean(prices):\n    return sum(prices) / len(prices)\n"
MENDED = "def mean(prices):\n    return sum(prices) / max(len(prices), 1)\n"
FAULT = "/ len(prices)"


def open_pull(repo, code=FAULTY, **options):
    options = {"title": "Add the mean price", "body": BODY} | options
    return repo.open_pull({"mean.py": code}, **options)


def status(pr, name="Ally review", sha=None):
    return pr.repo.statuses[sha or pr.head, name][-1]


def state_comment(pr):
    (comment,) = (it for it in pr.comments_by(BOT) if "<!-- ally-state:" in it.body)
    return comment


def replies(pr):
    return [it.body for it in pr.comments_by(BOT) if "<!-- ally-state:" not in it.body]
