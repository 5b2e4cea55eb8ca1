"""Limits wrong guesses of the admin token, so that one client cannot shut another out."""

import hashlib
import math
import time
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

from cachetools import LRUCache

SECONDS = 60
MAX_EACH = 10
MAX_IN_ALL = 100


class Guesses:
    """One process's count. It is kept in memory, so that a stranger causes no write."""

    def __init__(self) -> None:
        self._wrong: dict[tuple[str, bytes], float] = {}
        """When each client's guess stops counting. The same one again learns nothing new."""
        self._proven: LRUCache[str, bool] = LRUCache(256)

    def wait(self, client: str) -> int:
        """Seconds until its next guess may be looked at."""
        now = time.monotonic()
        self._wrong = {guess: end for guess, end in self._wrong.items() if end > now}
        own = [end for (by, _), end in self._wrong.items() if by == client]
        if len(own) >= MAX_EACH:
            return math.ceil(min(own) - now)
        # Many addresses together must not stop a client that has had the token before.
        if len(self._wrong) >= MAX_IN_ALL and client not in self._proven:
            return math.ceil(min(self._wrong.values()) - now)
        return 0

    def note(self, client: str, guess: bytes, *, right: bool) -> None:
        if right:
            self._proven[client] = True
        else:
            key = client, hashlib.sha256(guess).digest()
            self._wrong.setdefault(key, time.monotonic() + SECONDS)


def client_of(peer: str, forwarded_for: str) -> str:
    """A peer on a private network is taken for a proxy, which adds the last forwarded address."""
    address = _address(peer)
    if address is None or not address.is_global:
        address = _address(forwarded_for.rpartition(",")[2]) or address
    if isinstance(address, IPv6Address):  # One subscriber has a whole /64.
        return str(IPv6Network((int(address), 64), strict=False))
    return str(address)


def _address(text: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(text.strip())
    except ValueError:
        return None
    return (isinstance(address, IPv6Address) and address.ipv4_mapped) or address
