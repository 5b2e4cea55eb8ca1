"""The agents that Ally can run: how to start each, and the formats of it and its provider."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic_ai.usage import RequestUsage

from reviewers.lenses.native.sandbox import HOME, PORT

Json = dict[str, Any]
_PROXY_URL = f"http://127.0.0.1:{PORT}"
_PLACEHOLDER_KEY = "added-by-the-proxy"


@dataclass(frozen=True, slots=True)
class Provider:
    name: str
    """As pydantic-ai calls it, and the prefix of its variables."""
    base_url: str
    route: str
    """The only path that the proxy forwards, relative to the base URL."""
    key_header: tuple[str, str]
    output_limit: str
    no_tools: object
    usage: Callable[[Json], RequestUsage]
    fixed: Json = field(default_factory=dict)
    """Fields that every request gets, whatever the agent asked for."""


@dataclass(frozen=True, slots=True)
class Program:
    provider: Provider
    arguments: tuple[str, ...]
    """The prompt goes to its standard input, and it prints one JSON event a line."""
    trial: tuple[str, ...]
    """Arguments that succeed only if it can work inside the sandbox."""
    environment: Mapping[str, str]
    answer: Callable[[Json], str]
    """The text that an event offers as the result. The last one counts."""
    files: Mapping[str, str] = field(default_factory=dict)
    """Its configuration: the template for each path."""


def _openai_usage(counts: Json) -> RequestUsage:
    return RequestUsage(
        input_tokens=counts.get("input_tokens", 0),
        cache_read_tokens=(counts.get("input_tokens_details") or {}).get("cached_tokens") or 0,
        output_tokens=counts.get("output_tokens", 0),
    )


def _anthropic_usage(counts: Json) -> RequestUsage:
    read, written = (counts.get(f"cache_{how}_input_tokens", 0) for how in ("read", "creation"))
    return RequestUsage(
        input_tokens=counts.get("input_tokens", 0) + read + written,
        cache_read_tokens=read,
        cache_write_tokens=written,
        output_tokens=counts.get("output_tokens", 0),
    )


def _codex_answer(event: Json) -> str:
    item = event.get("item") or {}
    return str(item.get("text", "")) if item.get("type") == "agent_message" else ""


def _claude_answer(event: Json) -> str:
    return str(event.get("result", "")) if event.get("type") == "result" else ""


PROGRAMS = {
    "codex": Program(
        provider=Provider(
            name="openai",
            base_url="https://api.openai.com/v1",
            route="/responses",
            key_header=("Authorization", "Bearer {}"),
            output_limit="max_output_tokens",
            no_tools="none",
            usage=_openai_usage,
            fixed={"store": False},
        ),
        arguments=("exec", "--json", "--ephemeral", "--skip-git-repo-check"),
        trial=("sandbox", "--", "true"),
        environment={"CODEX_HOME": HOME, "OPENAI_API_KEY": _PLACEHOLDER_KEY},
        answer=_codex_answer,
        files={f"{HOME}/config.toml": "native/codex.toml"},
    ),
    "claude": Program(
        provider=Provider(
            name="anthropic",
            base_url="https://api.anthropic.com",
            route="/v1/messages",
            key_header=("x-api-key", "{}"),
            output_limit="max_tokens",
            no_tools={"type": "none"},
            usage=_anthropic_usage,
        ),
        arguments=(
            *("--print", "--output-format", "stream-json", "--verbose", "--no-session-persistence"),
            *("--safe-mode", "--strict-mcp-config", "--permission-mode", "dontAsk"),
            *("--tools", "Read,Grep,Glob"),
        ),
        trial=("--version",),
        environment={
            "ANTHROPIC_BASE_URL": _PROXY_URL,
            "ANTHROPIC_API_KEY": _PLACEHOLDER_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_OUTPUT_TOKENS": "16384",
            "CLAUDE_CODE_MAX_RETRIES": "2",
        },
        answer=_claude_answer,
    ),
}
