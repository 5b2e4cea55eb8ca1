"""A change that is slow to parse costs only its own review, and never passes unread."""

import os
import signal
import sys
from pathlib import Path

import pytest

from bench.processes import descendants
from tests.support.server import until
from tests.support.status import json_in
from tests.support.thread import BODY, CHECK, conclusion, reports

ENDLESS = "*};" * 100_000
SLOW = "};a<-" * 120
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")


def stat(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None


def is_alive(pid):
    return (fields := stat(pid)) and fields[0] != "Z"


def parsing(server):
    """The workers that have used a third of a second. They are the server's grandchildren."""
    found = {pid: stat(pid) for pid in descendants(server.process.pid)}
    least = os.sysconf("SC_CLK_TCK") / 3
    return [
        pid
        for pid, it in found.items()
        if it and it[0] == "R" and int(it[1]) in found and int(it[11]) > least
    ]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"endless.go": ENDLESS}, "endless.go takes over 0.5 seconds"),
        ({f"slow{n}.ts": SLOW[:400] for n in range(200)}, "over 3 seconds, and its slowest file"),
    ],
    ids=["one file", "many files"],
)
def test_a_review_past_its_budget_is_incomplete_once(start_ally, open_pull, files, cause):
    ally = start_ally(ALLY_CAP_REVIEW_CPU_SECONDS=3)
    pr = open_pull(files)
    ally.settle()
    assert conclusion(pr) == "action_required"
    for text in (pr.check(CHECK).summary, reports(pr)[-1].body):
        assert cause in text and "ANALYSIS_LIMIT" in text
    assert json_in(pr.check(CHECK).text)["next"]["action"] == "fix"
    assert ally.database.read_now(attempts) == [1]


def test_what_was_not_analyzed_neither_passes_later_nor_fixes_a_finding(start_ally, open_pull):
    ally = start_ally(ALLY_CAP_REVIEW_CPU_SECONDS=1.8)
    unused_import = 'package a\n\nimport "os"\n'
    pr = open_pull({"a.go": unused_import})
    ally.settle()
    pr.push({"a.go": unused_import + ENDLESS})
    ally.settle()
    assert conclusion(pr) == "failure"

    pr.push({"a.go": None, "b.go": ENDLESS})
    ally.settle()
    pr.push({"notes.txt": "More.\n"})
    ally.settle()
    pr.comment("/ally retry")
    ally.settle()
    assert conclusion(pr) == "action_required" and "ANALYSIS_LIMIT" in pr.check(CHECK).summary


def attempts(connection):
    return list(
        connection.exec_driver_sql("SELECT attempt FROM jobs WHERE queue = 'reviews'").scalars()
    )


@linux_only
def test_others_go_on_beside_endless_parsing_which_ends_with_its_review_or_the_server(
    spawn_ally, github, open_pull
):
    server = spawn_ally(ALLY_CAP_REVIEW_CPU_SECONDS=3600)
    endless = {f"endless{number}.go": ENDLESS for number in range(20)}
    slow = open_pull(endless)
    workers = until(lambda: parsing(server))
    for pid in workers:
        assert b"ALLY_" not in Path(f"/proc/{pid}/environ").read_bytes()
        assert os.getsid(pid) == os.getsid(server.process.pid)
        assert os.getpriority(os.PRIO_PROCESS, pid) >= min(os.nice(0) + 1, 19)

    files = {"a.ts": "debugger\n"}
    others = open_pull(files), github.create_repo("other/widgets").open_pull(files, body=BODY)
    until(lambda: all(reports(pr) for pr in others))
    assert all("debugger" in reports(pr)[0].body for pr in others)
    assert all(map(is_alive, workers)) and not reports(slow)

    slow.close()
    until(lambda: not any(map(is_alive, workers)))

    open_pull(endless)
    until(lambda: parsing(server))
    children = descendants(server.process.pid)
    os.kill(server.process.pid, signal.SIGKILL)
    until(lambda: not any(map(is_alive, children)))
