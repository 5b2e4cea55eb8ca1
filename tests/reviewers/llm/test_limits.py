"""Reasoning, output limits, rate limits and refusals, in each provider's wire format."""

import json

import pytest

from reviewers.llm import sender
from reviewers.llm.errors import ModelError
from reviewers.types.host import Cap, LocalMeter
from reviewers.types.settings import Models, ReviewRules
from tests.reviewers.llm.test_providers import providers  # noqa: F401
from tests.support.model_wires import Said, output_limit
from tests.support.reading import DEFECT, MODEL, codes

OPUS = "anthropic:claude-opus-4-6"
NAMES = ["openai-chat:gpt-5", "openai:gpt-5.2", OPUS, "google:gemini-2.5-pro"]
each_wire = pytest.mark.parametrize("name", NAMES)
pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated")


@pytest.fixture
def waits(monkeypatch):
    """The seconds that Ally would have waited."""
    seconds = []

    async def record(self, wait):
        seconds.append(wait)

    monkeypatch.setattr(sender.Sender, "_wait_for_rate_limit", record)
    return seconds


def limits(model):
    return [output_limit(asked.body) for asked in model.requests]


def starved(asked):
    return Said(cut_off=True, reasoning=output_limit(asked.body))


def reasoning(asked):
    body = asked.body
    thinking = body.get("generationConfig", {}).get("thinkingConfig", {})
    return (
        body.get("reasoning_effort")
        or body.get("reasoning", {}).get("effort")
        or body.get("thinking", {}).get("budget_tokens")
        or (body.get("thinking") and body["output_config"]["effort"])
        or thinking.get("thinking_budget")
    )


@pytest.mark.parametrize(
    ("name", "levels"),
    [
        *[(name, ["low", "medium", "high"]) for name in NAMES[:3]],
        ("anthropic:claude-sonnet-4-5", [2_048, 10_000, 16_384]),
        ("google:gemini-2.5-pro", [2_048, 8_192, 24_576]),
        ("openai:gpt-4.1", [None] * 3),
        (MODEL, [None] * 3),
    ],
)
async def test_reasoning_and_its_room_follow_the_effort(pull, model, name, levels):
    model.finds(DEFECT)
    rooms = [25_000, 30_000, 48_000] if levels[0] else [16_384] * 3
    for effort, level, room in zip(("fast", "standard", "thorough"), levels, rooms, strict=True):
        model.requests.clear()
        await pull.read(models=Models(default=name), rules=ReviewRules(effort=effort))
        assert model.asked("verify")
        assert (set(map(reasoning, model.requests)), set(limits(model))) == ({level}, {room})


@each_wire
async def test_a_server_that_rejects_reasoning_is_asked_without(pull, model, name):
    model.fail(400, message="This model does not support thinking.", when=reasoning)
    model.finds(DEFECT)
    assert len((await pull.read(models=Models(default=name))).findings) == 1
    assert [bool(reasoning(asked)) for asked in model.requests] == [True, False, False]


@pytest.mark.parametrize("name", ["openai-chat:gpt-5.4", "anthropic:claude-sonnet-4-0"])
async def test_a_model_whose_reasoning_restricts_tools_still_concludes(pull, model, name):
    model.raw("Looks good to me!", times=1)
    assert (await pull.read(models=Models(default=name))).read == {"cart.py"}
    assert "read_file" in model.requests[0].tools


@each_wire
async def test_a_starved_request_gets_twice_the_room_once(pull, model, name):
    model.replies(starved, times=1)
    assert (await pull.read(models=Models(default=name))).read == {"cart.py"}
    model.replies(starved)
    [problem] = (await pull.read(models=Models(default=name))).problems
    assert (problem.code, problem.transient) == ("MODEL_OUTPUT_LIMIT", False)
    assert limits(model) == [30_000, 60_000] * 2


async def test_a_starved_request_is_not_repeated_at_the_servers_ceiling(pull, model):
    message = "max_tokens is too large"
    model.fail(400, message=message, when=lambda asked: output_limit(asked.body) > 20_000)
    model.replies(starved)
    assert (codes(await pull.read()), limits(model)) == (["MODEL_OUTPUT_LIMIT"], [16_384, 32_768])


