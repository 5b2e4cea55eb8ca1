import csv
import io
from contextlib import suppress
from datetime import UTC, datetime

from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import func, select

from app.days import day_of
from app.store import costs, metrics
from app.store.costs import Amount, Total
from app.store.records import PullRef
from app.store.spending import StoredMeter
from app.store.tables import spend
from app.web.dashboard.breakdown import COUNTED, Breakdown
from app.web.dashboard.spend import as_csv
from reviewers.llm.budget import Prices
from reviewers.types.problems import ReviewError
from reviewers.types.report import Usage
from tests.support.browser import Visitor
from tests.support.server import until
from tests.support.thread import conclusion, reports

TOTALS = st.builds(
    Total,
    st.tuples(st.integers(0, 9), st.integers(0, 2)),
    st.sampled_from([*COUNTED, "estimated"]),
    st.builds(Amount, st.just(1), st.integers(1, 1000), st.floats(0, 3)),
)


@given(st.lists(TOTALS, max_size=40))
def test_rounded_figures_add_up_and_stay_true(totals):
    breakdown = Breakdown(totals)
    scale = 10**breakdown.digits
    exact = sum(it.amount.dollars for it in totals if it.kind != "estimated")
    assert abs(breakdown.total.dollars - exact) * scale < 0.501
    for rows in (breakdown.by_key(totals), breakdown.largest(totals, lambda key: key[:1], 4)):
        assert sum(it.tokens for it in rows) == breakdown.total.tokens
        for kind in COUNTED:
            shown = sum(round(it.costs[kind] * scale) for it in rows)
            assert shown == round(breakdown.total.costs[kind] * scale)
    for row in breakdown.by_key(totals):
        own = sum(it.amount.dollars for it in totals if it[:2] == (row.key, "review"))
        assert abs(row.costs["review"] - own) * scale < 1.001


def test_a_spreadsheet_reads_every_name_as_text():
    risky = ["=1+1", "+a/b", "-a/b", "@a", "\t=1", " =1", "1/2", "May/2", "＝1"]
    plain = ["org/web", 'mödel:"a",b;c', "org/2fa"]
    totals = [Total((0, n, it), "review", Amount(1, 2, 3e-6)) for n, it in enumerate(risky + plain)]

    data = as_csv(totals, dict(enumerate(risky + plain)))

    assert data.startswith(b"\xef\xbb\xbf")
    rows = [*csv.DictReader(io.StringIO(data.decode("utf-8-sig")))]
    expected = [f"'{it}" for it in risky] + plain
    assert [it["repository"] for it in rows] == [it["model"] for it in rows] == expected
    assert (rows[0]["date"], rows[0]["cost_dollars"]) == ("1970-01-01", "0.000003")


def test_a_period_has_its_own_days_and_no_guess(ally):
    def record(connection):
        for day, kind, dollars in (
            ((1, 31), "review", 800),
            ((2, 1), "review", 10),
            ((2, 4), "question", 20),
            ((2, 5), "review", 40),
            ((2, 29), "review", 100),
            ((2, 29), "estimated", 7),
        ):
            at = datetime(2024, *day, 23, 59, tzinfo=UTC).timestamp()
            costs.add(connection, 1, "", kind, Usage(requests=1, input_tokens=5, cost=dollars), at)
        # What an erased repository had spent.
        metrics.add_all(connection, "spend", day_of(at), {"tokens": 5, "dollars": 1})

    ally.database.write_now(record)
    operator = Visitor(ally.url).sign_in()

    for period, cost in (("day", "$20.00"), ("week", "$830.00"), ("month", "$171.00")):
        text = operator.get(f"/spend?period={period}&date=2024-02-04").text
        assert f"Cost{cost}" in text and "unknown model" in text
    assert "1 request ended without the provider’s count, at an estimated $7.00" in text
    table = operator.get("/spend.csv?date=2024-02-04").html.removeprefix("\ufeff")
    rows = [*csv.DictReader(io.StringIO(table))]
    assert [
        sum(float(it[name]) for it in rows) for name in ("cost_dollars", "estimated_dollars")
    ] == [171, 7]
    for odd in ("period=year", "date=2024-02-30", "date=9999-12-31", "date=0001-01-01"):
        assert (
            operator.get(f"/spend?{odd}").status == operator.get(f"/spend.csv?{odd}").status == 400
        )


def test_a_killed_review_resumes_while_every_cap_counts_what_was_lost(
    spawn_ally, start_ally, model, open_pull
):
    cap = 130_000  # Four calls could reserve it all at once.
    first = spawn_ally(**model.env, ALLY_CAP_REVIEW_TOKENS=cap)
    model.hang(thinking=True)
    pr = open_pull(settings="review: {effort: thorough}")
    model.wait_for(2)
    first.kill()
    until(lambda: model.in_flight == 0)
    model.reset()
    lost, reserved = first.database.read_now(
        lambda c: c.execute(select(func.count(), func.sum(spend.c.tokens))).one()
    )

    second = start_ally(**model.env, ALLY_CAP_REVIEW_TOKENS=cap)
    second.settle()

    assert conclusion(pr) == "success"
    spent = second.database.read_now(costs.of_pull, PullRef(0, pr.repo.id, pr.number))
    assert spent.counted.tokens == sum(sum(it.usage) for it in model.requests)
    assert reserved + spent.counted.tokens <= cap
    assert f"price unknown · {lost} requests not counted" in reports(pr)[0].body
    operator = Visitor(second.url).sign_in()
    assert f"{lost} requests not counted" in operator.get("/reviews/1").text
    assert f"{lost} requests are under way or were lost in a crash" in operator.get("/spend").text
    second.stop()

    # There would be room for another call, but for what the lost ones may have used.
    third = start_ally(**model.env, ALLY_CAP_PULL_REQUEST_TOKENS=reserved)
    pr.push({"new.py": "value = 2\n"})
    third.settle()
    assert "CAP_PULL_REQUEST" in pr.check("Ally review").summary


async def test_no_series_of_crashes_passes_a_reviews_cap(start_ally):
    ally = start_ally(ALLY_CAP_REVIEW_TOKENS=100_000)
    most = Prices("openai", "unknown").max_usage(4_000, 14_000, cached=False)

    async def attempt():
        """How many requests start. None of them ends."""
        meter = StoredMeter(ally.database, ally.settings, PullRef(1, 1, 1), "review")
        started = 0
        with suppress(ReviewError):
            while await meter.reserve(most):
                started += 1
        return started

    assert most.tokens == 20_000
    assert [await attempt() for _ in range(5)] == [2, 1, 1, 1, 0]


def test_a_resumed_report_gives_what_all_its_attempts_used(start_ally, model, open_pull):
    model.finds("value")
    model.hang(kind="verify", times=1)
    first, pr = start_ally(**model.env), open_pull()
    until(lambda: model.asked("verify"))
    first.stop()
    start_ally(**model.env).settle()
    used = sum(sum(it.usage) for it in model.requests)
    assert f" {used:,} tokens · price unknown · 1 request not counted" in reports(pr)[0].body


def test_a_report_shows_no_estimate_as_a_cost(reviewer, model, open_pull):
    model.disconnect(times=1)
    pr = open_pull()
    reviewer.settle()
    counted = reviewer.database.read_now(costs.of_pull, PullRef(0, pr.repo.id, pr.number)).counted
    assert f" {counted.tokens:,} tokens · price unknown · 1 request not counted" in (
        reports(pr)[0].body
    )
