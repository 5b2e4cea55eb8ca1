"""What a pull request that is slow to parse costs another installation."""

import itertools
import statistics
import time

from bench.chaos.rig import Rig, change
from bench.scale.gate import start_deployment
from bench.speed.probe import probing
from bench.speed.scenes import LATENCY
from tests.support.server import until
from tests.support.thread import BODY, CHECK, conclusion, reports

SLOW_TEXT = "};a<-" * 120
_SAMPLES = 5
_PATIENCE_SECONDS = 1800


def beside_slow_files(engine, sizes=(80, 1000)):
    """The usual time is taken anew for each size, since the machine's load may have changed."""
    with Rig(engine) as rig:
        rig.github.latency, rig.github.limits.enabled = LATENCY, False
        start_deployment(rig)
        other, numbers = rig.github.create_repo("other/widgets"), itertools.count()

        def seconds_to_review():
            number = next(numbers)
            files = change(other.id, number) | {"part.ts": f"export const part = {number};\n"}
            pull = other.open_pull(files, body=BODY)
            opened = rig.github.webhooks.deliveries[-1]
            until(lambda: pull.check(CHECK) and pull.check(CHECK).conclusion, _PATIENCE_SECONDS)
            assert conclusion(pull) == "success", pull.check(CHECK).summary
            return pull.check(CHECK).completed_at - opened.sent_at

        seconds_to_review()
        other.pulls[1].comment("Thanks, I will look at this tomorrow.", by="maintainer")
        comment = rig.github.webhooks.deliveries[-1]
        for size in sizes:
            repo = rig.github.create_repo(f"target/slow{size}")
            rig.wait_until_quiet()
            with probing(rig.github.webhook_url, comment, per_second=5) as answers:
                usual = statistics.median(seconds_to_review() for _ in range(_SAMPLES))
                files = {f"slow{number}.ts": SLOW_TEXT for number in range(size)}
                slow, beside = repo.open_pull(files, body=BODY, fork=True), []
                while not reports(slow):
                    beside.append(seconds_to_review())
                    time.sleep(usual)
            rig.wait_until_quiet()
            yield {
                "slow files": size,
                "past their limit": "ANALYSIS_LIMIT" in reports(slow)[-1].body,
                "their check": conclusion(slow),
                "usual seconds": round(usual, 2),
                "reviews beside them": len(beside),
                "times the usual": {
                    "median": round(statistics.median(beside) / usual, 1),
                    "most": round(max(beside) / usual, 1),
                },
                "slowest acknowledgement ms": round(1000 * max(answers)),
            }
