"""Pull requests arrive while everything around them fails. The seed fixes what happens in which
order; the exact moments are the machine's."""

import json
import random
import signal
import threading
import time
from collections import Counter
from dataclasses import dataclass

from app.settings import Settings
from bench.chaos.audit import DEFECT, audit
from bench.chaos.rig import change, load
from tests.support.server import ADMIN_TOKEN, until

LIMIT = 2


@dataclass(frozen=True)
class Size:
    pulls: int = 300
    installations: int = 20
    workers: int = 3
    disasters: tuple[str, ...] = ("kill", "freeze", "restart_database", "kill", "kill_server") * 2
    lease: float = Settings.model_fields["lease"].default
    stall_timeout: float = 30
    pause: float = 1.0
    """Seconds between bursts."""
    horizon: float = 3600
    """A job that is due later than this is not waited for."""


class Storm:
    def __init__(self, rig, size, seed):
        self.rig, self.size, self.github = rig, size, rig.github
        self.seed, self.random = seed, random.Random(seed)
        self.happened = Counter()
        self.pulls, self.later = [], []
        self._settings = {
            "ALLY_CONCURRENCY": LIMIT,
            "ALLY_LEASE": size.lease,
            "ALLY_STALL_TIMEOUT": size.stall_timeout,
            "ALLY_RETRY_DELAY": 0.3,
        }

    def run(self):
        started = time.monotonic()
        self._prepare()
        errors = self.github.faults.at_random(self.seed, rate=0.03)
        self._send_traffic()
        self.github.faults.clear()
        self.happened["GitHub errors"] = errors.hits
        self.rig.wait_until_quiet(self.size.horizon)
        bearer = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
        status, swept = self.server.request("POST", "/sweep", b"", bearer)
        assert status == 200, swept
        self.rig.wait_until_quiet(self.size.horizon)
        return {
            "database": self.rig.engine,
            "seed": self.seed,
            "seconds": round(time.monotonic() - started),
            "load": load(),
            "happened": dict(self.happened),
            "sweep": json.loads(swept),
            **audit(self.rig, self.pulls, LIMIT),
        }

    def _prepare(self):
        rig, count = self.rig, self.size.installations
        rig.watch_admissions()
        self.repos = [self.github.create_repo(f"org{n}/widgets") for n in range(count)]
        self.server = self._start("serve", "--no-worker")
        self.workers = [self._start("worker") for _ in range(self.size.workers)]
        self.github.webhooks.parallel = 4
        rig.model.delay = lambda subject: random.Random(f"{self.seed}{subject}").uniform(0.2, 2)
        rig.model.finds(DEFECT)
        rig.model.hang(when=self._hangs)
        self._to_hang = set()

    def _start(self, *arguments):
        return self.rig.start(*arguments, **self._settings)

    def _send_traffic(self):
        size = self.size
        share = size.pulls / (len(size.disasters) + 1)
        disasters = [(share * (n + 1), name) for n, name in enumerate(size.disasters)]
        while len(self.pulls) < size.pulls or self.later or disasters:
            due, self.later = self.later, []
            self._deliver_badly(self._burst, due)
            if disasters and len(self.pulls) >= disasters[0][0]:
                name = disasters.pop(0)[1]
                self.happened[name] += 1
                getattr(self, f"_{name}")()
            time.sleep(size.pause)

    def _burst(self, due=()):
        """Several at once in one installation, so that its gate has something to hold back."""
        for action in due:
            action()
        installation = self.random.randrange(len(self.repos))
        for _ in range(min(self.random.randint(2, 5), self.size.pulls - len(self.pulls))):
            number = len(self.pulls)
            files = change(installation, number, DEFECT if self.random.random() < 0.3 else 0)
            pull = self.repos[installation].open_pull(files, body="Says what this change does.")
            self.pulls.append(pull)
            pull.defective = DEFECT in str(files)
            if self.random.random() < 0.06 or number == 1:
                self._to_hang.add(f"part_{number}.py")
            if self.random.random() < 0.3:
                self.later.append(lambda it=pull, at=installation, n=number: self._push(it, at, n))
            if self.random.random() < 0.1:
                self.later.append(lambda it=pull: self._ask(it))

    def _push(self, pull, installation, number):
        pull.push({f"more_{number}.py": f"subject_{installation}_{number} = 1\n"})
        self.happened["pushes"] += 1

    def _ask(self, pull):
        pull.comment(self.random.choice(["/ally review", "/ally help"]))
        self.happened["commands"] += 1

    def _hangs(self, asked):
        doomed = {name for name in tuple(self._to_hang) if name in asked.prompt}
        self._to_hang -= doomed
        self.happened["model hangs"] += bool(doomed)
        return bool(doomed)

    def _deliver_badly(self, action, *arguments):
        webhooks = self.github.webhooks
        webhooks.hold()
        action(*arguments)
        with self.github.lock:
            made = list(webhooks.held)
            self.random.shuffle(webhooks.held)
            self.happened["reordered"] += sum(
                a is not b for a, b in zip(made, webhooks.held, strict=True)
            )
            for delivery in made:
                luck = self.random.random()
                if luck < 0.08:
                    # Half of these are not even in GitHub's log of failures.
                    webhooks.held.remove(delivery)
                    if luck < 0.04:
                        delivery.status, delivery.sent_at = 0, time.time()
                    self.happened["dropped"] += 1
                elif luck > 0.85:
                    webhooks.redeliver(delivery)
                    self.happened["duplicated"] += 1
            webhooks.release()

    def _busiest(self):
        """The worker with most to lose. Waits a little for one to have anything."""
        for _ in range(400):
            asking = Counter(name for name, _ in list(self.rig.model.open.values()))
            worker = max(self.workers, key=lambda it: asking[it.name])
            if asking[worker.name]:
                break
            time.sleep(0.05)
        return worker

    def _kill(self):
        victim = self._busiest()
        victim.kill()
        self.workers[self.workers.index(victim)] = self._start("worker")

    def _kill_server(self):
        self.server.kill()
        self._deliver_badly(self._burst)
        self.server = self._start("serve", "--no-worker")

    def _freeze(self):
        """For longer than its lease, so that it wakes to find itself replaced."""
        victim, discounted = self._busiest(), self.rig.model.discounted
        discounted.add(victim.name)
        victim.process.send_signal(signal.SIGSTOP)
        self._deliver_badly(self._burst)
        time.sleep(self.size.lease + 4)
        asked = self.rig.model.open
        stale = {token for token, (name, _) in list(asked.items()) if name == victim.name}
        victim.process.send_signal(signal.SIGCONT)
        # What it had asked before it froze stays open until it has noticed.
        until(lambda: not stale & set(asked))
        threading.Timer(2, discounted.discard, [victim.name]).start()

    def _restart_database(self):
        """PostgreSQL crashes. SQLite has no server, so there every process dies at once."""
        self._busiest()
        if postgres := self.rig.postgres:
            postgres.stop()
            self._deliver_badly(self._burst)
            time.sleep(2)
            postgres.start()
            return
        for process in (self.server, *self.workers):
            process.kill()
        self._deliver_badly(self._burst)
        self.server = self._start("serve", "--no-worker")
        self.workers = [self._start("worker") for _ in self.workers]
