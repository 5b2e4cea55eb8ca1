"""The checks of `ally doctor` that decide whether a review can run, for a page to show."""

import asyncio
import time
from dataclasses import dataclass

from aiohttp import web

from app.doctor import database, github, machine
from app.doctor.collect import collect, secret_values
from app.doctor.results import Result, Results
from app.runtime import Runtime

_WAIT_SECONDS = 3
_FRESH_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Checked:
    topics: dict[str, list[Result] | None]
    """None while a topic's check is still running."""
    replaceable: bool
    """Set-up made the App, so it can make another."""

    @property
    def well(self) -> bool:
        return all(map(_passed, self.topics.values()))


@dataclass(slots=True)
class _Run:
    task: asyncio.Task[list[Result]]
    began: float
    shown: bool = False

    @property
    def results(self) -> list[Result] | None:
        return self.task.result() if self.task.done() and not self.task.cancelled() else None

    @property
    def passed(self) -> bool:
        return _passed(self.results)


class Checklist:
    """Keeps each result for a while, and a failure at least until a page has shown it."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._runs: dict[str, _Run] = {}

    async def read(self, *, ask_model_again: bool = False) -> Checked:
        """The model's answer costs tokens, so its pass is kept until it is asked for again."""
        now, checks = time.monotonic(), self._checks()
        for topic, check in checks.items():
            run = self._runs.get(topic)
            if run and run.passed and topic == "model" and not ask_model_again:
                continue
            if not run or ((run.passed or run.shown) and now - run.began > _FRESH_SECONDS):
                self._runs[topic] = _Run(asyncio.create_task(collect(check, secret_values())), now)
        current = {topic: self._runs[topic] for topic in checks}
        await asyncio.wait([run.task for run in current.values()], timeout=_WAIT_SECONDS)
        for run in current.values():
            run.shown = run.task.done()
        topics = {topic: run.results for topic, run in current.items()}
        return Checked(topics, replaceable=self._runtime.settings.app_id is None)

    def expire_failures(self) -> None:
        self._runs = {topic: it for topic, it in self._runs.items() if it.passed or not it.shown}

    async def forget(self, _: web.Application | None = None) -> None:
        tasks, self._runs = [run.task for run in self._runs.values()], {}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _checks(self) -> dict[str, Results]:
        runtime = self._runtime
        assert runtime.credentials
        return {
            "app": github.app(runtime.settings, runtime.credentials),
            "model": self._model(),
            "queue": self._workers(),
            "git": machine.git(),
            "analyzers": machine.analyzers(),
        }

    async def _model(self) -> Results:
        if services := self._runtime.services:
            # The model's libraries would otherwise be imported on the event loop.
            await services.warm_up.wait()
        async for result in machine.model(self._runtime.settings):
            yield result

    async def _workers(self) -> Results:
        for result in await self._runtime.database.read(lambda c: list(database.workers(c))):
            yield result


CHECKLIST = web.AppKey("checklist", Checklist)


def _passed(results: list[Result] | None) -> bool:
    return results is not None and all(it.level == "ok" for it in results)
