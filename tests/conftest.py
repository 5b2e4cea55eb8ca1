import gc
import os

import pytest

pytest_plugins = [
    "tests.support.github.fixtures",
    "tests.support.model",
    "tests.support.postgres",
    "tests.support.server",
    "tests.support.browser",
]


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Count a skipped test as a failure.")


def pytest_xdist_auto_num_workers():
    # A test spends part of its time waiting, so one worker to a core would leave cores idle.
    return min(2 * os.cpu_count(), 8)


def pytest_configure(config):
    # Threads that pass the interpreter between cores spend more time on that than they gain.
    worker = getattr(config, "workerinput", None)
    if worker and hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        if len(cores) < worker["workercount"]:
            os.sched_setaffinity(0, {cores[int(worker["workerid"][2:]) % len(cores)]})


def pytest_collection_modifyitems(items):
    # The longest tests go first, or one of them would run alone at the end.
    items.sort(key=lambda item: not item.get_closest_marker("timeout"))


def pytest_collection_finish():
    # As the `ally` command does: otherwise the collector keeps walking every imported module.
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _fail_if_skipped((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _fail_if_skipped((yield), collector.config)


def _fail_if_skipped(report, config):
    if report.skipped and config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"Skipped: {report.longrepr}"
    return report
