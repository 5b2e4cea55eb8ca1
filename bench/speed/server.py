"""A running bot: its start, and what its whole process tree uses. Linux only."""

import http.client
import os
import signal
import socket
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path

from bench.speed.bots import Bot

_START_SECONDS = 120


class Server:
    def __init__(self, bot: Bot, github, model, folder: Path) -> None:
        with socket.create_server(("127.0.0.1", 0)) as spare:
            self.port = spare.getsockname()[1]
        self.webhook_url = f"http://127.0.0.1:{self.port}{bot.webhook}"
        self.log = folder / "log"
        self._bot, self._folder = bot, folder
        own = bot.variables(github, model, self.port)
        self._env = {"PATH": os.environ["PATH"], "HOME": str(folder)} | own

    def __enter__(self) -> "Server":
        self._folder.mkdir(exist_ok=True)
        self.started_at = time.time()
        with self.log.open("w") as log:
            self._process = subprocess.Popen(
                self._bot.command(self.port),
                env=self._env,
                cwd=self._folder,
                stdout=log,
                stderr=subprocess.STDOUT,
                process_group=0,
            )
        while not self._is_healthy():
            if self._process.poll() is not None or time.time() > self.started_at + _START_SECONDS:
                self.__exit__()
                raise SystemExit(f"{self._bot.name} did not start:\n{self.log.read_text()}")
            time.sleep(0.005)
        self.seconds_to_healthy = time.time() - self.started_at
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def memory_mib(self) -> float:
        """Proportional set size, which counts a shared page once."""
        rollups = _read_all(self._process.pid, "smaps_rollup")
        lines = (line.split() for text in rollups for line in text.splitlines())
        return sum(int(words[1]) for words in lines if words[0] == "Pss:") / 1024

    def cpu_seconds(self) -> float:
        """Children that have ended included."""
        stats = (text.rpartition(")")[2].split() for text in _read_all(self._process.pid, "stat"))
        return sum(int(ticks) for stat in stats for ticks in stat[11:15]) / os.sysconf("SC_CLK_TCK")

    def _is_healthy(self) -> bool:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=_START_SECONDS)
        with suppress(OSError), closing(connection):
            connection.request("GET", self._bot.health)
            return connection.getresponse().status == 200
        return False


def _read_all(root: int, name: str) -> list[str]:
    children: dict[int, list[int]] = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            parent = int(stat.read_text().rpartition(")")[2].split()[1])
            children.setdefault(parent, []).append(int(stat.parent.name))
    tree, texts = [root], []
    for pid in tree:
        tree += children.get(pid, [])
        with suppress(OSError):
            texts.append(Path(f"/proc/{pid}/{name}").read_text())
    return texts
