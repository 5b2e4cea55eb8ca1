"""A scripted model server. It proves plumbing, never the quality of a review.

By default it finds nothing, says nothing of open findings, and upholds every claim. Scripts of
content (`finds`, `rules`, `answers`, `refutes`) last until `reset()`. Scripts of behaviour
(`fail`, `hang`, `raw`, `calls`) apply `times` times (None: always) to the requests of one `kind`
(review, verify, rule, focus, answer or other) whose prompt holds the text `when`.
"""

import asyncio
import itertools
import json
import re
import threading
import time
from dataclasses import dataclass, field
from functools import cached_property

import pytest
from aiohttp import web

from tests.support import model_wires as wires
from tests.support.model_wires import Said

_KINDS = {
    "verify": "\n`verdicts`: ",
    "rule": "`rulings`: one for every finding",
    "focus": "`answers`: each has",
    "answer": "Give the `answer`, and",
    "review": "`findings` (required",
}
_HEADING = re.compile(r"## (.+?)(?: \((?:added|deleted|renamed.*|head|base)\))?")
_ROW = re.compile(r"(?:(\d+)([+:])|-) (.*)")


@dataclass(frozen=True)
class Row:
    path: str
    line: int
    mark: str
    text: str

    @property
    def citation(self):
        return {"path": self.path, "line": self.line, "quote": self.text}


@dataclass
class Asked:
    """One request."""

    wire: str
    body: dict = field(repr=False)
    model: str = ""
    headers: dict = field(default_factory=dict, repr=False)
    path: str = ""
    usage: tuple[int, int] = (0, 0)
    """The input and output tokens that its answer reported."""
    arrived_at: float = field(default_factory=time.time)

    @cached_property
    def prompt(self):
        """All that the model would read: the conversation, then tools and schemas."""
        return wires.conversation(self.body) + wires.schemas(self.body)

    @cached_property
    def kind(self):
        return next((kind for kind, sign in _KINDS.items() if sign in self.prompt), "other")

    @property
    def tools(self):
        return wires.tool_names(self.body)

    @property
    def lenses(self):
        return re.findall(r"^Lens ([\w-]+): ", self.prompt, re.M)

    @cached_property
    def rows(self):
        """The lines of code that the prompt lists."""
        rows, path, number = [], None, 0
        for text in self.prompt.split("\n"):
            if heading := _HEADING.fullmatch(text):
                path, number = json.loads(heading[1]) if heading[1][0] == '"' else heading[1], 0
            elif text.startswith("</data-"):
                path = None
            elif path and (row := _ROW.fullmatch(text)):
                number = int(row[1] or number)
                rows.append(Row(path, number + (not row[1]), row[2] or "-", row[3]))
        return rows

    @property
    def claims(self):
        """The text of each claim or open finding, by id."""
        return dict(re.findall(r"^\[([cf]\d+)\] (.*(?:\n  .*)*)", self.prompt, re.M))

    def label_of(self, text):
        """The id of the earlier finding, thread or claim that has the text; else the text."""
        rows = sorted(re.findall(r"^\[([cp]\d+)\] (.*)", self.prompt, re.M), reverse=True)
        return next((label for label, row in rows if text in row), text)

    def cite(self, needle):
        """The first line at the head that has the needle; failing that, an invented one."""
        rows = (r for r in self.rows if r.mark != "-" and needle in r.text and r.text.strip())
        first = self.rows[0].path if self.rows else ""
        return next(rows, Row(first, 1, ":", needle)).citation


@dataclass
class _Behaviour:
    act: object
    times: int | None
    kind: str | None
    when: object

    def fits(self, asked):
        holds = self.when(asked) if callable(self.when) else self.when in asked.prompt
        return self.times != 0 and self.kind in (None, asked.kind) and holds


