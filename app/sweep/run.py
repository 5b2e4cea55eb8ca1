"""One whole sweep: every installation's repositories side by side, and then the reminders."""

import asyncio
import time
from collections.abc import Collection

from app.config.default_branch import OWNER_REPOSITORY
from app.github.app import GitHubApp
from app.store import locks, merge_groups
from app.store.metrics import DAY
from app.sweep import humans, installations, reminders
from app.sweep.batches import WRITES, batches
from app.sweep.context import Sweep, Visit, log
from app.sweep.installations import Installation, Listed
from app.sweep.recovery import Recovery
from app.sweep.repository import RepositorySweep
from app.sweep.revival import revive

# New comments in one sweep. Reports need the rest of what GitHub lets an App write in an hour.
MAX_REMINDERS, MAX_REMINDERS_WHEN_POLLING = 20, 2


async def run_sweep(sweep: Sweep, app: GitHubApp, routes: Collection[str]) -> None:
    """`routes` are the webhook events that are worth recovering."""
    listed_at = time.time()
    pages = app.as_app.pages("/app/installations", keep=Installation.slim)
    installed = [Installation.model_validate(item) async for item in pages]
    recovery = Recovery(sweep, app.as_app)
    if failure := await sweep.apart("the failed deliveries", lambda: recovery.begin(routes)):
        log.warning("could not list the failed deliveries: %s", failure)
    active = [it for it in installed if not it.suspended_at]
    each = await asyncio.gather(*(_sweep_installation(sweep, it, recovery) for it in active))
    swept = [repository for of_one in each for repository in of_one]
    await _remind(sweep, swept)
    await revive(sweep)
    visited = {it.visit.repository.id for it in swept}
    await sweep.apart("the failed deliveries", lambda: recovery.end(visited))
    ids = {it.id for it in installed}
    await sweep.write_under(
        locks.NO_INSTALLATION, installations.look_for_uninstalled, ids, listed_at
    )
    await sweep.write_under(locks.NO_INSTALLATION, merge_groups.expire, time.time() - DAY)


async def _sweep_installation(
    sweep: Sweep, installation: Installation, recovery: Recovery
) -> list[RepositorySweep]:
    listed: list[Listed] = []
    listed_at, client = time.time(), sweep.services.github.installation(installation.id)
    lock = locks.of(installation.id)

    async def list_repositories() -> None:
        pages = client.pages("/installation/repositories", key="repositories", keep=Listed.slim)
        listed.extend([Listed.model_validate(item) async for item in pages])
        for batch in batches(listed, WRITES):
            await sweep.write_under(lock, installations.register, installation, batch)
        ids = {it.repository.id for it in listed}
        await sweep.write_under(lock, installations.finish_listing, installation.id, ids, listed_at)

    if failure := await sweep.apart(f"installation {installation.id}", list_repositories):
        log.warning("could not list installation %d's repositories: %s", installation.id, failure)
        return []
    shared = next((it for it in listed if it.repository.name == OWNER_REPOSITORY), None)
    parts = [
        RepositorySweep(
            Visit(sweep, installation.id, it.repository),
            installation,
            it,
            shared,
            listed_at,
            recovery,
        )
        for it in listed
        if not it.archived
    ]
    await asyncio.gather(*(part.run() for part in parts))
    return parts


async def _remind(sweep: Sweep, swept: list[RepositorySweep]) -> None:
    room = MAX_REMINDERS_WHEN_POLLING if sweep.polling else MAX_REMINDERS
    chosen = reminders.longest_waiting([it for part in swept for it in part.overdue], room)
    for batch in batches(chosen, WRITES):
        await sweep.write(reminders.remind, batch)
    new = [it.record for it in chosen if it.is_new]
    for record in new:
        visit = Visit(sweep, record.installation_id, record.pull.repository)
        visit.note("reminded", record.pull.number)
    unanswered = sorted((it for part in swept for it in part.unanswered), key=lambda it: it.since)
    if nudged := unanswered[: room - len(new)]:
        await sweep.write(humans.nudge, nudged)
    for it in nudged:
        it.visit.note("reminded", it.number, ", ".join(it.requests))
