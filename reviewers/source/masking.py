"""Hiding secrets in every text of a value that is about to be stored or published."""

from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar, cast

from reviewers.source.secrets import mask
from reviewers.types.values import Value

_T = TypeVar("_T")
# Ally's own names for things. Masking one would break what refers to it.
_NAMES = frozenset(
    {"id", "finding_id", "head", "base", "since", "first_head", "path", "paths", "unread"}
    | {"repeated", "reopened", "rule", "lens", "state", "severity", "code", "verdict"}
)


def masked(value: _T) -> _T:
    return cast(_T, _masked(value))


def _masked(value: Any) -> Any:
    if isinstance(value, str):
        return mask(value) if value else value
    if isinstance(value, tuple):
        return tuple(map(_masked, value))
    if isinstance(value, Value):
        return value.model_copy(update=_changes(value, list(type(value).model_fields)))
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **_changes(value, [field.name for field in fields(value)]))
    return value


def _changes(value: object, names: list[str]) -> dict[str, Any]:
    changes = {name: _masked(getattr(value, name)) for name in names if name not in _NAMES}
    # Committing a masked replacement would write the mask into the code.
    if changes.get("replacement") != getattr(value, "replacement", None):
        changes["replacement"] = None
    return changes
