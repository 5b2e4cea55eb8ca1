"""The native lens's proxy, as the sandboxed agent uses it."""

import socket
from contextlib import asynccontextmanager

import pytest
from aiohttp import ClientSession, web
from aiohttp.test_utils import TestServer

from reviewers.lenses.native.programs import PROGRAMS
from reviewers.lenses.native.proxy import Proxy
from reviewers.llm.budget import Budget
from reviewers.types.host import Host

FETCHED = "https://files.example/a"
HOSTED = {
    "codex": [
        {"tools": [{"type": "function", "name": "run"}, {"type": "web_search"}]},
        {"tools": [{"type": "namespace", "tools": [{"type": "mcp"}]}]},
        {"input": [{"type": "additional_tools", "tools": [{"type": "code_interpreter"}]}]},
        {"input": [{"content": [{"type": "input_file", "file_url": FETCHED}]}]},
        {"previous_response_id": "resp_1"},
        {"model": None},
    ],
    "claude": [
        {"tools": [{"type": "web_search_20250305", "name": "web_search"}]},
        {"mcp_servers": [{"name": "other"}]},
        {"messages": [{"content": [{"type": "image", "source": {"type": "url", "url": FETCHED}}]}]},
    ],
}
SCHEMA = {"properties": {"url": {"type": "string"}, "tools": {"type": "array"}}}
LOCAL = {
    "codex": {"store": True, "tools": [{"type": "function", "name": "run", "parameters": SCHEMA}]},
    "claude": {"tools": [{"name": "Read", "input_schema": SCHEMA}]},
}


@asynccontextmanager
async def proxy(program, budget, monkeypatch):
    """Gives a way to ask it, and the requests that reached the provider, which does not stream."""
    provider, received = PROGRAMS[program].provider, []

    async def answer(request):
        received.append(await request.json())
        return web.json_response({"usage": {"input_tokens": 700, "output_tokens": 9_000}})

    app = web.Application()
    app.router.add_post(provider.route, answer)
    async with TestServer(app) as server, ClientSession() as session:
        monkeypatch.setenv(f"{provider.name.upper()}_BASE_URL", str(server.make_url("")))
        listener = socket.create_server(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}{provider.route}"

        async def ask(fields):
            async with session.post(url, json={"model": "stub"} | fields) as response:
                return response.status

        async with Proxy(provider, budget, lambda: None, rounds=10).serving(listener):
            yield ask, received


@pytest.mark.parametrize("program", PROGRAMS)
async def test_only_local_tools_pass_and_a_whole_reply_is_counted(program, monkeypatch):
    budget = Budget(Host().meter)
    async with proxy(program, budget, monkeypatch) as (ask, received):
        assert {await ask(fields) for fields in HOSTED[program]} == {400}
        assert received == []
        assert await ask(LOCAL[program]) == 200
    assert [body.get("store") for body in received] == [False if program == "codex" else None]
    assert (budget.spent.input_tokens, budget.spent.output_tokens) == (700, 9_000)
