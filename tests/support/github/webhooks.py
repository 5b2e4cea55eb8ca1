"""Signed webhook deliveries: sent in order, logged, and at a test's mercy."""

import asyncio
import contextlib
import hmac
import json
import threading
import time
import uuid
from dataclasses import dataclass, field, replace

import aiohttp


@dataclass(eq=False)
class Delivery:
    id: int
    event: str
    action: str
    installation_id: int | None
    repository_id: int | None
    body: bytes = field(repr=False)
    headers: dict = field(repr=False)
    redelivery: bool = False
    status: int | None = None  # None until it is tried; 0 if nobody answered
    sent_at: float | None = None
    duration: float = 0.0

    @property
    def guid(self):
        return self.headers["X-GitHub-Delivery"]

    @property
    def payload(self):
        return json.loads(self.body)


class Webhooks:
    """While `github.webhook_url` is None, deliveries are logged here but never tried."""

    def __init__(self, github):
        self.github = github
        self.deliveries = []
        self.held = []
        self.parallel = 1  # deliveries in flight at once
        self.timeout = 10
        self._holding = False
        self._dropping = 0
        self._unsettled = 0
        self._settled = threading.Condition(github.lock)
        self._queue = asyncio.Queue()

    def last(self, event=None, action=None):
        matching = (
            delivery
            for delivery in reversed(self.deliveries)
            if event in (None, delivery.event) and action in (None, delivery.action)
        )
        return next(matching, None)

    def hold(self):
        """Keep new deliveries in `held`, which a test may reorder or thin out, until `release`."""
        self._holding = True

    def release(self, reverse=False):
        with self.github.lock:
            self._holding, held, self.held = False, self.held, []
            for delivery in reversed(held) if reverse else held:
                self._dispatch(delivery)

    def drop(self, count=1):
        """The next deliveries fail without reaching the App."""
        with self.github.lock:
            self._dropping += count

    @contextlib.contextmanager
    def dropped(self):
        """Every delivery made inside the block fails without reaching the App."""
        self._dropping = float("inf")
        try:
            yield
        finally:
            self._dropping = 0

    def redeliver(self, delivery=None):
        """Send a delivery (by default the last) again, under the same GUID."""
        with self.github.lock:
            original = delivery or self.deliveries[-1]
            number = self.github.next_id()
            return self._log(
                replace(original, id=number, redelivery=True, status=None, sent_at=None)
            )

    def settle(self, timeout=30):
        """Wait until all that was sent is answered. Not on the receiver's own event loop."""
        with self._settled:
            if not self._settled.wait_for(lambda: not self._unsettled, timeout):
                raise TimeoutError(f"{self._unsettled} webhook deliveries are still unanswered")

    def send(self, event, payload):
        body = json.dumps(payload).encode()
        app = self.github.app
        signature = hmac.new(app.webhook_secret.encode(), body, "sha256").hexdigest()
        headers = {
            "Content-Type": "application/json",
            "User-Agent": "GitHub-Hookshot/fake",
            "X-GitHub-Event": event,
            "X-GitHub-Delivery": str(uuid.uuid4()),
            "X-GitHub-Hook-ID": "1",
            "X-GitHub-Hook-Installation-Target-ID": str(app.id),
            "X-GitHub-Hook-Installation-Target-Type": "integration",
            "X-Hub-Signature-256": f"sha256={signature}",
        }
        ids = (payload.get(name, {}).get("id") for name in ("installation", "repository"))
        with self.github.lock:
            number = self.github.next_id()
            return self._log(Delivery(number, event, payload.get("action"), *ids, body, headers))

    def _log(self, delivery):
        self.deliveries.append(delivery)
        if self._dropping:
            self._dropping -= 1
            delivery.status, delivery.sent_at = 0, time.time()
        elif self._holding:
            self.held.append(delivery)
        else:
            self._dispatch(delivery)
        return delivery

    def _dispatch(self, delivery):
        if self.github.webhook_url:
            self._unsettled += 1
            self.github.loop.call_soon_threadsafe(self._queue.put_nowait, delivery)

    async def run(self):
        connector = aiohttp.TCPConnector(limit=0, force_close=True)
        async with aiohttp.ClientSession(connector=connector) as session:
            flying = set()
            while True:
                delivery = await self._queue.get()
                while len(flying) >= self.parallel:
                    _, flying = await asyncio.wait(flying, return_when=asyncio.FIRST_COMPLETED)
                flying.add(asyncio.create_task(self._post(session, delivery)))

    async def _post(self, session, delivery):
        delivery.sent_at, started, status = time.time(), time.perf_counter(), 0
        with contextlib.suppress(aiohttp.ClientError, TimeoutError):
            async with asyncio.timeout(self.timeout):
                url = self.github.webhook_url or ""
                async with session.post(url, data=delivery.body, headers=delivery.headers) as reply:
                    status = reply.status
        with self._settled:
            delivery.duration, delivery.status = time.perf_counter() - started, status
            self._unsettled -= 1
            self._settled.notify_all()
