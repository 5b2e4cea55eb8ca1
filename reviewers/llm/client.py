"""A named model: its connection, its abilities and its prices."""

import asyncio
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import replace
from functools import lru_cache
from importlib import import_module
from operator import attrgetter
from urllib.parse import urlsplit

from pydantic_ai.direct import model_request_stream
from pydantic_ai.exceptions import UserError
from pydantic_ai.messages import ModelRequest
from pydantic_ai.models import StreamedResponse, infer_model
from pydantic_ai.providers import infer_provider_class

from reviewers.llm.failures import ModelFailure, classify, without_keys
from reviewers.llm.prices import Prices
from reviewers.llm.turn import Abilities, Turn
from templates import phrase

_PING_SECONDS = 60


class Client:
    def __init__(self, name: str) -> None:
        if ":" not in name:
            raise ValueError(f"{name}: name the provider too, as in anthropic:{name}")
        try:
            self._model = infer_model(name)
        except (UserError, ImportError, ValueError) as error:
            # The rest is advice for the library's programmers.
            cause = str(error).partition(" or pass it via ")[0]
            raise ValueError(without_keys(f"{name}: {cause}")) from None
        self.name = name
        profile = self._model.profile
        self.abilities = Abilities(
            tools=profile.get("supports_tools", True),
            native_output=profile.get("supports_json_schema_output", False),
            cache_points=profile.get("supports_cache", False),
            # Streamed reasoning shows progress. OpenAI gives it only to verified organizations.
            thinks_aloud=self._model.system in ("anthropic", "google")
            and profile.get("thinking_enabled_by_default", False),
            is_openai=(urlsplit(self._model.base_url or "").hostname or "").endswith(".openai.com"),
        )
        self.prices = Prices(self._model.system, self._model.model_name, self._model.base_url)

    def stream(self, turn: Turn, able: Abilities) -> AbstractAsyncContextManager[StreamedResponse]:
        return model_request_stream(
            self._model,
            turn.messages(able),
            model_settings=turn.settings(able),
            model_request_parameters=turn.parameters(able),
        )

    def warm_up(self) -> None:
        """The HTTP stack and the SDKs load these only during the first request."""
        import_module("anyio._backends._asyncio")
        sdk = getattr(self._model, "client", None)
        for resource in ("chat.completions", "responses", "beta.messages"):
            with suppress(AttributeError):
                attrgetter(resource)(sdk)

    async def ping(self) -> None:
        greeting = ModelRequest.user_text_prompt(phrase("prompts/notices.md", "ping"))
        # A greeting holds no code, so it is not worth learning what another server rejects.
        able = self.abilities
        settings = replace(able, takes_store=able.is_openai, max_output=16).settings()
        try:
            async with (
                asyncio.timeout(_PING_SECONDS),
                model_request_stream(self._model, [greeting], model_settings=settings) as stream,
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


async def prices_of(name: str) -> Prices:
    """Also for a model whose key is not set."""
    try:
        return (await connect(name)).prices
    except ModelFailure as failure:
        provider, _, model = name.partition(":")
        try:
            infer_provider_class(provider)
        except (ImportError, ValueError):
            raise failure from None
        if not model:
            raise
        return Prices(provider.removesuffix("-chat").removesuffix("-responses"), model)


@lru_cache(maxsize=32)
def _connecting(name: str, loop: asyncio.AbstractEventLoop) -> asyncio.Future[Client]:
    return loop.run_in_executor(None, Client, name)
