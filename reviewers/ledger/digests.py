"""Short digests, to keep the ledger small."""

from base64 import urlsafe_b64encode
from collections.abc import Iterable
from hashlib import blake2b

_TAG = 4


def digest(*parts: object) -> str:
    """Long enough to decide what is not read again."""
    data = repr(parts).encode(errors="backslashreplace")
    return urlsafe_b64encode(blake2b(data, digest_size=15).digest()).decode()


def tag(text: str) -> str:
    """Only long enough to tell nearby things apart. Spacing makes no difference."""
    data = "".join(text.split()).encode(errors="replace")
    return urlsafe_b64encode(blake2b(data, digest_size=3).digest()).decode()


def pack(tags: Iterable[str]) -> str:
    return "".join(tags)


def unpack(tags: str) -> list[str]:
    return [tags[start : start + _TAG] for start in range(0, len(tags), _TAG)]
