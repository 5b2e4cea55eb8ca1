"""Each pull request as Ally last saw it, and its ledger."""

from collections.abc import Sequence

from pydantic_core import to_json
from sqlalchemy import Connection, Text, bindparam, select, type_coerce

from app.store import metrics
from app.store.records import PullRecord, PullRef
from app.store.tables import pulls
from reviewers.ledger import Ledger

_ONE = (pulls.c.repository_id == bindparam("of")) & (pulls.c.number == bindparam("pull"))
_RECORD = select(pulls.c.record).where(_ONE)
_LEDGER = select(pulls.c.ledger).where(_ONE)
_UPDATE = pulls.update().where(_ONE)
_AT_HEAD = select(pulls.c.record).where(
    pulls.c.repository_id == bindparam("of"), pulls.c.head == bindparam("head")
)


def get(connection: Connection, ref: PullRef) -> PullRecord | None:
    stored = connection.scalar(_RECORD, _key(ref))
    return PullRecord.model_validate_json(stored) if stored else None


def require(connection: Connection, ref: PullRef) -> PullRecord:
    """For a job that holds its lease: a pull request is deleted only with its jobs."""
    return PullRecord.model_validate_json(connection.execute(_RECORD, _key(ref)).scalar_one())


def get_many(
    connection: Connection, repository_id: int, numbers: Sequence[int]
) -> dict[int, PullRecord]:
    stored = select(pulls.c.record).where(
        pulls.c.repository_id == repository_id, pulls.c.number.in_(numbers)
    )
    records = map(PullRecord.model_validate_json, connection.scalars(stored))
    return {record.pull.number: record for record in records}


def open_numbers(connection: Connection, repository_id: int) -> list[int]:
    numbers = select(pulls.c.number).where(pulls.c.repository_id == repository_id, pulls.c.open)
    return sorted(connection.scalars(numbers))


def open_at(connection: Connection, repository_id: int, head: str) -> list[PullRecord]:
    return [it for it in at_head(connection, repository_id, head) if it.pull.open]


def at_head(connection: Connection, repository_id: int, head: str) -> list[PullRecord]:
    """Open or closed."""
    stored = connection.scalars(_AT_HEAD, {"of": repository_id, "head": head})
    return sorted(map(PullRecord.model_validate_json, stored), key=lambda it: it.pull.number)


def open_against(connection: Connection, repository_id: int, branch: str) -> list[PullRecord]:
    # The text search only spares parsing every record on each push to some other branch.
    named = type_coerce(pulls.c.record, Text).contains(
        f'"base_ref":{to_json(branch).decode()}', autoescape=True
    )
    stored = select(pulls.c.record).where(pulls.c.repository_id == repository_id, pulls.c.open)
    records = map(PullRecord.model_validate_json, connection.scalars(stored.where(named)))
    return [record for record in records if record.pull.base_ref == branch]


def ledgers_at(connection: Connection, repository_id: int, head: str) -> list[Ledger]:
    """Of the open and closed pull requests that have this head."""
    stored = select(pulls.c.ledger).where(
        pulls.c.repository_id == repository_id, pulls.c.head == head, pulls.c.ledger.is_not(None)
    )
    return [Ledger.model_validate_json(it) for it in connection.scalars(stored)]


def save(connection: Connection, record: PullRecord, **changes: object) -> PullRecord:
    record = record.model_copy(update=changes)
    ref = record.ref
    row = {"open": record.pull.open, "head": record.pull.head_sha, "record": record}
    if not connection.execute(_UPDATE, _key(ref) | row).rowcount:
        connection.execute(pulls.insert(), ref.row_key | row)
    return record


def ledger(connection: Connection, ref: PullRef) -> Ledger:
    stored = connection.scalar(_LEDGER, _key(ref))
    return Ledger.model_validate_json(stored) if stored else Ledger()


def save_ledger(connection: Connection, ref: PullRef, new: Ledger) -> None:
    metrics.count_findings(connection, ref, ledger(connection, ref), new)
    connection.execute(_UPDATE, _key(ref) | {"ledger": new})


def _key(ref: PullRef) -> dict[str, object]:
    return {"of": ref.repository_id, "pull": ref.number}
