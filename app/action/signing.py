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

Shed = Literal["coverage", "findings", "everything"]
# A comment holds 65,536 characters, and this one has a few lines for people too.
MAX_CHARACTERS = 63_000
_FORMAT = 1


@dataclass(frozen=True, slots=True)
class Seal:
    """A signature holds for one comment on one pull request, so a copy of it proves nothing."""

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


def pack(state: State, now: float) -> tuple[str, Shed | None]:
    """Also says what had to be left out."""
    for shed, smaller in _ever_smaller(state, now):
        packed = b64encode(lzma.compress(smaller.model_dump_json().encode(), preset=2)).decode()
        if len(packed) <= MAX_CHARACTERS:
            return packed, shed
    raise AssertionError("the smallest state has a fixed size")


def without_coverage(ledger: Ledger) -> Ledger:
    """The next review reads every file, and still answers for every finding."""
    return ledger.model_copy(update={"read": {}, "read_head": "", "asked": ""})


def _ever_smaller(state: State, now: float) -> Iterator[tuple[Shed | None, State]]:
    """Nothing that is left out can turn a check green: it only makes for more reviewing."""
    yield None, state
    results_dropped = tuple(it.model_copy(update={"ledger": None}) for it in state.reviews)
    state = state.having(ledger=without_coverage(state.ledger), reviews=results_dropped)
    yield "coverage", state
    waived = tuple(entry for entry in state.ledger.entries if entry.waived)
    ledger = state.ledger.model_copy(update={"entries": waived})
    record = state.record.model_copy(update={"description": None, "threads": {}})
    yield "findings", state.having(record=record, ledger=ledger, reviews=(), jobs=(), comments=())
    tokens, dollars = (sum(spent[part] for spent in state.spend.values()) for part in (0, 1))
    spend = {"earlier": (int(tokens), dollars)}
    yield "everything", State(record=record, since=now, facts=state.facts, spend=spend)
