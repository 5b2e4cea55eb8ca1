"""A pull request's findings, what became of each, and what a model has read."""

from reviewers.ledger.dispositions import with_settlements
from reviewers.ledger.model import Entry, FixLocation, Ledger, Related, State, placeholder

__all__ = ["Entry", "FixLocation", "Ledger", "Related", "State", "placeholder", "with_settlements"]
