"""`ally mcp`. Each tool runs the `ally` command, so the two cannot differ."""

import asyncio
import json
import sys
from asyncio.subprocess import PIPE
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

import ally
from app.cli.version import version
from app.github.status_format import PullStatus
from templates import phrase

_WORDS = "agents.md"


def _about(name: str, **limits: Any) -> Any:
    return Field(description=phrase(_WORDS, "parameter", name=name), **limits)


Directory = Annotated[str, _about("directory")]
Base = Annotated[str | None, _about("base")]


async def status(
    context: Context,
    pull: Annotated[str | int | None, _about("pull")] = None,
    wait: Annotated[bool, _about("wait")] = False,
    timeout: Annotated[float, _about("timeout", ge=0)] = 50,
    directory: Directory = ".",
) -> PullStatus:
    arguments = _options(wait=wait, timeout=timeout if wait else None)
    arguments += [] if pull is None else ["--", str(pull)]
    return PullStatus.model_validate(await _run(context, directory, "status", arguments))


async def review(
    context: Context,
    base: Base = None,
    head: Annotated[str | None, _about("head")] = None,
    staged: Annotated[bool, _about("staged")] = False,
    focus: Annotated[str, _about("focus")] = "",
    directory: Directory = ".",
) -> dict[str, Any]:
    arguments = _options(base=base, head=head, staged=staged, focus=focus)
    return await _run(context, directory, "review", arguments)


async def check_description(
    context: Context,
    body: Annotated[str, _about("body")],
    title: Annotated[str | None, _about("title")] = None,
    base: Base = None,
    directory: Directory = ".",
) -> dict[str, Any]:
    return await _run(context, directory, "check", _options(body="-", title=title, base=base), body)


def serve_tools() -> None:
    server = MCPServer("ally", instructions=phrase(_WORDS, "server"), version=version())
    for tool in (status, review, check_description):
        # A review may spend money, so a client should not run it unasked.
        hints = ToolAnnotations(read_only_hint=tool is not review, destructive_hint=False)
        server.add_tool(tool, description=phrase(_WORDS, tool.__name__), annotations=hints)
    server.run()


def _options(**values: str | float | bool | None) -> list[str]:
    """Each value is joined to its name, so that none can pass for another option."""
    return [
        f"--{name}" if value is True else f"--{name}={value}"
        for name, value in values.items()
        if value is not None and value is not False
    ]


async def _run(
    context: Context, directory: str, command: str, arguments: list[str], given: str = ""
) -> dict[str, Any]:
    """A verdict is an answer, whatever the exit status. Only printing nothing is an error."""
    # The same Ally as this one, whatever packages the checkout has.
    home = str(Path(ally.__file__).parents[1])
    start = f"import sys; sys.path.insert(0, {home!r}); import ally; ally.main()"
    try:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-c", start, command, "--format=json", *arguments),
            cwd=directory,
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
        )
    except (OSError, ValueError) as error:
        raise ToolError(str(error)) from None
    assert process.stdin and process.stdout and process.stderr
    try:
        process.stdin.write(given.encode(errors="replace"))
        process.stdin.close()
        output, said = await asyncio.gather(process.stdout.read(), _relay(process.stderr, context))
        await process.wait()
    finally:
        # A cancelled call must stop spending.
        with suppress(ProcessLookupError):
            process.terminate()
    if not output:
        raise ToolError("\n".join(said))
    return dict(json.loads(output))


async def _relay(stream: asyncio.StreamReader, context: Context) -> list[str]:
    said = []
    async for line in stream:
        said.append(line.decode(errors="replace").strip().removeprefix("ally: "))
        await context.report_progress(len(said), message=said[-1])
    return said
