"""What is stored of a model call, so that a later attempt does not pay for it again."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any, Generic

from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelResponse

from reviewers.llm.call import Call, Outcome, S
from reviewers.llm.shapes import schema
from reviewers.types.host import Memo


@dataclass(slots=True)
class CallMemo(Generic[S]):
    """One memo entry: an object of the responses so far, until the outcome replaces it."""

    memo: Memo
    call: Call[S]
    tools_identity: str
    outcome: Outcome[S] | None = None
    _responses: dict[str, Any] = field(default_factory=dict)

    async def load(self) -> None:
        stored = json.loads(await self.memo.recall(self._key()) or "{}")
        if isinstance(stored, dict):
            self._responses = stored
        else:
            value, degraded = stored
            self.outcome = Outcome(self.call.shape.model_validate(value), degraded)

    def response(self, step: str) -> ModelResponse | None:
        messages = ModelMessagesTypeAdapter.validate_python(self._responses.get(step, []))
        return next((each for each in messages if isinstance(each, ModelResponse)), None)

    async def save_response(self, step: str, response: ModelResponse) -> None:
        if step not in self._responses:
            self._responses[step] = ModelMessagesTypeAdapter.dump_python([response], mode="json")
            await self._save(self._responses)

    async def save_outcome(self, outcome: Outcome[S]) -> None:
        await self._save([outcome.value.model_dump(), outcome.degraded])

    async def clear(self) -> None:
        await self._save({})

    async def _save(self, value: object) -> None:
        await self.memo.remember(self._key(), json.dumps(value))

    def _key(self) -> str:
        call = self.call
        inputs = [call.model, call.instructions, call.parts, schema(call.shape), call.rounds]
        return hashlib.sha256(json.dumps([*inputs, self.tools_identity]).encode()).hexdigest()
