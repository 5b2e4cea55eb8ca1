import asyncio

import pytest

from reviewers.tasks import run_both


async def test_a_failure_is_raised_only_once_the_other_part_has_stopped():
    stopped = []

    async def fetch():
        try:
            await asyncio.Event().wait()
        finally:
            stopped.append(True)

    async def fail():
        raise LookupError

    with pytest.raises(LookupError):
        await run_both(fetch(), fail())
    assert stopped == [True]
