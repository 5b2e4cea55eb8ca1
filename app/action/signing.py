"""A state as signed text that fits in a comment. Pure."""

import hmac
import lzma
from base64 import b64decode, b64encode
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from pydantic import ValidationError

from app.action.state import State
from reviewers.ledger import Ledger

Dropped = Literal["coverage", "findings", "everything"]
# A comment holds 65,536 characters, and this one has a few lines for people too.
MAX_CHARACTERS = 63_000
_FORMAT = 1


@dataclass(frozen=True, slots=True)
class Signer:
    """A signature is valid for one comment on one pull request, so a copy of it proves nothing."""

    secret: str = field(repr=False)
    repository_id: int
    number: int
    comment_id: int

    def sign(self, packed: str) -> str:
        return f"{packed}.{self._signature(packed)}"

    def open(self, signed: str) -> State | None:
        """Nothing is unpacked before its signature is checked."""
        packed, _, signature = signed.rpartition(".")
        if not signed.isascii() or not hmac.compare_digest(signature, self._signature(packed)):
            return None
        try:
            return State.model_validate_json(lzma.decompress(b64decode(packed)))
        except ValidationError:
            return None  # Another release of Ally wrote it.

    def _signature(self, packed: str) -> str:
        message = f"ally:{_FORMAT}:{self.repository_id}:{self.number}:{self.comment_id}:{packed}"
        return hmac.new(self.secret.encode(), message.encode(), "sha256").hexdigest()


def pack(state: State, now: float) -> tuple[str, Dropped | None]:
    """Also says what had to be left out."""
    for dropped, smaller in _reductions(state, now):
        packed = b64encode(lzma.compress(smaller.model_dump_json().encode(), preset=2)).decode()
        if len(packed) <= MAX_CHARACTERS:
            return packed, dropped
    raise AssertionError("the smallest state has a fixed size")


def without_coverage(ledger: Ledger) -> Ledger:
    """The next review reads every file, and still gives every finding a disposition."""
    return ledger.model_copy(update={"read": {}, "read_head": "", "asked": ""})


def _reductions(state: State, now: float) -> Iterator[tuple[Dropped | None, State]]:
    """Ever smaller states. What is left out causes more reviewing, never a passing check."""
    yield None, state
    results_dropped = tuple(it.model_copy(update={"ledger": None}) for it in state.reviews)
    state = state.replace(ledger=without_coverage(state.ledger), reviews=results_dropped)
    yield "coverage", state
    waived = tuple(entry for entry in state.ledger.entries if entry.waived)
    ledger = state.ledger.model_copy(update={"entries": waived})
    record = state.record.model_copy(update={"description": None, "threads": {}})
    yield "findings", state.replace(record=record, ledger=ledger, reviews=(), jobs=(), comments=())
    tokens, dollars = (sum(spent[part] for spent in state.spend.values()) for part in (0, 1))
    spend = {"earlier": (int(tokens), dollars)}
    yield "everything", State(record=record, since=now, facts=state.facts, spend=spend)
