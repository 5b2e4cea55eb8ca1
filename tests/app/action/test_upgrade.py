"""`first_release.json` has a state comment that release 542a967 wrote, when a run was cancelled.

Its pull request had one open finding, one dismissed, and a push whose review was still to be done.
"""

import json
import lzma
from base64 import b64decode, b64encode
from pathlib import Path

from app.action.signing import Signer, pack
from app.github.markers import marker
from tests.app.action.pulls import BOT, FAULT, open_pull, state_comment
from tests.support.action import SECRET

OLD = json.loads(Path(__file__).with_name("first_release.json").read_text())
SIGNED = OLD["body"].rpartition("ally-state:")[2].removesuffix(" -->")
CODE = """\
def mean(prices):
    return sum(prices) / len(prices)


def first(prices):
    return prices[0]
"""


def unpack(signed):
    return lzma.decompress(b64decode(signed.partition(".")[0])).decode()


def leaves(value, path=()):
    if not isinstance(value, dict | list):
        return {(path, value)}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {leaf for key, it in items for leaf in leaves(it, (*path, key))}


def test_the_first_releases_state_opens_and_is_saved_again_whole():
    state = Signer(SECRET, OLD["repository_id"], OLD["number"], OLD["comment_id"]).open(SIGNED)
    assert [job.kind for job in state.jobs] == ["review"]
    assert [entry.state for entry in state.ledger.entries] == ["open", "dismissed"]
    saved_again = json.loads(unpack(pack(state, now=0)[0]))
    assert leaves(json.loads(unpack(SIGNED))) - leaves(saved_again) == set()


def test_a_run_continues_from_the_first_releases_state(action, repo, model):
    pr = open_pull(repo, CODE)
    commits = [repo.head, pr.head]
    pr.push({"other.py": "LIMIT = 3\n"})
    event, comment = repo.last_event, pr.comment("new", by=BOT)
    # Only the ids differ from those of the pull request that it was written for.
    text = unpack(SIGNED).replace(str(OLD["repository_id"]), str(repo.id))
    for old, new in zip(OLD["commits"], [*commits, pr.head], strict=True):
        text = text.replace(old, new)
    signer = Signer(SECRET, repo.id, pr.number, comment.id)
    comment.edit(marker("state", signer.sign(b64encode(lzma.compress(text.encode())).decode())))
    model.finds(FAULT, message="An empty cart divides by zero.")
    model.finds("prices[0]", message="Indexing fails when there is no first price.")

    ran = action(event)
    assert ran.outputs == {"verdict": "blocked", "head": pr.head}
    assert "full review" not in ran.summary
    (report,) = pr.reviews
    waiting = json.loads(text)["reviews"][-1]
    assert marker("report", waiting["order"]["key"]) in report.body
    assert f"prior:{commits[1][:7]} important 1" in report.body
    assert "by 1 Important finding" in report.body and pr.review_comments == []
    assert "Dismissed by `maintainer`: Callers check for that." in report.body
    saved = signer.open(state_comment(pr).body.rpartition("ally-state:")[2].removesuffix(" -->"))
    assert [entry.state for entry in saved.ledger.entries] == ["open", "dismissed"]
    assert saved.jobs == ()
