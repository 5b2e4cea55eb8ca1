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


class Checklist:
    """A pass is kept for a while. Anything else is shown once, and then checked again."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._runs: dict[tuple[str, bool], tuple[float, asyncio.Task[list[Result]]]] = {}
        self._model_in_doubt = False

    async def read(self, *, ask_model: bool = False) -> Checked:
        """The model's answer costs tokens, so it is asked only on request, then until it passes."""
        ask, now = ask_model or self._model_in_doubt, time.monotonic()
        self._runs = {key: run for key, run in self._runs.items() if not _outdated(*run, now)}
        tasks = {}
        for topic, check in self._checks(ask).items():
            if (topic, ask) not in self._runs:
                self._runs[topic, ask] = now, asyncio.create_task(collect(check, secret_values()))
            tasks[topic] = self._runs[topic, ask][1]
        await asyncio.wait(tasks.values(), timeout=_WAIT_SECONDS)
        topics = {
            topic: task.result() if task.done() and not task.cancelled() else None
            for topic, task in tasks.items()
        }
        for topic, results in topics.items():
            if results and not _passed(results):
                self._runs.pop((topic, ask), None)
        self._model_in_doubt = ask and not _passed(topics["model"])
        return Checked(topics, replaceable=self._runtime.settings.app_id is None)

    async def forget(self, _: web.Application | None = None) -> None:
        tasks, self._runs = [task for _, task in self._runs.values()], {}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _checks(self, ask: bool) -> dict[str, Results]:
        runtime = self._runtime
        assert runtime.credentials
        return {
            "app": github.app(runtime.settings, runtime.credentials),
            "model": self._model(ask),
            "queue": self._workers(),
            "git": machine.git(),
            "analyzers": machine.analyzers(),
        }

    async def _model(self, ask: bool) -> Results:
        if (services := self._runtime.services) and services.warm_up:
            # The model's libraries would otherwise be imported on the event loop.
            await asyncio.shield(services.warm_up)
        async for result in machine.model(self._runtime.settings, ask=ask):
            yield result

    async def _workers(self) -> Results:
        for result in await self._runtime.database.read(lambda c: list(database.workers(c))):
            yield result


CHECKLIST = web.AppKey("checklist", Checklist)


def _outdated(began: float, task: asyncio.Task[list[Result]], now: float) -> bool:
    """A late failure waits until a page has shown it."""
    return task.done() and _passed(task.result()) and now - began > _FRESH_SECONDS


def _passed(results: list[Result] | None) -> bool:
    return results is not None and all(it.level == "ok" for it in results)
