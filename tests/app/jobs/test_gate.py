import asyncio
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from unittest import mock

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from app.jobs import gate, queue
from app.store import locks
from app.store.database import Database, insert_new
from app.store.records import PullRef
from app.store.schema import migrate
from app.store.tables import gates, jobs
from tests.support.postgres import settings_for

JOB_TYPES = ("review", "delivery")


def add(connection, installation, kind="review", **options):
    return queue.enqueue(connection, kind, PullRef(installation), **{"queue": "reviews"} | options)


def admit(connection, free=10, slots=2, line="reviews", **options):
    opening = gate.Opening(line, free, slots, JOB_TYPES, **options)
    expected = line in gate.ready_queues(connection, [opening], now := time.time())
    admitted = [job.id for job in gate.admit(connection, opening, "worker", now)]
    assert bool(admitted) == expected
    return admitted


def finish(connection, *job_ids):
    for job_id in job_ids:
        queue.update(connection, job_id, state="done")


def test_a_flood_in_one_installation_does_not_hold_up_another(database):
    write = database.write_now
    flood = write(lambda c: [add(c, 1) for _ in range(200)])
    assert write(admit, free=1, slots=5) == flood[:1]
    other = write(add, 2)
    assert write(admit, free=1, slots=5) == [other]
    assert write(admit, slots=5) == flood[1:5]
    assert database.read_now(lambda c: gate.position(c, queue.get(c, flood[-1]))) == 195


def test_raising_a_limit_admits_at_once_and_lowering_it_stops_nothing(database):
    write = database.write_now
    line = [write(add, 1) for _ in range(6)]
    assert write(admit) == line[:2]
    write(gate.set_review_slots, gate.EVERY_INSTALLATION, 4)
    assert write(admit) == line[2:4]
    write(gate.set_review_slots, 1, 1)
    assert len(database.read_now(queue.find, jobs.c.state == "running")) == 4
    write(finish, *line[:3])
    assert write(admit) == []
    write(finish, line[3])
    assert write(admit) == [line[4]]


def test_a_job_that_cannot_start_lets_the_next_one_pass(database):
    write = database.write_now
    first = write(add, 1, serial_key="a")
    same_key = write(add, 1, serial_key="a")
    write(add, 1, delay=60)
    write(add, 1, kind="from a newer release")
    last = write(add, 1)
    assert write(admit, slots=9) == [first, last]
    write(finish, first)
    assert write(admit, slots=9) == [same_key]


def test_a_review_waits_for_an_earlier_delivery_of_its_own_installation(database):
    write = database.write_now
    # Dated ahead, so that the wait cannot run out on a slow machine.
    soon = time.time() + 60
    delivery = write(add, 1, "delivery", queue="deliveries", queued_at=soon)
    held, free = (write(add, installation, queued_at=soon + 1) for installation in (1, 2))
    assert write(admit) == [free]
    write(finish, delivery)
    assert write(admit) == [held]


def test_a_cancelled_job_keeps_its_slot_until_it_has_stopped(database):
    write = database.write_now
    first, second = write(add, 1), write(add, 1)
    assert write(admit, slots=1) == [first]
    write(queue.cancel_job, first)
    assert write(admit, slots=1) == []
    write(queue.update, first, state="cancelled")
    assert write(admit, slots=1) == [second]


def test_equal_jobs_collapse_while_they_wait_and_take_the_earlier_time(database):
    write = database.write_now
    first = write(add, 1, dedupe_key="same", delay=60)
    assert write(add, 1, dedupe_key="same") == first
    assert write(admit) == [first]
    assert write(add, 1, dedupe_key="same") != first


def test_the_limit_is_exact_among_connections_that_race(database, database_env, tmp_path):
    database.write_now(lambda c: [add(c, 1) for _ in range(40)])
    peaks, started, opening = [], [], gate.Opening("reviews", 1, 2, JOB_TYPES)

    def work(_):
        with closing(Database(settings_for(tmp_path / "data", database_env))) as own:
            while len(started) < 40:
                # The lock that lets admissions run side by side.
                taking = own.write_under(
                    locks.OTHER_ADMISSION, gate.admit, opening, "w", time.time()
                )
                for job_id in (job.id for job in asyncio.run(taking)):
                    started.append(job_id)
                    peaks.append(len(own.read_now(queue.find, jobs.c.state == "running")))
                    asyncio.run(own.write_at(PullRef(1), finish, job_id))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert (len(started), len(set(started))) == (40, 40)
    assert max(peaks) <= 2


