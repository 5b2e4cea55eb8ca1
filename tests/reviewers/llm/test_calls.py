"""Failures, retries, progress, the memo and the meter."""

import asyncio
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reviewers.lenses.outputs import Findings
from reviewers.types.host import Cap, LocalMeter
from reviewers.types.settings import Models, ReviewRules
from tests.support.reading import DEFECT, MODEL, DictMemo, codes

THOROUGH = ReviewRules(effort="thorough")
FOUND = {"path": "cart.py", "line": 5, "quote": DEFECT, "message": "Adds.", "severity": "important"}


class RecordingMeter(LocalMeter):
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


def pulses(pull):
    return [event.kind for event in pull.events].count("pulse")


@pytest.mark.parametrize(
    ("status", "code"),
    [
        (500, "MODEL_UNAVAILABLE"),
        *[(status, "MODEL_REFUSED") for status in (400, 403, 404)],
    ],
)
async def test_a_failing_model_reads_nothing(pull, model, status, code):
    model.fail(status)
    results = await pull.read()
    assert (codes(results), results.read) == ([code], frozenset())
    assert {lens.state for lens in results.lenses} == {"failed", "skipped"}


async def test_details_hold_no_key_or_address(pull, model):
    model.fail(400, message="stub-model-key is not valid at https://user:pass@proxy.test/v1?key=k")
    [problem] = (await pull.read()).problems
    assert problem.detail == f"{MODEL}: HTTP 400: *** is not valid at (URL)"


