import random
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.action.signing import MAX_CHARACTERS, Signer, pack
from app.action.state_comment import blank as blank_state
from app.github.models import Pull
from app.store import tables
from app.store.export import SavedComment, SavedReview
from reviewers.ledger import Entry, Ledger
from reviewers.ledger.model import FileRead
from reviewers.types.findings import Finding
from tests.app.action.pulls import BOT, FAULT, MENDED, open_pull, replies, state_comment, status
from tests.support.github import shapes
from tests.support.thread import standing


def read_again(model, action, **variables):
    """Runs the Action, and tells whether the model was shown the unchanged file."""
    before = len(model.asked("review"))
    ran = action(**variables)
    return ran, any("def mean" in asked.prompt for asked in model.asked("review")[before:])


@pytest.mark.parametrize("tampering", ["edited", "deleted", "new secret", "copied"])
def test_a_state_that_cannot_be_verified_forces_a_full_review(action, repo, model, tampering):
    model.finds(FAULT)
    pr = open_pull(repo, body="")
    pr.created_at -= 60
    action()
    pr.comment("/ally override shipping it")
    assert action().outputs["verdict"] == "overridden"
    for comment in pr.comments:
        comment.created_at = comment.updated_at = comment.created_at - 60
    said, own, variables = len(replies(pr)), state_comment(pr), {}
    if tampering == "edited":
        own.edit(own.body.replace("ally-state:/", "ally-state:A"))
    elif tampering == "new secret":
        variables = {"ALLY_SIGNING_SECRET": "another-secret-" * 3}
    else:
        own.delete()
    if tampering == "copied":
        pr.comment(own.body, by=BOT)
    pr.label("small")

    ran, was_read = read_again(model, action, **variables)
    assert was_read
    assert (ran.outputs["verdict"], status(pr)["state"]) == ("blocked", "failure")
    assert "takes a full review" in ran.summary
    assert "takes a full review" in state_comment(pr).body
    assert (len(replies(pr)), len(pr.review_comments)) == (said, 1)
    assert standing(pr) == pr.reviews[-1:]
    pr.unlabel("small")
    assert not read_again(model, action, **variables)[1]


def test_an_older_state_put_back_does_not_bring_its_verdict_back(action, repo, model):
    pr = open_pull(repo)
    action()
    when_clear = state_comment(pr).body
    model.finds(FAULT)
    pr.comment("/ally retry").created_at -= 60
    assert action().outputs["verdict"] == "blocked"
    state_comment(pr).edit(when_clear)
    pr.label("small")
    ran, was_read = read_again(model, action)
    assert (was_read, ran.outputs["verdict"]) == (True, "blocked")
    assert "older than its newest report" in ran.summary
    assert standing(pr) == pr.reviews[-1:]


def test_markers_that_others_type_or_echo_change_nothing(action, repo, model):
    pr = open_pull(repo, MENDED)
    typed = pr.comment("<!-- ally-state:AAAA.0000 -->", by="outsider")
    pr.review("<!-- ally-report:0000 -->", by="outsider")
    pr.label("small")
    assert "full review" not in action().summary
    echoed = pr.comment("The build said: <!-- ally-state:é.é -->", by=BOT)
    pr.unlabel("small")
    assert not read_again(model, action)[1]
    assert (typed.edits, echoed.edits) == (0, 0)


def test_every_column_is_saved_or_known_to_be_left():
    assert {*tables.comments.c.keys()} - {*SavedComment.model_fields} == {"repository_id", "number"}
    rebuilt = {"installation_id", "repository_id", "number", "head", "current"}
    saved = {field.alias or name for name, field in SavedReview.model_fields.items()}
    assert {*tables.reviews.c.keys()} - saved == rebuilt | {"timeline"}


@pytest.fixture
def blank(repo):
    return blank_state(Pull.from_api(shapes.full_pull(open_pull(repo))), since=1)


def test_a_signature_holds_for_one_secret_repository_pull_request_and_comment(blank):
    signer = Signer("secret", 1, 2, 3)
    signed = signer.sign(pack(blank, 0)[0])
    assert signer.open(signed) == blank
    for other in [
        ("other", 1, 2, 3),
        ("secret", 9, 2, 3),
        ("secret", 1, 9, 3),
        ("secret", 1, 2, 9),
    ]:
        assert Signer(*other).open(signed) is None

    @settings(derandomize=True, max_examples=100, deadline=None)
    @given(st.integers(0, len(signed) - 1), st.text(max_size=3))
    def any_change_breaks_it(at, text):
        changed = signed[:at] + text + signed[at + 1 :]
        assert (signer.open(changed) is None) == (changed != signed)

    any_change_breaks_it()


@pytest.mark.parametrize(
    ("files", "open_findings", "dismissed", "dropped"),
    [
        (300, 20, 2, None),
        (3000, 20, 2, "coverage"),
        (9, 400, 2, "findings"),
        (9, 2, 400, "everything"),
    ],
)
def test_a_large_state_loses_the_least_that_makes_it_fit(
    blank, files, open_findings, dismissed, dropped
):
    chance = random.Random(1)

    def noise(length):
        return "".join(chance.choices(string.ascii_letters, k=length))

    def entry(state):
        finding = Finding(severity="important", lens="code", path="a", line=1, message=noise(300))
        return Entry(finding=finding, state=state, first_head="a" * 40, ordinal=1)

    entries = tuple(map(entry, ["open"] * open_findings + ["dismissed"] * dismissed))
    read = {noise(12): FileRead(base=noise(20), blob=noise(20)) for _ in range(files)}
    state = blank.replace(ledger=Ledger(entries=entries, read=read), spend={"a": (7, 0.5)})
    packed, lost = pack(state, now=2)
    assert (lost, len(packed) <= MAX_CHARACTERS) == (dropped, True)

    signer = Signer("secret", 1, 2, 3)
    kept = signer.open(signer.sign(packed))
    left = {"findings": dismissed, "everything": 0}.get(dropped, len(entries))
    assert (len(kept.ledger.entries), bool(kept.ledger.read)) == (left, dropped is None)
    assert list(kept.spend.values()) == [(7, 0.5)]
