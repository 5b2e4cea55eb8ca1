"""A pull request's memory: its findings, what became of them, and what has been read."""

from reviewers.ledger.model import Entry, Ledger, State
from reviewers.ledger.standing import with_settlements

__all__ = ["Entry", "Ledger", "State", "with_settlements"]
