"""What moves with a repository's branches: its settings, what each pull request would change,
and whether it still merges. All are read with git, which costs no rate limit, after a push.
"""

import time
from collections.abc import Sequence

from sqlalchemy import Connection

from app.config.commits import settings_at
from app.config.load import RepoConfig
from app.pulls import base_moves
from app.store import repositories, sweeps
from app.store.records import PullRecord
from app.store.sweeps import Swept
from app.sweep.batches import WRITES, batches
from app.sweep.conflicts import Candidate, look_for_conflicts
from app.sweep.context import Visit


async def read_branches(
    visit: Visit,
    state: Swept,
    pushed: str | None,
    config: RepoConfig,
    found: Sequence[Candidate],
    judged: Sequence[PullRecord],
) -> bool:
    """False if it stopped at new settings. `pushed` is None if it is too recent to rely on."""
    bases = {record.pull.base_ref for record in judged}
    unmoved = pushed == state.pushed and bases <= state.compared.keys()
    if unmoved and not any(it.is_due(state.tips) for it in found):
        return True
    default = visit.repository.default_branch
    async with visit.services.mirror(visit.installation_id, visit.repository) as mirror:
        fetched_at = time.time()
        tips = await mirror.fetch(branches={default, *bases, *(it.pull.base_ref for it in found)})
        moved = tips[default] != state.tips.get(default)
        suspect = moved and await settings_at(mirror.repository, tips[default]) != config
        if suspect and await read_settings(visit, config) != config:
            return False
        due = [
            it for it in judged if tips[it.pull.base_ref] != state.compared.get(it.pull.base_ref)
        ]
        for batch in batches(await base_moves.changed_since(mirror, due, tips, fetched_at), WRITES):
            await visit.write(base_moves.act_on, batch)
        read = {"pushed": pushed or "", "tips": tips, "compared": tips}
        await visit.write(sweeps.change, visit.repository.id, **read)
        await look_for_conflicts(visit, mirror, found, tips)
    return True


async def read_settings(visit: Visit, before: RepoConfig) -> RepoConfig:
    config = await visit.services.default_branches.of(visit.api).settings()
    if config != before:
        await visit.write(_replace, visit.repository.id, before, config)
    return config


def _replace(
    connection: Connection, repository_id: int, before: RepoConfig, new: RepoConfig
) -> None:
    """Unless a delivery has stored others meanwhile, which may be newer."""
    known = repositories.get(connection, repository_id)
    if known and known.config == before:
        repositories.save(connection, known.installation_id, known.repository, new)
