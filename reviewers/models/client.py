"""A named model: its connection, its abilities and its prices."""

import asyncio
from contextlib import AbstractAsyncContextManager, suppress
from functools import lru_cache
from importlib import import_module
from operator import attrgetter

from pydantic_ai.direct import model_request_stream
from pydantic_ai.exceptions import UserError
from pydantic_ai.messages import ModelRequest, ModelResponse
from pydantic_ai.models import StreamedResponse, infer_model
from pydantic_ai.usage import RequestUsage

from reviewers.models.failures import ModelFailure, classify, publishable
from reviewers.models.turn import Abilities, Turn
from reviewers.report import Usage
from templates import phrase

_PING_SECONDS = 60
# What a provider adds around a prompt: roles, a chat template, its own notes on tools.
_FRAMING_TOKENS = 2_000
_BYTES_PER_TOKEN = 4


class Client:
    def __init__(self, name: str) -> None:
        if ":" not in name:
            raise ValueError(f"{name}: name the provider too, as in anthropic:{name}")
        try:
            self._model = infer_model(name)
        except (UserError, ImportError, ValueError) as error:
            raise ValueError(publishable(f"{name}: {error}")) from None
        self.name = name
        profile = self._model.profile
        self.abilities = Abilities(
            tools=profile.get("supports_tools", True),
            native_output=profile.get("supports_json_schema_output", False),
            cache_points=profile.get("supports_cache", False),
            # Streamed reasoning shows progress. OpenAI gives it only to verified organizations.
            thinks_aloud=self._model.system in ("anthropic", "google")
            and profile.get("thinking_enabled_by_default", False),
        )
        self._priced = self._price(RequestUsage(input_tokens=1)) is not None

    def stream(self, turn: Turn, able: Abilities) -> AbstractAsyncContextManager[StreamedResponse]:
        return model_request_stream(
            self._model,
            turn.messages(able),
            model_settings=turn.settings(able),
            model_request_parameters=turn.parameters(able),
        )

    def most(self, turn: Turn, able: Abilities) -> Usage:
        """A true bound: no token is shorter than a byte, and no input dearer than a cache write."""
        tokens = turn.size + _FRAMING_TOKENS
        written = tokens if able.cache_points else 0
        return self.usage(
            RequestUsage(
                input_tokens=tokens, cache_write_tokens=written, output_tokens=able.max_output
            )
        )

    def likely(self, sent: int, received: int) -> Usage:
        """The usual use for so many bytes."""
        return self.usage(
            RequestUsage(
                input_tokens=sent // _BYTES_PER_TOKEN, output_tokens=received // _BYTES_PER_TOKEN
            )
        )

    def usage(self, used: RequestUsage) -> Usage:
        return Usage(
            requests=1,
            input_tokens=used.input_tokens,
            output_tokens=used.output_tokens,
            cost=self._price(used) if self._priced else None,
        )

    def _price(self, used: RequestUsage) -> float | None:
        model = self._model
        response = ModelResponse(
            [],
            usage=used,
            model_name=model.model_name,
            provider_name=model.system,
            provider_url=model.base_url,
        )
        try:
            price = response.cost()
        except (LookupError, ValueError):
            return None
        return float(price.total_price)

    def warm_up(self) -> None:
        """The HTTP stack and the SDKs load these only during the first request."""
        import_module("anyio._backends._asyncio")
        sdk = getattr(self._model, "client", None)
        for resource in ("chat.completions", "responses", "beta.messages"):
            with suppress(AttributeError):
                attrgetter(resource)(sdk)

    async def ping(self) -> None:
        greeting = ModelRequest.user_text_prompt(phrase("prompts/notices.md", "ping"))
        try:
            async with (
                asyncio.timeout(_PING_SECONDS),
                model_request_stream(
                    self._model, [greeting], model_settings={"max_tokens": 16, "max_retries": 0}
                ) as stream,
            ):
                async for _ in stream:
                    pass
        except Exception as error:
            raise classify(self.name, error) from None


async def connect(name: str) -> Client:
    """The client that all reviews share. Its connections belong to the running event loop."""
    try:
        return await asyncio.shield(_connecting(name, asyncio.get_running_loop()))
    except ValueError as error:
        raise ModelFailure("MODEL_REFUSED", str(error), lasting=True) from None


@lru_cache(maxsize=32)
def _connecting(name: str, loop: asyncio.AbstractEventLoop) -> asyncio.Future[Client]:
    return loop.run_in_executor(None, Client, name)
