"""The estimate against a simulated model that looks things up, reasons and finds something."""

import json
import random
import re

import pytest

from reviewers.types.host import Cap, LocalMeter
from reviewers.types.settings import Models, ReviewRules
from tests.reviewers.llm.test_providers import providers  # noqa: F401
from tests.support.model_wires import Said

OPUS = Models(default="anthropic:claude-opus-4-6")


def module(name, lines):
    return "".join(f"{name}_{n} = compute({n}, scale=2, name='item')\n" for n in range(lines))


def simulated(rounds, reasoning):
    def reply(asked):
        done = len(asked.body["messages"]) // 2
        if done < rounds and asked.tools:
            lines = {"path": "library.py", "start": done * 200 + 1, "end": done * 200 + 200}
            # Providers bill reasoning again as input in later rounds, as they do these arguments.
            lines["thoughts"] = random.Random(done).randbytes(reasoning * 2).hex()
            return Said(calls=[("read_file", json.dumps(lines))])
        if asked.kind == "verify":
            verdict = {"verdict": "upheld", "reason": "It can happen. " * 10}
            labels = re.findall(r"^\[(c\d+)\]", asked.prompt, re.M)
            result = {"verdicts": [verdict | {"id": label} for label in labels]}
        else:
            finding = {"severity": "important", "message": "It goes wrong. " * 20}
            rows = [row for row in asked.rows if row.mark == "+"][::40][:3]
            result = {"findings": [row.citation | finding for row in rows]}
        return Said(json.dumps(result), reasoning=reasoning)

    return reply


@pytest.mark.parametrize(
    ("files", "effort", "rounds", "reasoning"),
    [(3, "fast", 1, 500), (30, "standard", 2, 2_000), (3, "thorough", 4, 4_000)],
)
async def test_it_matches_a_review_that_works_as_assumed(
    pull, model, files, effort, rounds, reasoning
):
    changed = {f"m{n}.py": module(f"v{n}", 60) for n in range(files)}
    pull.change({"library.py": module("known", 3_000)}, changed)
    pull.use(meter=LocalMeter(Cap("CAP_REVIEW", dollars=100, tokens=10**8)))
    fields = {"models": OPUS, "rules": ReviewRules(effort=effort)}
    estimate = await pull.estimate(**fields)
    assert model.requests == []
    model.replies(simulated(rounds, reasoning))
    results = await pull.read(**fields)
    assert results.findings and not results.problems
    assert estimate.requests == results.usage.requests
    assert estimate.cost == pytest.approx(results.usage.cost, rel=0.3)
    assert estimate.tokens == pytest.approx(results.usage.tokens, rel=0.3)
