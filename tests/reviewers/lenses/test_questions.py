"""Rulings on earlier findings, a request's focus, and questions."""

import pytest

from reviewers.git.content import MAX_FILE_BYTES
from reviewers.types.findings import Finding
from reviewers.types.problems import ReviewError
from reviewers.types.request import PullContext, Remark
from reviewers.types.stages import Ruling
from tests.support.reading import AFTER, BEFORE, DEFECT, codes

OPEN = Finding(
    id="a1",
    severity="important",
    lens="code",
    path="cart.py",
    line=5,
    message="The discount raises the price.",
    evidence="    amount = amount * (1 + discount)",
)
FIXED = BEFORE.replace("amount * (1 - discount)", "amount - amount * discount")


def kinds(model):
    return [asked.kind for asked in model.requests]


async def rulings(pull):
    return await pull.read(only=(), open_findings=(OPEN,))


async def test_nothing_to_do_makes_no_call(pull, model):
    results = await pull.read(only=())
    assert (model.requests, {lens.state for lens in results.lenses}) == ([], {"skipped"})


async def test_silence_is_no_ruling(pull, model):
    assert ((await rulings(pull)).rulings, kinds(model)) == ((), ["rule"])


async def test_still_present_needs_no_verifier(pull, model):
    model.rules("still-present", DEFECT, reason="Unchanged.")
    results = await rulings(pull)
    assert results.rulings == (Ruling("a1", "still-present", "Unchanged.", "cart.py", 5),)
    assert kinds(model) == ["rule"]


@pytest.mark.parametrize(
    ("after", "state", "evidence"),
    [(FIXED, "fixed", "amount - amount"), (None, "no-longer-applicable", "it is gone")],
)
async def test_a_settled_finding_is_verified(pull, model, after, state, evidence):
    pull.change(after={"cart.py": after})
    model.rules(state, evidence)
    assert [each.state for each in (await rulings(pull)).rulings] == [state]
    assert kinds(model) == ["rule", "verify"]


async def test_fixed_needs_code_that_exists(pull, model):
    model.rules("fixed", "amount - amount * discount")
    assert ((await rulings(pull)).rulings, kinds(model)) == ((), ["rule"])


async def test_code_that_became_unreadable_is_not_gone(pull, model):
    pull.change(after={"cart.py": AFTER + "#" * MAX_FILE_BYTES})
    model.rules("no-longer-applicable", "it is gone")
    assert (await rulings(pull)).rulings == ()


async def test_fixed_must_survive_the_verifier(pull, model):
    pull.change(after={"cart.py": AFTER + "# The discount is fixed now.\n"})
    model.rules("fixed", "is fixed now")
    model.refutes()
    results = await rulings(pull)
    assert (results.rulings, codes(results)) == ((), [])


@pytest.mark.parametrize(
    ("kind", "code"), [("rule", "MODEL_BAD_OUTPUT"), ("verify", "VERIFICATION_FAILED")]
)
async def test_a_failed_ruling_settles_nothing(pull, model, kind, code):
    pull.change(after={"cart.py": FIXED})
    model.rules("fixed", "amount - amount")
    model.raw("Sure.", kind=kind)
    results = await rulings(pull)
    assert (results.rulings, codes(results)) == ((), [code])


async def test_a_focus_alone_takes_one_call(pull, model):
    model.answers("No: it rounds last.", "round(amount", question="Does it round early?")
    [answer] = (
        await pull.read(only=(), pull_context=PullContext(focus="Does it round early?"))
    ).answers
    assert (answer.answer, answer.path, answer.line) == ("No: it rounds last.", "cart.py", 6)
    assert kinds(model) == ["focus"]


async def test_a_defect_that_a_focus_uncovers_is_a_finding(pull, model):
    model.finds(DEFECT)
    [found] = (
        await pull.read(only=(), pull_context=PullContext(focus="Is the sign right?"))
    ).findings
    assert (found.lens, kinds(model)) == ("focus", ["focus", "verify"])


async def test_an_answer_without_evidence_is_withheld(pull, model):
    model.answers("It takes a lock.", "with lock:")
    [answer] = (await pull.read(pull_context=PullContext(focus="Is it safe?"))).answers
    assert answer.answer == (await pull.ask("Is it safe?")).text
    assert answer.answer.startswith("I could not back an answer")


async def test_a_question_is_answered_from_the_code(pull, model):
    model.answers("To whole cents.", "round(amount")
    reply = await pull.ask("How?", conversation=[Remark(source="author", text="It rounds.")])
    assert (reply.text, reply.withdraws) == ("To whole cents.\n\nSee `cart.py:6`.", False)
    assert reply.usage.requests == 1 and "author: It rounds." in model.requests[0].prompt


@pytest.mark.parametrize(
    ("evidence", "refuted", "withdraws"),
    [("discount > 1", False, True), ("discount > 1", True, False), ("invented()", False, False)],
)
async def test_a_withdrawal_needs_code_and_the_verifier(pull, model, evidence, refuted, withdraws):
    model.answers("It is guarded.", evidence, withdraw=True)
    if refuted:
        model.refutes()
    reply = await pull.ask("This cannot happen.", OPEN)
    assert (reply.withdraws, "so it stands" in reply.text) == (withdraws, refuted)


@pytest.mark.parametrize(
    ("kind", "code"), [("answer", "MODEL_BAD_OUTPUT"), ("verify", "VERIFICATION_FAILED")]
)
async def test_a_question_that_fails_raises(pull, model, kind, code):
    model.answers("It is guarded.", "discount > 1", withdraw=True)
    model.raw("Sure.", kind=kind)
    with pytest.raises(ReviewError, match=code):
        await pull.ask("This cannot happen.", OPEN)
