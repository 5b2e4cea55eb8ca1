"""Whether an earlier reading counts under the present settings."""

from typing import get_args

from reviewers.ledger.model import FileRead
from reviewers.types.settings import Effort


def was_as_thorough(earlier: FileRead, wanted: FileRead) -> bool:
    efforts = get_args(Effort)
    return (
        efforts.index(earlier.effort) >= efforts.index(wanted.effort)
        and set(earlier.lenses_off) <= set(wanted.lenses_off)
        and set(earlier.lenses_added) >= set(wanted.lenses_added)
    )