async def test_a_reply_cut_off_far_below_the_limit_needs_a_shorter_prompt(pull, model):
    pull.change({}, {f"{letter}.py": "x = 1\n" * 200 for letter in "ab"})
    model.raw('{"findings": [', cut_off=True, times=1)
    assert (await pull.read()).read == {"a.py", "b.py"}
    assert [len({row.path for row in each.rows}) for each in model.requests] == [2, 1, 1]


async def test_a_whole_result_counts_though_the_reply_was_cut_off(pull, model):
    model.raw(json.dumps({"findings": []}) + " And to ex", cut_off=True)
    assert ((await pull.read()).read, len(model.requests)) == ({"cart.py"}, 1)


async def test_room_for_reasoning_gives_way_to_a_cap(pull, model):
    pull.use(meter=LocalMeter(Cap("CAP_REVIEW", dollars=0.7, tokens=10**6)))
    assert (await pull.read(models=Models(default=OPUS))).read == {"cart.py"}
    model.replies(starved)
    assert codes(await pull.read(models=Models(default=OPUS))) == ["CAP_REVIEW"]
    assert limits(model) == [16_384] * 2


@each_wire
async def test_a_rate_limit_inside_a_stream_is_waited_out(pull, model, name, waits):
    message = "Rate limit reached for output tokens per min. Please try again in 41.5s."
    model.rate_limits_in_stream(message, times=3)
    results = await pull.read(models=Models(default=name))
    assert (results.read, waits, limits(model)) == ({"cart.py"}, [41.5] * 3, [30_000] * 4)
    assert results.usage.input_tokens == len(model.requests[-1].prompt) // 4


@each_wire
async def test_a_rate_limit_with_no_delay_is_given_a_minute(pull, model, name, waits):
    model.fail(429, message="Too many output tokens, tool calls and reasoning requests.")
    assert codes(await pull.read(models=Models(default=name))) == ["MODEL_UNAVAILABLE"]
    assert waits == sorted(waits) and 60 < sum(waits) < 80
    assert [asked.body for asked in model.requests] == [model.requests[0].body] * 6


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("Please try again in 20ms. Visit", 0.02),
        ("Please try again in 1m30.5s.", 90.5),
        ("Please retry after 20 seconds.", 20),
        ("Please retry in 3.25s.", 3.25),
        ("Try again in 2 minutes", 120),
        ("Try again in a while. Limit 30000s", 0),
    ],
)
def test_a_delay_is_read_from_the_text(text, seconds):
    assert ModelError("MODEL_UNAVAILABLE", text).stated_delay == seconds


@each_wire
async def test_a_request_too_large_for_the_rate_limit_keeps_its_output_limit(pull, model, name):
    pull.change({}, {f"{letter}.py": "x = 1\n" * 200 for letter in "ab"})
    message = "Request too large for this model. The input or output tokens must be reduced."
    model.fail(429, times=1, message=message)
    assert (await pull.read(models=Models(default=name))).read == {"a.py", "b.py"}
    assert limits(model) == [30_000] * 3


@each_wire
async def test_a_refusal_is_reported_and_not_retried(pull, model, name):
    model.replies(Said("I cannot help with these tools.", refused=True))
    results = await pull.read(models=Models(default=name))
    [problem] = results.problems
    assert (problem.code, problem.transient, results.read) == ("MODEL_DECLINED", False, frozenset())
    assert problem.detail.endswith("SAFETY" if "google" in name else "with these tools.")
    assert len(model.requests) == 1


@pytest.mark.parametrize("code", ["invalid_prompt", "bio_policy"])
async def test_a_prompt_blocked_by_policy_is_a_refusal(pull, model, code):
    model.fail(400, message="Your prompt was flagged.", code=code)
    results = await pull.read(models=Models(default="openai:gpt-5"))
    assert (codes(results), len(model.requests)) == (["MODEL_DECLINED"], 1)


async def test_a_refusal_to_judge_leaves_nothing_to_retry(pull, model):
    model.finds(DEFECT)
    model.replies(Said("No.", refused=True), kind="verify")
    results = await pull.read()
    assert (codes(results), results.read) == (["MODEL_DECLINED"], frozenset())
    assert len(model.requests) == 2
