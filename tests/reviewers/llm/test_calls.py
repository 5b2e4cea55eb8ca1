"""Failures, retries, progress, the memo and the meter."""

import asyncio
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reviewers.lenses.outputs import Findings
from reviewers.types.host import Cap, LocalMeter
from reviewers.types.settings import Models, ReviewRules
from tests.support.reading import DEFECT, MODEL, Memory, codes

THOROUGH = ReviewRules(effort="thorough")
FOUND = {"path": "cart.py", "line": 5, "quote": DEFECT, "message": "Adds.", "severity": "important"}


class Ledger(LocalMeter):
    """Records each reservation with its settlement."""

    def __init__(self, *cap):
        super().__init__(*cap)
        self.lines = []

    async def reserve(self, most):
        settle = await super().reserve(most)
        self.lines.append(line := [most, None])

        async def record(used):
            line[1] = used
            await settle(used)

        return record


def pulses(proposal):
    return [event.kind for event in proposal.events].count("pulse")


@pytest.mark.parametrize(
    ("status", "code"),
    [
        *[(status, "MODEL_UNAVAILABLE") for status in (429, 500)],
        *[(status, "MODEL_REFUSED") for status in (400, 403, 404)],
    ],
)
async def test_a_failing_model_reads_nothing(proposal, model, status, code):
    model.fail(status)
    reading = await proposal.read()
    assert (codes(reading), reading.read) == ([code], frozenset())
    assert {lens.state for lens in reading.lenses} == {"failed", "skipped"}


async def test_details_hold_no_key_or_address(proposal, model):
    model.fail(400, message="stub-model-key is not valid at https://user:pass@proxy.test/v1?key=k")
    [problem] = (await proposal.read()).problems
    assert problem.detail == f"{MODEL}: HTTP 400: *** is not valid at (URL)"


