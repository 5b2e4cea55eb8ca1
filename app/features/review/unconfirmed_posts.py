"""A review that was stopped while it posted may have reached the pull request all the same."""

from sqlalchemy import Connection

from app.github.markers import key_in
from app.github.models import Identity
from app.github.repository import RepositoryApi
from app.store import reviews
from app.store.reviews import Review
from reviewers.ledger import Ledger, with_settlements


def before(history: list[Review], review: Review) -> list[Review]:
    """Those since the ledger was last saved, newest first."""
    strays = []
    for earlier in reversed(history):
        if earlier.id < review.id and earlier.spec.current:
            if earlier.status == "done":
                break
            strays += [earlier] if earlier.posting else []
    return strays


def ledgers(connection: Connection, review: Review, stored: Ledger) -> dict[str, Ledger]:
    """The ledger that each would have saved, by the key that marks its report."""
    found: dict[str, Ledger] = {}
    for stray in before(reviews.history(connection, review.ref), review):
        if result := reviews.unpublished(connection, stray.id):
            found.setdefault(stray.spec.key, with_settlements(*result, stored)[1])
    return found


async def landed(
    api: RepositoryApi, number: int, identity: Identity, candidates: dict[str, Ledger]
) -> Ledger | None:
    """What people have been told must be followed up, so its ledger is the one to go on from."""
    keys = {key_in(posted, "report", identity) for posted in await api.reviews(number)}
    return next((ledger for key, ledger in candidates.items() if key in keys), None)
