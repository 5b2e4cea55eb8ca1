"""How much processor time one review may use in the workers, and whose review it is."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from reviewers.types.host import Host
from reviewers.types.problems import Problem
from reviewers.workers.child import MEMORY_MIB

_FILE_SHARE = 1 / 6


@dataclass(eq=False, slots=True)
class Budget:
    host: Host
    exceeded: Problem | None = field(default=None, init=False)
    _spent: float = field(default=0, init=False)
    _slowest: tuple[float, str] = field(default=(0, ""), init=False)

    @property
    def owner(self) -> int:
        return self.host.installation

    @property
    def seconds_for_a_file(self) -> float:
        return self.host.cpu_seconds * _FILE_SHARE

    def charge(self, path: str, seconds: float) -> None:
        self._spent += seconds
        self._slowest = max(self._slowest, (seconds, path))
        if self._spent > (most := self.host.cpu_seconds) and not self.exceeded:
            detail = f"it takes over {most:g} seconds, and its slowest file is {self._slowest[1]}"
            self.exceeded = Problem(code="ANALYSIS_LIMIT", detail=detail)

    def file_limit(self, path: str, cause: str) -> str:
        if cause == "memory":
            return f"{path} needs over {MEMORY_MIB} MiB of memory"
        return f"{path} takes over {self.seconds_for_a_file:.3g} seconds"


_CURRENT: ContextVar[Budget] = ContextVar("budget")


def current() -> Budget:
    return _CURRENT.get(None) or Budget(Host())


@contextmanager
def budget_for(host: Host) -> Iterator[Budget]:
    """Work that starts inside this block, in any task, is charged to one new budget."""
    token = _CURRENT.set(budget := Budget(host))
    try:
        yield budget
    finally:
        _CURRENT.reset(token)