class StubModel:
    def __init__(self):
        self.requests = []
        self.in_flight = 0
        self.peak = 0
        self._passes = None
        self.reset()

    def reset(self):
        """Forget every script. The record of requests stays."""
        self._finds, self._rules, self._answers, self._verdicts = [], [], [], []
        self._behaviours, self._says, self._order = [], {}, ()
        self.latency = 0

    @property
    def env(self):
        return {
            "ALLY_MODEL": "openai-chat:stub",
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": "stub-model-key",
        }

    @property
    def prompt_size(self):
        return sum(len(asked.prompt) for asked in self.requests)

    def asked(self, kind):
        return [asked for asked in self.requests if asked.kind == kind]

    def wait_for(self, count=1, timeout=60):
        """Block until so many requests have arrived in all."""
        with self._arrived:
            assert self._arrived.wait_for(lambda: len(self.requests) >= count, timeout)

    # What it says.

    def finds(self, needle, severity="important", message=None, lens=None, mark="+", **fields):
        """Report each added line (or, with `mark`, "-" or ":" line) that has the needle.

        Other fields, such as `remedy`, `replacement`, `cause`, `path` or `quote`, go out as given.
        """
        message = message or f"`{needle}` goes wrong."
        self._finds.append(
            (needle, lens, mark, {"severity": severity, "message": message} | fields)
        )

    def says(self, **fields):
        """Add `summary`, `strengths`, `unmet`, `walkthrough` or raw `findings` to each review."""
        self._says |= fields

    def rules(self, state, evidence="", about="", reason="The code shows it."):
        """Rule on the open findings whose text has `about`, citing the line that has `evidence`."""
        self._rules.insert(0, (about, evidence, {"state": state, "reason": reason}))

    def answers(self, answer, evidence="", question="The question", withdraw=False):
        """Answer a focus or a question, citing the line that has `evidence`."""
        self._answers = [(evidence, {"answer": answer, "question": question, "withdraw": withdraw})]

    def refutes(self, about="", reason="It cannot happen."):
        self.judges(about, verdict="refuted", reason=reason)

    def judges(self, about="", **fields):
        """Set fields of the verdict on the claims whose text has `about`.

        `same_as` is an id, or else text of the claim, earlier finding or thread that is meant.
        """
        self._verdicts.append((about, fields))

    def orders(self, *abouts):
        """Put the claims that have these texts first, in this order."""
        self._order = abouts

    # How it behaves.

    def fail(
        self,
        status=500,
        times=None,
        *,
        message="Scripted failure",
        retry_after=None,
        code=None,
        **only,
    ):
        headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
        error = {
            "type": "error",
            "error": {"message": message, "type": "error", "code": code or status},
        }

        async def act(request, asked):
            return web.json_response(error, status=status, headers=headers)

        self._behave(act, times, **only)

    def context_window(self, characters):
        message = "This model's maximum context length was exceeded."
        self.fail(400, message=message, when=lambda asked: len(asked.prompt) > characters)

    def hang(self, keepalives=True, times=None, *, thinking=False, **only):
        """Never finish. With `thinking`, send real reasoning deltas meanwhile."""

        async def act(request, asked):
            response = await _open_stream(request)
            beat = wires.THOUGHTS[asked.wire] if thinking else wires.KEEPALIVE
            while True:
                if keepalives:
                    await response.write(beat.encode())
                await asyncio.sleep(0.05)

        self._behave(act, times, **only)

    def rambles(self, line, times=None, **only):
        """Go on for ever, with `line` as a function of a count."""

        async def act(request, asked):
            response = await _open_stream(request)
            for number in itertools.count():
                await response.write(wires.chat_delta(content=line(number)).encode())
                await asyncio.sleep(0.001)

        self._behave(act, times, **only)

    def disconnect(self, times=None, **only):
        """Break the connection in the middle of an answer."""

        async def act(request, asked):
            response = await _open_stream(request)
            await response.write(wires.chat_delta(content='{"findings": [').encode())
            request.transport.close()
            return response

        self._behave(act, times, **only)

    def raw(self, reply, times=None, *, cut_off=False, counted=None, **only):
        """Reply with this text, or with this object as JSON text."""
        said = Said(reply if isinstance(reply, str) else json.dumps(reply), cut_off=cut_off)

        async def act(request, asked):
            return _respond(asked, said, counted)

        self._behave(act, times, **only)

    def replies(self, said, times=None, **only):
        """Reply with this `Said`, which may be a function of the request."""

        async def act(request, asked):
            return _respond(asked, said(asked) if callable(said) else said)

        self._behave(act, times, **only)

    def rate_limits_in_stream(self, message, times=None, **only):
        async def act(request, asked):
            stream = wires.rate_limited(asked.wire, message)
            return web.Response(text=stream, content_type="text/event-stream")

        self._behave(act, times, **only)

    def calls(self, tool, arguments=None, times=1, **only):
        """Call a tool where tools are offered. `arguments` may be a function of the request."""

        async def act(request, asked):
            if not asked.tools:
                return _respond(asked, self._say(asked))
            given = arguments(asked) if callable(arguments) else arguments or {}
            return _respond(asked, Said(calls=[(tool, json.dumps(given))]))

        self._behave(act, times, **only)

    def hold(self):
        """Keep every request waiting until it is released."""
        self._passes = 0

    def release(self, count=None):
        """Let so many requests through, oldest first, or stop holding altogether."""

        async def let_through():
            async with self._gate:
                self._passes = None if None in (count, self._passes) else self._passes + count
                self._gate.notify_all()

        self._run(let_through())

    def _behave(self, act, times, kind=None, when=""):
        self._behaviours.append(_Behaviour(act, times, kind, when))

    # The server.

    def __enter__(self):
        self._arrived = threading.Condition()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._run(self._start())
        return self

    def __exit__(self, *error):
        self._run(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _start(self):
        self._gate = asyncio.Condition()
        app = web.Application(client_max_size=2**28)
        app.router.add_post("/{path:.*}", self._handle)
        self._runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.01
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _handle(self, request):
        body = await request.json()
        name = body.get("model", request.path)
        asked = Asked(wires.wire_of(request.path), body, name, dict(request.headers), request.path)
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)
        with self._arrived:
            self.requests.append(asked)
            self._arrived.notify_all()
        try:
            async with self._gate:
                await self._gate.wait_for(lambda: self._passes != 0)
                self._passes = self._passes and self._passes - 1
            await asyncio.sleep(self.latency)
            for behaviour in self._behaviours:
                if behaviour.fits(asked):
                    behaviour.times = behaviour.times and behaviour.times - 1
                    return await behaviour.act(request, asked)
            return _respond(asked, self._say(asked))
        finally:
            self.in_flight -= 1

    def _say(self, asked):
        result = json.dumps(getattr(self, f"_{asked.kind}")(asked))
        if "final_result" in asked.tools:
            return Said(calls=[("final_result", result)])
        return Said(result)

    def _findings(self, asked):
        return [
            row.citation | {"lens": lens or "code", "remedy": "Correct it."} | fields
            for needle, lens, mark, fields in self._finds
            if lens is None or lens in asked.lenses
            for row in asked.rows
            if row.mark == mark and needle in row.text
        ]

    def _review(self, asked):
        return {"findings": self._findings(asked), "summary": "It changes code."} | self._says

    def _verify(self, asked):
        verdicts = []
        for label, text in asked.claims.items():
            verdict = {"id": label, "verdict": "upheld"}
            for about, fields in self._verdicts:
                verdict |= fields if about in text else {}
            if same := verdict.get("same_as"):
                verdict["same_as"] = asked.label_of(same)
            verdicts.append(verdict)
        return {"verdicts": verdicts, "order": list(map(asked.label_of, self._order))}

    def _rule(self, asked):
        rulings = []
        for label, text in asked.claims.items():
            scripts = (script for script in self._rules if script[0] in text)
            if script := next(scripts, None):
                rulings.append({"id": label} | asked.cite(script[1]) | script[2])
        return {"rulings": rulings}

    def _focus(self, asked):
        answers = [asked.cite(evidence) | fields for evidence, fields in self._answers]
        return {"answers": answers, "findings": self._findings(asked)}

    def _answer(self, asked):
        evidence, fields = self._answers[0] if self._answers else ("", {"answer": "It is sound."})
        return asked.cite(evidence) | fields

    def _other(self, asked):
        return "OK"


async def _open_stream(request):
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    return response


def _respond(asked, said, counted=None):
    sent = len(asked.prompt) // 4 if counted is None else counted
    got = (len(said.text) + sum(len(arguments) for _, arguments in said.calls)) // 4
    got += said.reasoning
    asked.usage = sent, got
    if asked.wire == "chat" and not asked.body.get("stream"):
        return web.json_response(wires.chat_whole(said, sent, got))
    stream = wires.STREAMS[asked.wire](said, sent, got)
    return web.Response(text=stream, content_type="text/event-stream")


@pytest.fixture
def model():
    with StubModel() as stub:
        yield stub
