"""Long lists in short steps."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")

# Small enough that no transaction keeps a delivery waiting.
WRITES, READS = 25, 250


def batches(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
