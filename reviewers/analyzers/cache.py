"""What the analyzers found in recent reviews, so that a push costs only what it changed."""

import pickle
from collections.abc import Hashable, Iterable
from typing import Any, TypeVar

from cachetools import TTLCache

from reviewers.analyzers.analyzer import Side

K = TypeVar("K", bound=Hashable)

_MAX_BYTES = 24 * 1024 * 1024
_BYTES_PER_ENTRY = 500
# Results age by reviews, so that many small ones do not fill the room that a large one needs.
_KEPT_FOR_REVIEWS = 200
_reviews = 0
# Pickled, so that their size is known.
_RESULTS: TTLCache[Hashable, bytes] = TTLCache(
    _MAX_BYTES, _KEPT_FOR_REVIEWS, lambda: _reviews, lambda it: _BYTES_PER_ENTRY + len(it)
)


def age() -> None:
    """Called once for each review."""
    global _reviews
    _reviews += 1


def known(side: Side, keys: Iterable[K]) -> dict[K, Any]:
    folder = side.repo.git.folder
    return {key: pickle.loads(found) for key in keys if (found := _RESULTS.get((folder, key)))}


def put(side: Side, key: Hashable, result: object) -> None:
    if _RESULTS.getsizeof(pickled := pickle.dumps(result)) <= _MAX_BYTES:
        _RESULTS[side.repo.git.folder, key] = pickled
