"""The filters that templates may use."""

from collections.abc import Callable
from typing import Any

from templates.conceal import concealed
from templates.scrub import code, fenced, prose, suggestion, text, unlinked


def short(sha: str) -> str:
    return sha[:7]


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{seconds:.1f}s"
    if seconds < 90:
        return f"{seconds:.0f}s"
    if seconds < 3600:
        return f"{seconds / 60:.0f}m"
    if seconds < 2 * 86400:
        return f"{seconds / 3600:.1f}h"
    return f"{seconds / 86400:.1f}d"


def dollars(amount: float) -> str:
    return "under $0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"


FILTERS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (
        *(code, concealed, fenced, prose, suggestion, text, unlinked),
        *(dollars, duration, plural, short),
    )
}
