"""Each provider's wire format, against a local stub."""

import json
import sys

import pytest

from reviewers.llm import check_models, ping, warm_up
from reviewers.types.problems import ReviewError
from reviewers.types.settings import Models
from tests.support.reading import DEFECT, codes

PROVIDERS = {
    "openai-chat:gpt-4.1": "chat",
    "openai:gpt-5": "responses",
    "anthropic:claude-sonnet-4-5": "anthropic",
    "anthropic:claude-opus-4-6": "anthropic",
    "google:gemini-2.5-pro": "google",
    "google:gemini-3-pro-preview": "google",
}
each_provider = pytest.mark.parametrize("name", PROVIDERS)
pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated")


@pytest.fixture(autouse=True)
def providers(pull, model, monkeypatch):
    for variable in ("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"):
        monkeypatch.setenv(variable, model.url)
    for variable in ("ANTHROPIC_API_KEY", "GOOGLE_API_KEY"):
        monkeypatch.setenv(variable, "stub-model-key")


@each_provider
async def test_looks_up_finds_and_verifies(pull, model, name):
    model.calls("read_file", {"path": "cart.py", "at": "base"})
    model.finds(DEFECT)
    results = await pull.read(models=Models(default=name))
    assert (codes(results), [finding.line for finding in results.findings]) == ([], [5])
    assert [(each.wire, each.kind) for each in model.requests] == [
        (PROVIDERS[name], kind) for kind in ("review", "review", "verify")
    ]
    assert "5:     amount = amount * (1 - discount)" in model.requests[1].prompt
    assert results.usage.input_tokens == sum(len(each.prompt) // 4 for each in model.requests)
    assert results.usage.cost > 0
    assert [event.kind for event in pull.events].count("pulse") >= 3


@each_provider
async def test_after_prose_the_server_enforces_the_schema(pull, model, name):
    model.raw("Looks good to me!", times=1)
    results = await pull.read(models=Models(default=name))
    assert results.read == {"cart.py"}
    assert model.requests[1].tools == []
    assert '"walkthrough":{' in model.requests[1].prompt


@each_provider
@pytest.mark.parametrize(
    ("status", "code", "requests"), [(401, "MODEL_REFUSED", 1), (503, "MODEL_UNAVAILABLE", 3)]
)
async def test_the_sdk_sends_no_unmetered_retry(pull, model, name, status, code, requests):
    model.fail(status)
    results = await pull.read(models=Models(default=name))
    assert codes(results) == [code]
    assert len(model.requests) == results.usage.requests == requests


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("anthropic:claude-opus-4-6", "prompt is too long: 210000 tokens > 200000 maximum"),
        ("google:gemini-2.5-pro", "The input token count (9) exceeds the maximum number of tokens"),
        ("openai:gpt-5", "Your input exceeds the context window of this model."),
        ("openai-chat:local", "request (9000 tokens) exceeds the available context size"),
    ],
)
async def test_each_way_of_saying_overflow_splits(pull, model, name, message):
    pull.change({}, {f"{letter}.py": "x = 1\n" * 200 for letter in "ab"})
    model.fail(400, times=1, message=message)
    results = await pull.read(models=Models(default=name))
    assert (results.read, len(model.requests)) == ({"a.py", "b.py"}, 3)


async def test_anthropic_caches_the_diff_and_then_the_lookups(pull, model):
    pull.change({"AGENTS.md": "Be exact."}, {"new.py": "x = 1\n"})
    model.calls("list_files")
    await pull.read(models=Models(default="anthropic:claude-opus-4-6"))
    guidelines, diff, task = model.requests[0].body["messages"][0]["content"]
    assert "Be exact." in guidelines["text"] and "1+ x = 1" in diff["text"]
    assert ["cache_control" in block for block in (guidelines, diff, task)] == [True, True, False]
    second = model.requests[1].body
    assert "cache_control" in second
    assert "cache_control" in second["messages"][0]["content"][1]
    assert json.dumps(second).count("cache_control") <= 4


async def test_a_request_over_the_rate_limit_itself_is_split(pull, model):
    pull.change({}, {f"{letter}.py": "x = 1\n" * 200 for letter in "ab"})
    message = "Request too large for gpt-4.1. The input or output tokens must be reduced."
    model.fail(429, message=message, when=lambda asked: len(asked.rows) > 200)
    assert (await pull.read()).read == {"a.py", "b.py"}


async def test_gemini_is_asked_to_stream_its_reasoning(pull, model):
    await pull.read(models=Models(default="google:gemini-2.5-pro"))
    assert True in model.requests[0].body["generationConfig"]["thinkingConfig"].values()


@each_provider
async def test_ping(model, name):
    warm_up(Models(default=name))
    assert model.requests == []
    await ping(Models(default=name))
    assert "openai.resources.beta" not in sys.modules, "it is large, and never used"
    model.fail(401, message="Incorrect API key provided: stub-model-key")
    with pytest.raises(ReviewError, match=r"MODEL_REFUSED.*Incorrect API key provided: \*\*\*"):
        await ping(Models(default=name))
    assert len(model.requests) == 2


@pytest.mark.parametrize(
    ("models", "named"),
    [
        (Models(default="nowhere:model"), "nowhere"),
        (Models(default="test"), "name the provider"),
        (
            Models(default="openai-chat:x", verifier="anthropic:claude-opus-4-6"),
            "ANTHROPIC_API_KEY",
        ),
        (Models(default="openai-chat:x", by_lens={"code": "groq:llama"}), "groq"),
    ],
)
def test_check_names_what_is_wrong(monkeypatch, models, named):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    with pytest.raises(ValueError, match=named):
        check_models(models)


@each_provider
async def test_openai_is_told_to_keep_nothing(pull, model, name):
    model.calls("list_files")
    await pull.read(models=Models(default=name))
    wanted = False if name.startswith("openai") else None
    assert [asked.body.get("store") for asked in model.requests] == [wanted, wanted]
    if name == "openai:gpt-5":
        # With nothing stored, reasoning reaches the next round only in this form.
        assert "reasoning.encrypted_content" in model.requests[0].body["include"]


@pytest.mark.parametrize(
    ("message", "sent"),
    [
        ('Invalid JSON payload received. Unknown name "store": Cannot find field.', [True, False]),
        ("Item not found. Items are not persisted when `store` is set to false.", [True]),
    ],
)
async def test_store_is_left_out_only_where_it_is_unknown(pull, model, message, sent):
    model.fail(400, message=message, when=lambda asked: "store" in asked.body)
    results = await pull.read()
    assert ["store" in asked.body for asked in model.requests] == sent
    assert bool(results.read) == (False in sent)