def test_postgresql_reads_few_rows_although_a_flood_has_outrun_its_statistics(postgres, tmp_path):
    rows_read = """SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
        WHERE starts_with(relname, 'jobs') OR starts_with(relname, 'gates')"""

    def flood(connection, count, installations):
        first = add(connection, 1, serial_key="")
        for number in range(1, installations + 1):
            insert_new(connection, gates, queue="reviews", installation_id=number)
        row = connection.execute(jobs.select().where(jobs.c.id == first)).one()._asdict()
        del row["id"]
        copies = [{"installation_id": 1 + n % installations, "lane": str(n)} for n in range(count)]
        connection.execute(jobs.insert(), [row | copy for copy in copies])

    def cycle(connection):
        before = connection.exec_driver_sql(rows_read).scalar()
        finish(connection, *admit(connection, free=1))
        return connection.exec_driver_sql(rows_read).scalar() - before

    env = {"DATABASE_URL": postgres.new_database()}
    with closing(Database(settings_for(tmp_path, env))) as database:
        database.write_now(migrate)
        database.write_now(flood, 100, 10)
        database.write_now(lambda c: c.exec_driver_sql("ANALYZE jobs, gates").close())
        # The driver prepares a statement on its fifth use, and the server keeps a plan five later.
        for _ in range(12):
            database.write_now(cycle)
        database.write_now(flood, 2000, 200)
        assert database.write_now(cycle) < 500


class Model:
    """The gate's rules, said the slow way."""

    def __init__(self):
        self.waiting, self.running, self.limits, self.served = [], {}, {}, Counter()

    def admit(self, free):
        admitted = []
        while len(admitted) < free:
            busy = Counter(self.running.values())
            open_to = [
                (busy[owner], self.served[owner], owner, rank, job_id)
                for rank, job_id, owner in self.waiting
                if busy[owner] < (self.limits.get(owner) or self.limits.get(0) or 2)
            ]
            if not open_to:
                break
            _, _, owner, rank, job_id = min(open_to)
            self.waiting.remove((rank, job_id, owner))
            self.running[job_id], self.served[owner] = owner, max([0, *self.served.values()]) + 1
            admitted.append(job_id)
        return admitted


_ADD = st.tuples(st.just("add"), st.integers(1, 4), st.sampled_from([0, 1, 1]), st.integers(1, 4))
_ADMIT = st.tuples(st.just("admit"), st.integers(0, 4))
_FINISH = st.tuples(st.just("finish"), st.integers(0, 9))
_LIMIT = st.tuples(st.just("limit"), st.integers(0, 4), st.none() | st.integers(1, 4))


@settings(
    derandomize=True,
    database=None,
    max_examples=40,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(st.lists(_ADD | _ADMIT | _FINISH | _LIMIT, min_size=15, max_size=30), st.booleans())
def test_the_gate_admits_what_its_rules_say(database, steps, as_if_long):
    def play(connection):
        model = Model()
        for table in (jobs, gates):
            connection.execute(table.delete())
        for verb, *values in [*steps, ("admit", 20)]:
            if verb == "add":
                owner, rank, count = values
                model.waiting += [
                    (rank, add(connection, owner, priority=rank), owner) for _ in range(count)
                ]
            elif verb == "admit":
                assert admit(connection, values[0]) == model.admit(values[0])
            elif verb == "limit":
                gate.set_review_slots(connection, *values)
                model.limits[values[0]] = values[1]
            elif model.running:
                job_id = sorted(model.running)[values[0] % len(model.running)]
                finish(connection, job_id)
                del model.running[job_id]

    with mock.patch.object(gate, "FEW_JOBS", 1 if as_if_long else gate.FEW_JOBS):
        database.write_now(play)
