"""Wall time, CPU time and peak memory, of a command or of a stretch of a server's life."""

import resource
import subprocess
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import median

from bench.processes import memory_mib
from tests.support.server import ALLY


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu: float
    memory: float

    @classmethod
    def typical(cls, costs: list["Cost"]) -> "Cost":
        """The median times, and the highest peak."""
        return cls(
            median(cost.seconds for cost in costs),
            median(cost.cpu for cost in costs),
            max(cost.memory for cost in costs),
        )

    def cells(self, wall: str = "Wall") -> dict[str, str]:
        return {
            wall: f"{self.seconds:.2f} s",
            "CPU": f"{self.cpu:.2f} s",
            "Peak memory": f"{self.memory:.0f} MiB",
        }


class Peak:
    """Samples the memory of a process and its descendants."""

    def __init__(self, pid: int, every: float) -> None:
        self.mib = 0.0
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._watch, args=(pid, every))

    def __enter__(self) -> "Peak":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._thread.join()

    def _watch(self, pid: int, every: float) -> None:
        self.mib = memory_mib(pid)
        while not self._ended.wait(every):
            self.mib = max(self.mib, memory_mib(pid))


def of_command(
    arguments: list, environments: Iterable[dict], is_whole: Callable[[str], bool], cwd=None
) -> Cost:
    """One run in each environment. The first is not timed, because watching its memory slows it."""
    watched, *timed = (
        _run([ALLY, *arguments], env, cwd, is_whole, every=3600 if number else 0.002)
        for number, env in enumerate(environments)
    )
    typical = Cost.typical(timed)
    return Cost(typical.seconds, typical.cpu, watched.memory)


def _run(command: list, env: dict, cwd, is_whole: Callable[[str], bool], every: float) -> Cost:
    began = time.perf_counter()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, env=env, cwd=cwd, **pipes) as process:
        with Peak(process.pid, every) as peak:
            output = process.stdout.read()
        # The fake's own git processes have all been counted by now.
        before = _children_cpu()
    seconds, cpu = time.perf_counter() - began, _children_cpu() - before
    assert process.returncode in (0, 1) and is_whole(output), output[-3000:]
    return Cost(seconds, cpu, peak.mib)


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
