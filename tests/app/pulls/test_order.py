import re

from tests.support.server import until
from tests.support.thread import CHECK, conclusion


def numbers_read(model):
    return [int(re.search(r"number = (\d+)", asked.prompt)[1]) for asked in model.requests]


def test_six_pull_requests_run_two_at_once_in_order(
    reviewer, github, model, open_pull, monkeypatch
):
    # On a busy machine, holding the first delivery would outlast the gate's wait for it.
    monkeypatch.setattr("app.jobs.gate._ORDERING_SECONDS", 600)
    model.hold()
    slow_delivery = github.gate("GET", r"/pulls/1$")
    prs = [open_pull({f"f{n}.py": f"number = {n}\n"}) for n in range(6)]
    until(lambda: all(pr.check(CHECK) for pr in prs[1:]))
    slow_delivery.release()
    for count in range(2, 7):
        model.wait_for(count)
        if count == 2:
            until(lambda: all(pr.check(CHECK) for pr in prs))
            assert "position" in prs[5].check(CHECK).title
        model.release(1)
    model.release()
    reviewer.settle()
    order = numbers_read(model)
    assert (sorted(order[:2]), order[2:], model.peak) == ([0, 1], [2, 3, 4, 5], 2)
    assert [conclusion(pr) for pr in prs] == ["success"] * 6


def test_a_configured_limit_is_honoured_exactly(start_ally, model, open_pull):
    limit = 15
    ally = start_ally(**model.env, ALLY_CONCURRENCY=limit)
    model.hold()
    prs = [open_pull({f"f{n}.py": f"number = {n}\n"}) for n in range(limit + 2)]
    model.wait_for(limit)
    until(lambda: all(pr.check(CHECK) for pr in prs))
    model.release()
    ally.settle()
    assert model.peak == limit
