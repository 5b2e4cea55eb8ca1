"""Base classes for stored values and for settings, and the digest that identifies a value."""

from base64 import urlsafe_b64encode
from hashlib import blake2b

from pydantic import BaseModel, ConfigDict


class Value(BaseModel):
    """Immutable, and stored as JSON. A field added later needs a default, and a renamed one
    its stored name as an alias."""

    model_config = ConfigDict(
        frozen=True,
        defer_build=True,
        validate_by_name=True,
        serialize_by_alias=True,
        # By default, pydantic also keeps 16,384 of the values that it has read, such as SHAs.
        cache_strings="keys",
    )


class Section(Value):
    """A part of `.github/ally.yml`. Each field's docstring is its entry in the reference."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


def digest(*parts: object) -> str:
    """Long enough to rely on when deciding what is not read again."""
    data = repr(parts).encode(errors="backslashreplace")
    return urlsafe_b64encode(blake2b(data, digest_size=15).digest()).decode()
