"""The ledgers of the other pull requests that may have had the same code."""

from collections.abc import Iterator, Sequence

from sqlalchemy import Connection, Text, func, select, type_coerce

from app.github.models import Pull
from app.store.records import PullRecord
from app.store.tables import pulls
from reviewers.ledger import Ledger, Related

_LATEST_NUMBERS = 2_000
_MAX_COMMITS = 250
_MAX_LEDGERS = 200


def find(connection: Connection, pull: Pull, commits: Sequence[str]) -> Iterator[Related]:
    """Of the unmerged ones with a serious finding: those at one of `commits`, and the latest.

    Each is parsed when it is asked for, so that a review holds only those that concern it.
    """
    of_repository = pulls.c.repository_id == pull.repository.id
    ledger = type_coerce(pulls.c.ledger, Text)
    # Inside a JSON string a quotation mark is escaped, so nobody's text can match these.
    candidates = select(pulls.c.number, pulls.c.record, pulls.c.ledger).where(
        of_repository,
        pulls.c.number != pull.number,
        ledger.contains('"severity":"critical"') | ledger.contains('"severity":"important"'),
        ~type_coerce(pulls.c.record, Text).contains('"merged":true'),
    )
    last = connection.scalar(select(func.max(pulls.c.number)).where(of_repository)) or 0
    searches = (
        candidates.where(pulls.c.head.in_(commits[-_MAX_COMMITS:])),
        candidates.where(pulls.c.number > last - _LATEST_NUMBERS).order_by(pulls.c.number.desc()),
    )
    rows = {
        row.number: row for it in searches for row in connection.execute(it.limit(_MAX_LEDGERS))
    }
    return (_parsed(pull, it.record, it.ledger) for _, it in sorted(rows.items(), reverse=True))


def _parsed(pull: Pull, record: str, ledger: str) -> Related:
    theirs = PullRecord.model_validate_json(record).pull
    return Related(
        ledger=Ledger.model_validate_json(ledger),
        same_base=theirs.base_ref == pull.base_ref,
        # Every deleted account has the id 0.
        same_author=theirs.author.id == pull.author.id != 0,
    )
