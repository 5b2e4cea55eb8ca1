"""What a call is likely to use, worked out without calling a model."""

from typing import Any

from reviewers.llm.budget import BYTES_PER_TOKEN
from reviewers.llm.call import Call, Toolbox
from reviewers.llm.client import ChatRequest, describe
from reviewers.types.report import Usage
from reviewers.types.settings import Effort

_LOOKUP_ROUNDS: dict[Effort, int] = {"fast": 1, "standard": 2, "thorough": 4}
_REASONING_TOKENS: dict[Effort, int] = {"fast": 500, "standard": 2_000, "thorough": 4_000}
# In bytes: one round's tool calls, their results, and the final answer.
_LOOKUPS = 400
_RESULTS = 10_000
_ANSWER = 4_000


async def likely_usage(call: Call[Any], toolbox: Toolbox) -> Usage:
    """Each round sends the prompt again, with all lookups so far. No cache discount is assumed."""
    prices, reasons = await describe(call.model)
    reasoning = _REASONING_TOKENS[call.effort] * BYTES_PER_TOKEN if reasons else 0
    sent, total = ChatRequest(call, toolbox.tools).size, Usage()
    for _ in range(min(_LOOKUP_ROUNDS[call.effort], call.rounds)):
        total += prices.estimate(sent, reasoning + _LOOKUPS)
        sent += reasoning + _LOOKUPS + _RESULTS
    return total + prices.estimate(sent, reasoning + _ANSWER)
