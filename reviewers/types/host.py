"""What the engine needs from its caller: progress reports, a cache of model calls, a meter."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from reviewers.types.problems import Code, ReviewError
from reviewers.types.report import Usage


@dataclass(frozen=True, slots=True)
class Progress:
    """Real progress; never sent for a keepalive. A `pulse` only shows that work moves."""

    kind: Literal["started", "finished", "tool", "pulse"]
    stage: str = ""
    detail: str = ""


class Memo(Protocol):
    """Keeps each finished model call's result under a hash of its inputs."""

    async def recall(self, key: str) -> str | None: ...
    async def remember(self, key: str, result: str) -> None: ...


class NoMemo:
    async def recall(self, key: str) -> str | None:
        return None

    async def remember(self, key: str, result: str) -> None:
        return None


@dataclass(frozen=True, slots=True)
class Cap:
    code: Code
    dollars: float
    tokens: int

    @property
    def limits(self) -> tuple[str, str]:
        """In tokens and in dollars, as an error's detail names them."""
        return f"{self.tokens:,} tokens", f"${self.dollars:,.2f}"

    def check(self, total: Usage) -> None:
        if total.tokens > self.tokens:
            raise ReviewError(self.code, self.limits[0])
        if (total.cost or 0) > self.dollars:
            raise ReviewError(self.code, self.limits[1])


REVIEW_CAP = Cap("CAP_REVIEW", dollars=5, tokens=2_000_000)
REVIEW_CPU_SECONDS = 120.0


class Estimate(Usage):
    """Worked out from sizes in bytes, where the provider gave no count."""


class Reservation(Usage):
    """The most that one request can use."""

    model: str


Settle = Callable[[Usage], Awaitable[None]]


class Meter(Protocol):
    async def reserve(self, most: Reservation) -> Settle:
        """Set aside the most that one request can use, or raise the ReviewError of a cap.

        Call the result with what the request really used.
        """

    async def standing(self) -> Sequence[tuple[Cap, Usage]]:
        """Each cap, with what counts against it now."""


class LocalMeter:
    def __init__(self, cap: Cap = REVIEW_CAP) -> None:
        self._cap = cap
        self._entries: list[Usage] = []

    async def reserve(self, most: Usage) -> Settle:
        self._cap.check(most + self._total())
        index = len(self._entries)
        self._entries.append(most)

        async def settle(used: Usage) -> None:
            self._entries[index] = used

        return settle

    async def standing(self) -> Sequence[tuple[Cap, Usage]]:
        return [(self._cap, self._total())]

    def _total(self) -> Usage:
        priced = (entry.model_copy(update={"cost": entry.cost or 0}) for entry in self._entries)
        return sum(priced, Usage())


def _ignore(progress: Progress) -> None:
    return None


@dataclass(frozen=True, slots=True)
class Host:
    progress: Callable[[Progress], None] = _ignore
    memo: Memo = field(default_factory=NoMemo)
    meter: Meter = field(default_factory=LocalMeter)
    purpose: str = ""
    """The same for each automatic attempt at one request, and for no other request."""
    installation: int = 0
    """Installations take turns at the processor."""
    cpu_seconds: float = REVIEW_CPU_SECONDS
