"""Lays a repository's settings over its owner's, holding the keys that the owner enforces. Pure.

Values are as `Document` reads them from a valid file: nested dicts and lists of text.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from app.config.model import RepositorySettings

Values = dict[str, Any]
_Key = tuple[str, ...]

_PATHS = ("review", "paths")
# Each of these would undo the keys beside it, so enforcing one of those also holds it back.
_UNDOES = {
    "review.mode": ("review.block_on", "review.paths", "description"),
    "review.analyzer_rules": ("review.lenses.analyzers",),
    "description.enabled": ("description",),
}


def is_within(key: str, names: Iterable[str]) -> bool:
    """Whether the key is named, or a section or an analyzer that holds it."""
    return any(key == held or key.startswith((f"{held}.", f"{held}/")) for held in names)


def combine(owner: Values, own: Values) -> tuple[Values, tuple[str, ...]]:
    """The values in force, and the keys of `own` that were set aside."""
    named = RepositorySettings.model_validate(owner).enforce
    enforce = _with_needed(named)
    allowed: Values = {}
    ignored: list[str] = []
    for key, value in leaves(own):
        name = ".".join(key)
        if is_within(name, enforce) or _undoes(key, value, named):
            ignored += [name] if _changes(owner, _nested(key, value)) else []
        elif key == _PATHS:
            # The repository's list replaces the owner's, except for the enforced keys.
            rules = _parts(value, enforce, enforced=False)
            held = _parts(owner.get("review", {}).get("paths", ()), enforce, enforced=True)
            ignored += _ignored_in_rules(value, enforce)
            allowed = overlay(allowed, _nested(key, [*rules, *held]))
        elif name == "enforce":
            ignored += [name] if value else []
            allowed |= {} if owner else {name: value}
        else:
            allowed = overlay(allowed, _nested(key, value))
    values = _with_pinned_rules(overlay(owner, allowed), owner, enforce)
    return values, tuple(dict.fromkeys(ignored))


def only_enforced(owner: Values) -> Values:
    """What still holds of the owner's settings while a file is invalid."""
    enforce = RepositorySettings.model_validate(owner).enforce
    values: Values = {}
    for key, value in leaves(owner):
        if is_within(".".join(key), (*enforce, "enforce")):
            values = overlay(values, _nested(key, value))
        elif key == _PATHS:
            values = overlay(values, _nested(key, _parts(value, enforce, enforced=True)))
    return values


def overlay(under: Values, over: Values) -> Values:
    return under | {
        key: overlay(under.get(key, {}), value) if isinstance(value, dict) else value
        for key, value in over.items()
    }


def _with_needed(enforce: Sequence[str]) -> Sequence[str]:
    """An analyzer's rule holds only while the analyzers run."""
    of_rules = any(is_within(key, ["review.analyzer_rules"]) for key in enforce)
    return (*enforce, "review.lenses.analyzers") if of_rules else enforce


def _with_pinned_rules(values: Values, owner: Values, enforce: Sequence[str]) -> Values:
    """An enforced rule is named, or it would follow the repository's level for its analyzer."""
    level_of = RepositorySettings.model_validate(owner).review.level_of
    for key in enforce:
        if (rule := key.removeprefix("review.analyzer_rules.")) != key:
            values = overlay(values, {"review": {"analyzer_rules": {rule: level_of(rule)}}})
    return values


def _undoes(key: _Key, value: object, enforce: Sequence[str]) -> bool:
    """Going back to the default is stricter, and stays allowed."""
    overlaps = (
        is_within(undone, [held]) or is_within(held, [undone])
        for undone in _UNDOES.get(".".join(key[:2]), ())
        for held in enforce
    )
    return any(overlaps) and value != "default" and _changes({}, _nested(key, value))


def _changes(values: Values, change: Values) -> bool:
    before, after = map(RepositorySettings.model_validate, (values, overlay(values, change)))
    return before.model_dump() != after.model_dump()


def _parts(rules: Iterable[Values], enforce: Sequence[str], *, enforced: bool) -> list[Values]:
    """Path rules with only their enforced keys, or only the others."""
    parts = []
    for rule in rules:
        part: Values = {}
        for key, value in leaves(rule):
            if key == ("match",) or _is_enforced_in_rule(key, enforce) == enforced:
                part = overlay(part, _nested(key, value))
        parts += [part] if len(part) > 1 else []
    return parts


def _ignored_in_rules(rules: Iterable[Values], enforce: Sequence[str]) -> Iterator[str]:
    for rule in rules:
        for key, value in leaves(rule):
            if value is not None and _is_enforced_in_rule(key, enforce):
                yield "review.paths[]." + ".".join(key)


def _is_enforced_in_rule(key: _Key, enforce: Sequence[str]) -> bool:
    return key != ("match",) and is_within(".".join(("review", *key)), enforce)


def leaves(values: Values, within: _Key = ()) -> Iterator[tuple[_Key, Any]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from leaves(value, (*within, name))
        else:
            yield (*within, name), value


def _nested(key: _Key, value: object) -> Values:
    return {key[0]: _nested(key[1:], value) if key[1:] else value}
