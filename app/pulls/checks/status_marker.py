"""Fits a status into the room that GitHub gives its marker. Pure."""

from bisect import bisect_left
from typing import Any

from app.github.status_format import PullStatus, as_marker

_SHORTENED = frozenset(
    {"message", "why_blocking", "remedy", "evidence", "cause", "reason", "about", "paste", "detail"}
)
_MAX_TEXT = 600
_MAX_PLACES = 10
# More findings than this never fit.
_MAX_LISTED = 250


def fitted_marker(status: PullStatus, room: int) -> str | None:
    """Whole if it fits; otherwise with long texts shortened, then with every list cut.

    None if not even the rest fits, which takes a few thousand bytes at most.
    """
    if len(status.findings) <= _MAX_LISTED and len(whole := as_marker(status)) <= room:
        return whole

    def attempt(most: int) -> str:
        return as_marker(_cut(status, most))

    fitting = bisect_left(range(_MAX_LISTED + 1), True, key=lambda it: len(attempt(it)) > room)
    return attempt(fitting - 1) if fitting else None


def _cut(status: PullStatus, most: int) -> PullStatus:
    description, omitted = status.description, {}

    def first(name: str, items: tuple[Any, ...]) -> tuple[Any, ...]:
        if len(items) > most:
            omitted[name] = len(items) - most
        return items[:most]

    names = ("findings", "settled", "problems", "unread", "seen")
    changes: dict[str, object] = {name: first(name, getattr(status, name)) for name in names}
    if description:
        problems = first("description.problems", description.problems)
        changes["description"] = description.model_copy(update={"problems": problems})
    cut = status.model_copy(update=changes | {"truncated": True, "omitted": omitted})
    return PullStatus.model_validate(_shortened(cut.model_dump()))


def _shortened(value: Any, name: str = "") -> Any:
    if isinstance(value, dict):
        return {key: _shortened(item, key) for key, item in value.items()}
    if isinstance(value, tuple):
        return [_shortened(item) for item in (value[:_MAX_PLACES] if name == "also_at" else value)]
    if not isinstance(value, str) or len(value) <= _MAX_TEXT:
        return value
    if name == "replacement":  # Part of one would be wrong code.
        return None
    return f"{value[:_MAX_TEXT]}…" if name in _SHORTENED else value
