"""What a pull request that is slow to parse, or full of findings, costs another installation."""

import itertools
import statistics
import time

from bench.chaos.rig import Rig, change
from bench.scale.gate import start_deployment
from bench.scale.growth import files, numbered
from bench.speed.probe import probing
from bench.speed.scenes import LATENCY
from tests.support.server import until
from tests.support.thread import BODY, CHECK, conclusion, reports

SLOW_TEXT = "};a<-" * 120
_SAMPLES = 5
_PATIENCE_SECONDS = 1800
_CHANGES = {
    "80 slow files": files("slow@.ts", SLOW_TEXT, 80),
    "1,000 slow files": files("slow@.ts", SLOW_TEXT, 1000),
    "5,000 findings": {"a.py": numbered("x = n@\n", 5000)},
    "100,000 findings": {"a.py": numbered("x = n@\n", 100_000)},
}


def beside_slow_changes(engine, names=tuple(_CHANGES)):
    """The usual time is taken anew for each, since the machine's load may have changed."""
    with Rig(engine) as rig:
        rig.github.latency, rig.github.limits.enabled = LATENCY, False
        start_deployment(rig)
        other, numbers = rig.github.create_repo("other/widgets"), itertools.count()

        def seconds_to_review():
            number = next(numbers)
            parts = change(other.id, number) | {"part.ts": f"export const part = {number};\n"}
            pull = other.open_pull(parts, body=BODY)
            opened = rig.github.webhooks.deliveries[-1]
            until(lambda: pull.check(CHECK) and pull.check(CHECK).conclusion, _PATIENCE_SECONDS)
            assert conclusion(pull) == "success", pull.check(CHECK).summary
            return pull.check(CHECK).completed_at - opened.sent_at

        seconds_to_review()
        other.pulls[1].comment("Thanks, I will look at this tomorrow.", by="maintainer")
        comment = rig.github.webhooks.deliveries[-1]
        for index, name in enumerate(names):
            repo = rig.github.create_repo(f"target/slow{index}")
            rig.wait_until_quiet()
            with probing(rig.github.webhook_url, comment, per_second=5) as answers:
                usual = statistics.median(seconds_to_review() for _ in range(_SAMPLES))
                slow, beside = repo.open_pull(_CHANGES[name], body=BODY, fork=True), []
                while not reports(slow):
                    beside.append(seconds_to_review())
                    time.sleep(usual)
            rig.wait_until_quiet()
            yield {
                "beside": name,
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
