"""A short run of bench/chaos."""

import pytest

from bench.chaos.rig import Rig
from bench.chaos.storm import Size, Storm
from tests.support.postgres import MISSING, find_programs

SHORT = {"pulls": 12, "installations": 2, "lease": 4, "stall_timeout": 5, "pause": 0.5}


@pytest.mark.timeout(400)
@pytest.mark.parametrize(
    ("engine", "workers", "disasters"),
    [("sqlite", 1, ("kill",)), ("postgresql", 2, ("freeze", "restart_database"))],
)
def test_every_head_ends_with_one_report(engine, workers, disasters):
    if engine == "postgresql" and not find_programs():
        pytest.skip(MISSING)
    size = Size(workers=workers, disasters=disasters, horizon=10, **SHORT)
    with Rig(engine, durable=False) as rig:
        result = Storm(rig, size, seed=3).run()
    assert result["faults"] == []
    assert "crashed" in result["review attempts"], "no review was interrupted"
