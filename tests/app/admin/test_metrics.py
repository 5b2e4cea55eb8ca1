import logging

from prometheus_client.parser import text_string_to_metric_families

from app.admin import operations
from tests.support.server import ADMIN_TOKEN, until
from tests.support.thread import CHECK


def scrape(ally):
    status, text = ally.request("GET", "/metrics", None, {"Authorization": f"Bearer {ADMIN_TOKEN}"})
    assert status == 200
    return {
        (sample.name.removeprefix("ally_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def test_any_server_reports_on_the_work_of_all(start_ally, github, model, open_pull, database_env):
    working = start_ally(**model.env, **database_env, ALLY_CONCURRENCY=1)
    model.hold()
    model.finds("number = 1")
    prs = [open_pull({f"f{n}.py": f"number = {n}\n"}) for n in range(2)]
    model.wait_for(1)
    until(lambda: all(pr.check(CHECK) for pr in prs))
    installation = str(prs[0].repo.installation.id)
    busy = scrape(working)
    assert busy["jobs", "reviews", "running"] == busy["jobs", "reviews", "waiting"] == 1
    assert busy["reviews_waiting", installation] == 1
    assert busy["oldest_wait_seconds", "reviews"] > 0
    model.release()
    working.settle()
    until(lambda: ("github_rate_limit_remaining", installation) in scrape(working))
    working.stop()

    fresh = start_ally(**database_env)
    assert fresh.request("GET", "/metrics")[0] == 401
    after = scrape(fresh)
    assert (after["reviews_total", "clear"], after["reviews_total", "blocked"]) == (1, 1)
    assert after["job_wait_seconds_count", "reviews"] == after["review_seconds_count",] == 2
    stages = {key[1]: count for key, count in after.items() if key[0] == "stage_seconds_count"}
    assert stages == {"fetch": 2, "analyzers": 2, "lenses": 2, "verify": 1, "publish": 2}
    assert after["model_tokens_total",] >= model.prompt_size // 5
    assert after["job_attempts_total", "review", "done"] == 2
    assert after["write_transactions_total",] > after["write_lock_seconds_total",] > 0
    assert 0 < after["github_rate_limit_remaining", installation] < 5000


def test_the_log_says_when_the_effective_limit_is_lower(start_ally, caplog):
    caplog.set_level(logging.INFO, "app")
    ally = start_ally(ALLY_CONCURRENCY=15, ALLY_WORKER_CAPACITY=8)
    until(lambda: "the limit is 15, but only 8 can run" in caplog.text)
    ally.database.write_now(operations.set_limit, 8)
    until(lambda: "the configured one again" in caplog.text)
    assert caplog.text.count("only 8 can run") == 1
