"""What moves with a repository's branches: its settings, and whether pull requests still merge.

Both are read with git, which costs no rate limit, and only after a push.
"""

from collections.abc import Sequence

from sqlalchemy import Connection

from app.config.commit import settings_at
from app.config.load import Loaded
from app.store import repositories, sweeps
from app.store.sweeps import Swept
from app.sweep.conflicts import Candidate, look_for_conflicts
from app.sweep.context import Visit


async def read_branches(
    visit: Visit, state: Swept, pushed: str | None, config: Loaded, found: Sequence[Candidate]
) -> bool:
    """False if it stopped at new settings. `pushed` is None if it is too recent to rely on."""
    if pushed == state.pushed and not any(it.is_due(state.tips) for it in found):
        return True
    default = visit.repository.default_branch
    async with visit.services.mirror(visit.installation_id, visit.repository) as mirror:
        tips = await mirror.fetch(branches={default, *(it.pull.base_ref for it in found)})
        moved = tips[default] != state.tips.get(default)
        suspect = moved and await settings_at(mirror.repository, tips[default]) != config
        if suspect and await read_settings(visit, config) != config:
            return False
        await visit.sweep.write(sweeps.change, visit.repository.id, pushed=pushed or "", tips=tips)
        await look_for_conflicts(visit, mirror, found, tips)
    return True


async def read_settings(visit: Visit, before: Loaded) -> Loaded:
    config = await visit.services.default_branches.of(visit.api).settings()
    if config != before:
        await visit.sweep.write(_replace, visit.repository.id, before, config)
    return config


def _replace(connection: Connection, repository_id: int, before: Loaded, new: Loaded) -> None:
    """Unless a delivery has stored others meanwhile, which may be newer."""
    known = repositories.get(connection, repository_id)
    if known and known.config == before:
        repositories.save(connection, known.installation_id, known.repository, new)
