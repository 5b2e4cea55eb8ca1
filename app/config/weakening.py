"""Which settings let more through after a change than before it. Pure."""

from collections.abc import Iterator, Sequence
from typing import Any

from app.config.model import RepositorySettings, ReviewSettings
from app.config.policy import is_within, leaves
from reviewers.types.report import Weakening

# Each from the weakest to the strictest.
_ORDERS = {
    "review.block_on": ("never", "critical", "important"),
    "review.effort": ("fast", "standard", "thorough"),
    "review.mode": ("advisory", "blocking"),
    "review.outsiders": ("all", "ask"),
    "review.analyzer_rules": ("off", "suggestion", "default"),
    "review.lenses": (False, True),
}
_MORE_IS_WEAKER = ("review.ignore", "review.exempt", "description.exempt")
_LESS_IS_WEAKER = (
    *("enforce", "commands.exclude_author", "description.enabled", "description.gate_review"),
    *("description.require", "description.rules"),
)
_EMPTY_ALLOWS_ALL = ("commands.dismissers", "commands.overriders")

_PathRule = tuple[frozenset[str], int]
"""A rule's globs, and how strict it makes one key."""


def weakenings(before: RepositorySettings, after: RepositorySettings) -> tuple[Weakening, ...]:
    old, new = (_by_key(it.model_dump(mode="json")) for it in (before, after))
    found = []
    for key in new | old:
        if order := _order(key):
            was, now = (_level(values, key, order) for values in (old, new))
            if order.index(now) < order.index(was):
                found.append(Weakening(key=key, value=_written(now)))
        elif old[key] != new[key] and (weaker := _weakening(key, old[key], new[key])):
            found.append(weaker)
    return (*found, *_in_path_rules(before.review, after.review))


def _by_key(values: dict[str, Any]) -> dict[str, Any]:
    return {".".join(key): value for key, value in leaves(values)}


def _order(key: str) -> Sequence[object] | None:
    return next((order for name, order in _ORDERS.items() if is_within(key, [name])), None)


def _level(values: dict[str, Any], key: str, order: Sequence[object]) -> object:
    """A rule that is not named has its analyzer's level, and a lens that is not named is on."""
    return values.get(key, values.get(key.partition("/")[0], order[-1]))


def _weakening(key: str, old: Any, new: Any) -> Weakening | None:
    if key in _EMPTY_ALLOWS_ALL:
        if not old or not new:
            return Weakening(key=key, value="[]") if old else None
        old, new = ([name.lower() for name in names] for names in (old, new))
    more_is_weaker = is_within(key, (*_MORE_IS_WEAKER, *_EMPTY_ALLOWS_ALL))
    if not (more_is_weaker or is_within(key, _LESS_IS_WEAKER)):
        return None
    if not isinstance(new, list):
        if isinstance(old, int):
            weaker = new > old if more_is_weaker else new < old
        else:
            weaker = old is not None  # No pattern is known to be as strict as another.
        return Weakening(key=key, value=_written(new)) if weaker else None
    gained, lost = [it for it in new if it not in old], [it for it in old if it not in new]
    if key == "enforce":
        gained, lost = [], [it for it in lost if not is_within(it, new)]
    elif key == "review.ignore":
        # A `!` glob takes files out of the list, and a later glob puts them back.
        moved = not (gained or lost) and any(it.startswith("!") for it in new)
        gained = [it for it in (new if moved else gained) if not it.startswith("!")]
        lost = [it for it in lost if it.startswith("!")]
    else:
        gained, lost = (gained, []) if more_is_weaker else ([], lost)
    return Weakening(key=key, gained=tuple(gained), lost=tuple(lost)) if gained or lost else None


def _written(value: object) -> str:
    return value if isinstance(value, str) else "null" if value is None else str(value).lower()


def _in_path_rules(before: ReviewSettings, after: ReviewSettings) -> Iterator[Weakening]:
    """Globs cannot be compared, so any two rules are taken to overlap."""
    lenses = {name for it in (before, after) for rule in it.paths for name in rule.lenses}
    for key in ("block_on", "effort", *(f"lenses.{name}" for name in sorted(lenses))):
        (old_top, old), (new_top, new) = _strictness(before, key), _strictness(after, key)
        strictest = max([old_top, *(level for _, level in old)])
        weakest = min([new_top, *(level for _, level in new)])
        added = [it for it in new if it[1] < strictest and not _covered(it, old, at_most=True)]
        removed = [it for it in old if it[1] > weakest and not _covered(it, new, at_most=False)]
        old_order, new_order = [it for it in old if it in new], [it for it in new if it in old]
        reordered = [level for _, level in old_order] != [level for _, level in new_order]
        if added or removed or reordered:
            yield Weakening(key=f"review.paths[].{key}")


def _strictness(settings: ReviewSettings, key: str) -> tuple[int, list[_PathRule]]:
    """The key's level where no rule matches, and the rules that set it."""
    order = _order(f"review.{key}") or ()
    top, *rules = (_by_key(it.model_dump()) for it in (settings, *settings.paths))
    setting = [rule for rule in rules if rule.get(key) is not None]
    levels = [(frozenset(rule["match"]), order.index(rule[key])) for rule in setting]
    return order.index(top.get(key, True)), levels


def _covered(rule: _PathRule, others: Sequence[_PathRule], *, at_most: bool) -> bool:
    """Whether another has its globs, at a level that is at most, or else at least, its own."""
    globs, level = rule
    return any(
        globs <= theirs and (other <= level if at_most else other >= level)
        for theirs, other in others
    )
