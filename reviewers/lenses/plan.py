"""Decides which lenses read which files, in how many passes."""

from collections.abc import Sequence
from dataclasses import dataclass

from reviewers.lenses.batching import batches, size_of
from reviewers.lenses.catalog import NATIVE, Lens
from reviewers.lenses.listing import Piece
from reviewers.types.settings import Effort, Models, ReviewRules

_SMALL_FILES = 8
_SMALL_SIZE = 16_000


@dataclass(frozen=True, slots=True)
class Pass:
    model: str
    lenses: tuple[Lens, ...]


@dataclass(frozen=True, slots=True)
class Batch:
    pieces: Sequence[Piece]
    effort: Effort
    passes: Sequence[Pass]


def plan(
    pieces: Sequence[Piece], lenses: Sequence[Lens], rules: ReviewRules, models: Models
) -> list[Batch]:
    """Files share a batch only under the same rules, so no lens reads where it is switched off."""
    alike: dict[tuple[Effort, tuple[Lens, ...]], list[Piece]] = {}
    for piece in pieces:
        here = rules.for_path(piece.path)
        switched_on = tuple(lens for lens in lenses if here.runs(lens.name))
        alike.setdefault((here.effort, switched_on), []).append(piece)
    small = len(pieces) <= _SMALL_FILES and size_of(pieces) <= _SMALL_SIZE
    planned = []
    for (effort, switched_on), group in alike.items():
        for batch in batches(group):
            if wanted := [lens for lens in switched_on if any(map(lens.applies, batch))]:
                planned.append(Batch(batch, effort, _passes(wanted, effort, small, models)))
    return planned


def _passes(lenses: Sequence[Lens], effort: Effort, small: bool, models: Models) -> list[Pass]:
    shared: dict[tuple[str, object], list[Lens]] = {}
    for lens in lenses:
        apart: object = None
        if effort == "thorough" or lens.name == NATIVE:
            apart = lens.name
        elif effort == "standard" and not small:
            apart = lens.close_up
        shared.setdefault((models.by_lens.get(lens.name, models.default), apart), []).append(lens)
    return [Pass(model, tuple(group)) for (model, _), group in shared.items()]
