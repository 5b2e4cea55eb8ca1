import asyncio
import os
import signal
import sys
from pathlib import Path

import pytest

from reviewers.types.host import Host
from reviewers.types.problems import ReviewError
from reviewers.workers import Task, in_worker, in_workers
from reviewers.workers.budget import Budget
from reviewers.workers.turns import Turns


def task(path, code):
    return Task(path, eval, code, {})


def dying(marker):
    """Its worker is killed, unless the marker exists, which it does from then on."""
    return (
        f"(os := __import__('os')).path.exists({str(marker)!r}) "
        f"or (os.mkdir({str(marker)!r}), os.kill(os.getpid(), 9))"
    )


async def test_the_work_of_a_killed_worker_is_done_again(tmp_path):
    tasks = [task(f"{n}.py", dying(tmp_path / "died") if n == 7 else str(n)) for n in range(40)]
    assert await in_workers(tasks) == [*range(7), True, *range(8, 40)]


async def test_a_file_that_keeps_killing_workers_is_named():
    kill = "(os := __import__('os')).kill(os.getpid(), 9)"
    codes = {f"{n}.py": kill if n == 3 else str(n) for n in range(40)}
    with pytest.raises(ReviewError, match=r"ANALYZER_FAILED: .* died twice on 3\.py"):
        await in_workers(task(*it) for it in codes.items())
    found = await in_workers((task(*it) for it in codes.items()), otherwise=None)
    assert found == [0, 1, 2, None, *range(4, 40)]


async def test_work_goes_on_after_the_workers_and_their_parent_are_killed():
    parent = await in_worker(Task("a.py", os.getppid))
    os.killpg(parent, signal.SIGKILL)
    os.waitid(os.P_PID, parent, os.WEXITED | os.WNOWAIT)
    assert await in_worker(Task("a.py", os.getppid)) != parent


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the limit.")
async def test_a_file_that_needs_too_much_memory_is_named():
    with pytest.raises(ReviewError, match=r"ANALYSIS_LIMIT: big\.py needs over 512 MiB"):
        await in_worker(task("big.py", "len(bytes(600 << 20))"))


async def test_an_error_in_a_worker_is_raised_here():
    with pytest.raises(ZeroDivisionError):
        await in_worker(task("a.py", "1 / 0"), otherwise=0)


async def test_a_worker_has_neither_the_servers_libraries_nor_its_folder():
    loaded = await in_worker(task("a.py", "set(__import__('sys').modules)"))
    assert not loaded & {"aiohttp", "dbos", "pydantic_ai", "sqlalchemy", "app"}
    assert await in_worker(Task("a.py", os.getcwd)) == str(Path("/"))


async def test_installations_take_turns_however_many_reviews_each_has():
    turns, order = Turns(cores=1), []

    async def work(budget):
        async with turns.take(budget):
            order.append(budget.owner)
            await asyncio.sleep(0)

    flood = [Budget(Host(installation=number)) for number in (1, 2, 3) for _ in range(30)]
    await asyncio.gather(*map(work, [*flood, Budget(Host(installation=4))]))
    assert order.index(4) < 10
    assert all(order[:40].count(number) >= 10 for number in (1, 2, 3))


async def test_an_urgent_turn_passes_only_its_own_review():
    turns, order = Turns(cores=1), []
    own, other = Budget(Host(installation=1)), Budget(Host(installation=2))

    async def work(name, budget):
        async with turns.take(budget, urgent=name == "urgent"):
            order.append(name)
            await asyncio.sleep(0)

    await asyncio.gather(*(work("plain", own) for _ in range(5)), work("urgent", own))
    assert order.index("urgent") == 1
    order.clear()
    await asyncio.gather(*(work("urgent", own) for _ in range(5)), work("plain", other))
    assert order.index("plain") == 1
