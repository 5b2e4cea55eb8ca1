"""A review that is interrupted repeats no completed request, and a retry gets fresh answers."""

import asyncio

import pytest

from reviewers.types.settings import Models
from tests.reviewers.llm.test_providers import providers  # noqa: F401
from tests.support.reading import DEFECT, MODEL, DictMemo, codes

pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated")
MISQUOTED = {"path": "cart.py", "line": 5, "quote": "invented()", "message": "Adds."}


@pytest.fixture(autouse=True)
def memo(pull):
    pull.use(memo=DictMemo())


async def interrupt(pull, model, after, **fields):
    """Cancels a review once so many requests have completed. Gives the one left in flight."""
    model.hang(times=1, when=lambda _: len(model.requests) > after)
    review = asyncio.create_task(pull.read(**fields))
    await asyncio.to_thread(model.wait_for, after + 1)
    review.cancel()
    with pytest.raises(asyncio.CancelledError):
        await review
    interrupted = model.requests[-1]
    model.requests.clear()
    model.reset()
    return interrupted


@pytest.mark.parametrize(
    "name", [MODEL, "openai:gpt-5", "anthropic:claude-opus-4-6", "google:gemini-3-pro-preview"]
)
async def test_tool_rounds_resume_where_they_stopped(pull, model, name):
    model.calls("read_file", {"path": "cart.py", "at": "base"})
    model.calls("search", {"text": "total"})
    interrupted = await interrupt(pull, model, after=2, models=Models(default=name))
    assert (await pull.read(models=Models(default=name))).read == {"cart.py"}
    assert [asked.body for asked in model.requests] == [interrupted.body]


@pytest.mark.parametrize("bad_replies", [1, 2])
async def test_bad_replies_before_an_interruption_are_not_paid_for_again(pull, model, bad_replies):
    models = Models(default=MODEL, fallback="openai-chat:spare")
    model.raw("Looks good \ud800\0", times=bad_replies)
    interrupted = await interrupt(pull, model, after=bad_replies, models=models)
    assert (await pull.read(models=models)).read == {"cart.py"}
    assert [asked.body for asked in model.requests] == [interrupted.body]


async def test_a_corrected_location_is_not_paid_for_again(pull, model):
    model.raw({"findings": [MISQUOTED | {"severity": "important"}]}, times=1)
    model.raw({"findings": [MISQUOTED | {"id": "u1", "quote": DEFECT}]}, times=1)
    await interrupt(pull, model, after=2)
    assert len((await pull.read()).findings) == 1
    assert [asked.kind for asked in model.requests] == ["verify"]


@pytest.mark.parametrize(
    ("trouble", "code", "kept"),
    [
        (lambda model: model.fail(500), "MODEL_UNAVAILABLE", True),
        (lambda model: model.fail(400), "MODEL_REFUSED", False),
        (lambda model: model.raw("Looks good"), "MODEL_BAD_OUTPUT", False),
    ],
)
async def test_a_retry_keeps_tool_rounds_unless_they_may_be_the_cause(
    pull, model, trouble, code, kept
):
    model.calls("read_file", {"path": "cart.py", "at": "base"})
    trouble(model)
    assert codes(await pull.read()) == [code]
    model.reset()
    model.requests.clear()
    assert (await pull.read()).read == {"cart.py"}
    assert ["## cart.py (base)" in asked.prompt for asked in model.requests] == [kept]
