"""Keeps the server's memory near what it uses. Of the C libraries, only glibc is adjusted."""

import asyncio
import ctypes
import gc
from collections.abc import Iterator
from contextlib import contextmanager

_RELEASE_SECONDS = 1.5
_LIBC = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_LIBC, "gnu_get_libc_version")


def collect_sooner() -> None:
    """For when all is imported. Otherwise older garbage is collected once in 3,000 reviews."""
    gc.freeze()  # A full collection stops every thread, so it must not walk the libraries.
    gc.set_threshold(4_000, 3, 6)


def release_unused() -> None:
    """By default, a freed page that lies below one in use is never returned to the system."""
    if _IS_GLIBC:
        _LIBC.malloc_trim(0)


@contextmanager
def releasing_meanwhile() -> Iterator[None]:
    """What one step of a large review has freed then leaves room for the next step's programs."""

    async def repeat() -> None:
        while True:
            await asyncio.sleep(_RELEASE_SECONDS)
            await asyncio.to_thread(release_unused)

    task = asyncio.create_task(repeat())
    try:
        yield
    finally:
        task.cancel()