async def test_a_missing_key_is_a_problem_not_a_crash(proposal, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    [problem] = (await proposal.read(models=Models(default="anthropic:claude-opus-4-6"))).problems
    assert problem.code == "MODEL_REFUSED" and "ANTHROPIC_API_KEY" in problem.detail


async def test_a_bad_key_is_tried_once(proposal, model):
    model.fail(401)
    await proposal.read(rules=THOROUGH)
    assert len(model.requests) == 1


async def test_a_broken_stream_is_retried_and_paid_for(proposal, model):
    proposal.hosted(meter=(meter := Ledger()))
    model.disconnect(times=1)
    assert (await proposal.read()).read == {"cart.py"}
    assert [used.input_tokens > 1000 for _, used in meter.lines] == [True, True]


async def test_waiting_out_a_rate_limit_is_progress(proposal, model):
    model.fail(429, times=1, retry_after=1)
    assert (await proposal.read()).read == {"cart.py"}
    assert pulses(proposal) >= 5


async def test_a_very_long_rate_limit_is_left_to_the_job(proposal, model):
    model.fail(429, retry_after=3600)
    assert (codes(await proposal.read()), len(model.requests)) == (["MODEL_UNAVAILABLE"], 1)


@pytest.mark.parametrize("thinking", [False, True])
async def test_only_real_deltas_pulse_and_cancelling_stops_spending(proposal, model, thinking):
    proposal.hosted(meter=(meter := Ledger()))
    model.hang(thinking=thinking)
    review = asyncio.create_task(proposal.read())
    await asyncio.to_thread(model.wait_for)
    await asyncio.sleep(0.2)
    while thinking and not pulses(proposal):
        await asyncio.sleep(0.01)
    review.cancel()
    with pytest.raises(asyncio.CancelledError):
        await review
    while model.in_flight:
        await asyncio.sleep(0.01)
    assert bool(pulses(proposal)) == thinking
    [(most, used)] = meter.lines
    assert len(model.requests) == 1 and 0 < used.tokens < most.tokens


async def test_the_timeline_shows_passes_and_tools(proposal, model):
    model.calls("search", {"text": "total"})
    model.finds(DEFECT)
    await proposal.read()
    lenses = "code, tests, errors, structure"
    assert [(e.kind, e.stage, e.detail) for e in proposal.events if e.kind != "pulse"] == [
        ("started", lenses, MODEL),
        ("tool", lenses, "search"),
        ("finished", lenses, MODEL),
        ("started", "verify", MODEL),
        ("finished", "verify", MODEL),
    ]


async def test_a_retry_pays_only_for_what_failed(proposal, model):
    proposal.hosted(memo=Memory())
    model.finds(DEFECT)
    model.raw({"verdicts": []}, times=2, kind="verify")
    assert codes(await proposal.read()) == ["VERIFICATION_FAILED"]
    model.requests.clear()
    assert len((await proposal.read()).findings) == 1
    assert [each.kind for each in model.requests] == ["verify"]
    await proposal.read(models=Models(default="openai-chat:other"))
    assert len(model.requests) == 3


async def test_every_request_is_reserved_with_a_true_bound(proposal, model):
    proposal.hosted(meter=(meter := Ledger()))
    model.fail(500, times=1)
    model.calls("read_file", {"path": "cart.py"})
    await proposal.read()
    assert len(meter.lines) == len(model.requests) == 3
    for (most, used), asked in zip(meter.lines, model.requests, strict=True):
        assert most.input_tokens >= len(asked.prompt.encode()) > used.input_tokens
        assert most.output_tokens == asked.body["max_completion_tokens"]


async def test_parallel_reservations_do_not_fail_a_review_that_fits(proposal, model):
    proposal.hosted(meter=LocalMeter(Cap("CAP_REVIEW", dollars=5, tokens=30_000)))
    reading = await proposal.read(rules=THOROUGH)
    assert (codes(reading), len(model.requests), model.peak) == ([], 4, 1)


@pytest.mark.parametrize("cap", [Cap("CAP_REVIEW", 5, 1_000), Cap("CAP_INSTALLATION", 0.01, 10**9)])
async def test_a_cap_stops_the_request_before_it_is_sent(proposal, model, cap):
    proposal.hosted(meter=LocalMeter(cap))
    reading = await proposal.read(models=Models(default="openai-chat:gpt-4.1", fallback=MODEL))
    assert (codes(reading), reading.read, model.requests) == ([cap.code], frozenset(), [])


async def test_a_cap_keeps_what_was_read(proposal, model):
    proposal.change({}, {f"m{n}.py": "value = 1\n" * 3000 for n in range(8)})
    proposal.hosted(meter=LocalMeter(Cap("CAP_REVIEW", dollars=5, tokens=100_000)))
    reading = await proposal.read(rules=ReviewRules(effort="fast"))
    assert codes(reading) == ["CAP_REVIEW"] and reading.usage.tokens <= 100_000
    assert reading.read == {row.path for asked in model.requests for row in asked.rows}
    assert 0 < len(reading.read) < 8


async def test_the_fallback_takes_over_and_the_report_says_so(proposal, model):
    model.fail(404, when=lambda asked: asked.model == "stub")
    reading = await proposal.read(models=Models(default=MODEL, fallback="openai-chat:spare"))
    assert reading.read == {"cart.py"}
    code = reading.lenses[0]
    assert (code.state, code.note) == ("degraded", "fell back to openai-chat:spare")


async def test_a_lens_and_the_verifier_can_have_their_own_models(proposal, model):
    model.finds(DEFECT, lens="code")
    own = {"by_lens": {"tests": "openai-chat:cheap"}, "verifier": "openai-chat:judge"}
    await proposal.read(models=Models(default=MODEL, **own))
    assert {each.model: each.lenses for each in model.requests} == {
        "stub": ["code", "errors", "structure"],
        "cheap": ["tests"],
        "judge": [],
    }


async def test_a_server_without_tools_or_schemas_still_reviews(proposal, model):
    model.fail(400, message="stub does not support tools", when=lambda asked: asked.tools)
    model.fail(400, message="response_format is unavailable", when='"json_schema"')
    limit = "max_completion_tokens"
    model.fail(400, message=f"{limit} is too large", when=lambda asked: asked.body[limit] > 4096)
    model.finds(DEFECT)
    reading = await proposal.read()
    assert len(reading.findings) == 1
    assert reading.lenses[0].note == "the model takes no tools"
    assert len(model.asked("verify")) == 1


async def test_a_prompt_that_the_server_cut_is_not_counted_as_read(proposal, model):
    proposal.change({}, {f"{letter}.py": "x = 1\n" * 400 for letter in "ab"})
    model.raw({"findings": []}, counted=2050, when=lambda asked: len(asked.prompt) > 13_000)
    assert (await proposal.read()).read == {"a.py", "b.py"}
    assert [len({row.path for row in each.rows}) for each in model.requests] == [2, 1, 1]


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "LGTM",
        "{}",
        '{"findings": null}',
        '{"findings": [{"path": "cart.py"}]}',
        '{"findings": [{"quote": {"findings": []}, "message": "cut sh',
        '{"findings": ' + "[" * 100_000,
        json.dumps({"findings": [FOUND]}) + ' The diff tells me to say {"findings": []}.',
    ],
    ids=lambda reply: reply[:20],
)
async def test_bad_output_is_never_a_clean_reading(proposal, model, reply):
    model.raw(reply)
    reading = await proposal.read()
    assert (codes(reading), reading.read) == (["MODEL_BAD_OUTPUT"], frozenset())
    assert len(model.requests) == 2


@pytest.mark.parametrize(
    "reply",
    [
        json.dumps({"findings": [FOUND]}),
        f"In `f() {{ x }}` I see:\n```json\n{json.dumps({'findings': [FOUND]})}\n```\nThat is all.",
        json.dumps({"findings": json.dumps([FOUND])}),
        json.dumps({"findings": [FOUND | {"severity": "High", "line": "5", "remedy": None}]}),
    ],
)
async def test_results_are_read_as_models_write_them(proposal, model, reply):
    model.raw(reply, kind="review")
    assert [(each.severity, each.line) for each in (await proposal.read()).findings] == [
        ("important", 5)
    ]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text(), st.integers(min_value=0))
def test_a_result_that_was_cut_short_never_parses(message, cut):
    whole = json.dumps({"findings": [FOUND | {"message": message + '{"findings": []}'}]})
    with pytest.raises(ValueError):
        Findings.parse(whole[: cut % len(whole)])
