"""Faults that a test injects: errors, hangs and seeded bad luck.

Patterns are searched for in the request's path, without "/api/v3". Git's paths end in
"/info/refs" and "/git-upload-pack".
"""

import asyncio
import random
import re
import threading

from .refusal import Refusal


class Fault:
    """Strikes `times` matching requests (None: all), before or after they take effect."""

    def __init__(self, method, pattern, times, after_write):
        self.method = method
        self.pattern = re.compile(pattern)
        self.times = times
        self.after_write = after_write
        self.hits = 0

    def claims(self, method, path):
        spent = self.times is not None and self.hits >= self.times
        if spent or self.method not in ("*", method) or not self.pattern.search(path):
            return False
        self.hits += 1
        return True

    def clear(self):
        self.times = 0


class Failure(Fault):
    """Status 0 closes the connection without an answer."""

    def __init__(self, *match, status, headers=None, message="Server Error"):
        super().__init__(*match)
        self._answer = status, message, headers

    async def strike(self):
        status, message, headers = self._answer
        raise Refusal(status, message, headers=headers)


class Gate(Fault):
    """A request that waits here goes on after `release`, even if its client has left."""

    def __init__(self, *match, loop):
        super().__init__(*match)
        self.reached = threading.Event()
        self._loop = loop
        self._open = asyncio.Event()

    async def strike(self):
        self.reached.set()
        await self._open.wait()

    def clear(self):
        super().clear()
        self._loop.call_soon_threadsafe(self._open.set)

    release = clear


class BadLuck(Fault):
    def __init__(self, seed, rate, statuses, pattern):
        super().__init__("*", pattern, None, False)
        self._random = random.Random(seed)
        self._rate = rate
        self._statuses = statuses

    def claims(self, method, path):
        if self._random.random() >= self._rate:
            return False
        self.after_write = self._random.random() < 0.5
        return super().claims(method, path)

    async def strike(self):
        raise Refusal(self._random.choice(self._statuses), "Server Error")


class Faults:
    def __init__(self):
        self._faults = []

    def add(self, fault):
        self._faults.append(fault)
        return fault

    def at_random(self, seed, rate, statuses=(500, 502, 503), pattern=""):
        """Fail a share of all requests, half of them after they took effect."""
        return self.add(BadLuck(seed, rate, statuses, pattern))

    def clear(self):
        while self._faults:
            self._faults.pop().clear()

    def claim(self, method, path):
        return next((fault for fault in self._faults if fault.claims(method, path)), None)
