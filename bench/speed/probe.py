"""Times acknowledgements from a process of its own, where the fake's work cannot delay them."""

import asyncio
import multiprocessing
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

import aiohttp

PER_SECOND = 50


@contextmanager
def probing(url: str, delivery, per_second: float = PER_SECOND) -> Iterator[list[float]]:
    """Send the delivery under ever new ids. Afterwards the list holds each answer's seconds."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    arguments = (theirs, url, delivery.body, delivery.headers, per_second)
    process = context.Process(target=_run, args=arguments, daemon=True)
    process.start()
    theirs.close()
    ours.recv()
    seconds: list[float] = []
    yield seconds
    ours.send("stop")
    seconds += ours.recv()
    process.join()


def _run(pipe, *arguments) -> None:
    pipe.send(asyncio.run(_send_steadily(pipe, *arguments)))


async def _send_steadily(
    pipe, url: str, body: bytes, headers: dict, per_second: float
) -> list[float]:
    """Like GitHub, it does not wait for one answer before it sends the next."""
    connector = aiohttp.TCPConnector(limit=0, force_close=True)
    async with aiohttp.ClientSession(connector=connector, raise_for_status=True) as session:

        async def send() -> float:
            fresh = headers | {"X-GitHub-Delivery": str(uuid.uuid4())}
            began = time.perf_counter()
            async with session.post(url, data=body, headers=fresh):
                return time.perf_counter() - began

        await send()
        pipe.send("ready")
        sent = []
        while not pipe.poll():
            sent.append(asyncio.create_task(send()))
            await asyncio.sleep(1 / per_second)
        return await asyncio.gather(*sent)