async def test_a_missing_key_is_a_problem_not_a_crash(pull, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    [problem] = (await pull.read(models=Models(default="anthropic:claude-opus-4-6"))).problems
    assert problem.code == "MODEL_REFUSED" and "ANTHROPIC_API_KEY" in problem.detail


async def test_a_bad_key_is_tried_once(pull, model):
    model.fail(401)
    await pull.read(rules=THOROUGH)
    assert len(model.requests) == 1


async def test_a_broken_stream_is_retried_and_paid_for(pull, model):
    pull.use(meter=(meter := RecordingMeter()))
    model.disconnect(times=1)
    assert (await pull.read()).read == {"cart.py"}
    assert [used.input_tokens > 1000 for _, used in meter.lines] == [True, True]


async def test_waiting_out_a_rate_limit_is_progress(pull, model):
    model.fail(429, times=1, retry_after=1)
    assert (await pull.read()).read == {"cart.py"}
    assert pulses(pull) >= 5


async def test_a_very_long_rate_limit_is_left_to_the_job(pull, model):
    model.fail(429, retry_after=3600)
    assert (codes(await pull.read()), len(model.requests)) == (["MODEL_UNAVAILABLE"], 1)


@pytest.mark.parametrize("thinking", [False, True])
async def test_only_real_deltas_pulse_and_cancelling_stops_spending(pull, model, thinking):
    pull.use(meter=(meter := RecordingMeter()))
    model.hang(thinking=thinking)
    review = asyncio.create_task(pull.read())
    await asyncio.to_thread(model.wait_for)
    await asyncio.sleep(0.2)
    while thinking and not pulses(pull):
        await asyncio.sleep(0.01)
    review.cancel()
    with pytest.raises(asyncio.CancelledError):
        await review
    while model.in_flight:
        await asyncio.sleep(0.01)
    assert bool(pulses(pull)) == thinking
    [(most, used)] = meter.lines
    assert len(model.requests) == 1 and 0 < used.tokens < most.tokens


async def test_the_timeline_shows_passes_and_tools(pull, model):
    model.calls("search", {"text": "total"})
    model.finds(DEFECT)
    await pull.read()
    lenses = "code, tests, errors, structure"
    assert [(e.kind, e.stage, e.detail) for e in pull.events if e.kind != "pulse"] == [
        ("started", lenses, MODEL),
        ("tool", lenses, "search"),
        ("finished", lenses, MODEL),
        ("started", "verify", MODEL),
        ("finished", "verify", MODEL),
    ]


async def test_a_retry_pays_only_for_what_failed(pull, model):
    pull.use(memo=DictMemo())
    model.finds(DEFECT)
    model.raw({"verdicts": []}, times=2, kind="verify")
    assert codes(await pull.read()) == ["VERIFICATION_FAILED"]
    model.requests.clear()
    assert len((await pull.read()).findings) == 1
    assert [each.kind for each in model.requests] == ["verify"]
    await pull.read(models=Models(default="openai-chat:other"))
    assert len(model.requests) == 3


async def test_every_request_is_reserved_with_a_true_bound(pull, model):
    pull.use(meter=(meter := RecordingMeter()))
    model.fail(500, times=1)
    model.calls("read_file", {"path": "cart.py"})
    await pull.read()
    assert len(meter.lines) == len(model.requests) == 3
    for (most, used), asked in zip(meter.lines, model.requests, strict=True):
        assert most.input_tokens >= len(asked.prompt.encode()) > used.input_tokens
        assert most.output_tokens == asked.body["max_completion_tokens"]


async def test_parallel_reservations_do_not_fail_a_review_that_fits(pull, model):
    pull.use(meter=LocalMeter(Cap("CAP_REVIEW", dollars=5, tokens=30_000)))
    results = await pull.read(rules=THOROUGH)
    assert (codes(results), len(model.requests), model.peak) == ([], 4, 1)


@pytest.mark.parametrize("cap", [Cap("CAP_REVIEW", 5, 1_000), Cap("CAP_INSTALLATION", 0.01, 10**9)])
async def test_a_cap_stops_the_request_before_it_is_sent(pull, model, cap):
    pull.use(meter=LocalMeter(cap))
    results = await pull.read(models=Models(default="openai-chat:gpt-4.1", fallback=MODEL))
    assert (codes(results), results.read, model.requests) == ([cap.code], frozenset(), [])


async def test_a_cap_keeps_what_was_read(pull, model):
    pull.change({}, {f"m{n}.py": "value = 1\n" * 3000 for n in range(8)})
    pull.use(meter=LocalMeter(Cap("CAP_REVIEW", dollars=5, tokens=100_000)))
    results = await pull.read(rules=ReviewRules(effort="fast"))
    assert codes(results) == ["CAP_REVIEW"] and results.usage.tokens <= 100_000
    assert results.read == {row.path for asked in model.requests for row in asked.rows}
    assert 0 < len(results.read) < 8


async def test_the_fallback_takes_over_and_the_report_says_so(pull, model):
    model.fail(404, when=lambda asked: asked.model == "stub")
    results = await pull.read(models=Models(default=MODEL, fallback="openai-chat:spare"))
    assert results.read == {"cart.py"}
    code = results.lenses[0]
    assert (code.state, code.note) == ("degraded", "fell back to openai-chat:spare")


async def test_a_lens_and_the_verifier_can_have_their_own_models(pull, model):
    model.finds(DEFECT, lens="code")
    own = {"by_lens": {"tests": "openai-chat:cheap"}, "verifier": "openai-chat:judge"}
    await pull.read(models=Models(default=MODEL, **own))
    assert {each.model: each.lenses for each in model.requests} == {
        "stub": ["code", "errors", "structure"],
        "cheap": ["tests"],
        "judge": [],
    }


async def test_a_server_without_tools_or_schemas_still_reviews(pull, model):
    model.fail(400, message="stub does not support tools", when=lambda asked: asked.tools)
    model.fail(400, message="response_format is unavailable", when='"json_schema"')
    limit = "max_completion_tokens"
    model.fail(400, message=f"{limit} is too large", when=lambda asked: asked.body[limit] > 4096)
    model.finds(DEFECT)
    results = await pull.read()
    assert len(results.findings) == 1
    assert results.lenses[0].note == "the model takes no tools"
    assert len(model.asked("verify")) == 1


async def test_a_prompt_that_the_server_cut_is_not_counted_as_read(pull, model):
    pull.change({}, {f"{letter}.py": "x = 1\n" * 400 for letter in "ab"})
    model.raw({"findings": []}, counted=2050, when=lambda asked: len(asked.prompt) > 13_000)
    assert (await pull.read()).read == {"a.py", "b.py"}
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
async def test_bad_output_is_never_a_clean_reading(pull, model, reply):
    model.raw(reply)
    results = await pull.read()
    assert (codes(results), results.read) == (["MODEL_BAD_OUTPUT"], frozenset())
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
async def test_results_are_read_as_models_write_them(pull, model, reply):
    model.raw(reply, kind="review")
    assert [(each.severity, each.line) for each in (await pull.read()).findings] == [
        ("important", 5)
    ]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text(), st.integers(min_value=0))
def test_a_result_that_was_cut_short_never_parses(message, cut):
    whole = json.dumps({"findings": [FOUND | {"message": message + '{"findings": []}'}]})
    with pytest.raises(ValueError):
        Findings.parse(whole[: cut % len(whole)])
