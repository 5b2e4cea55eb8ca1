"""A running bot: its start, and what its whole process tree uses. Linux only."""

import http.client
import os
import signal
import socket
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path

from bench import processes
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
        return processes.memory_mib(self._process.pid)

    def cpu_seconds(self) -> float:
        return processes.cpu_seconds(self._process.pid)

    def _is_healthy(self) -> bool:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=_START_SECONDS)
        with suppress(OSError), closing(connection):
            connection.request("GET", self._bot.health)
            return connection.getresponse().status == 200
        return False
