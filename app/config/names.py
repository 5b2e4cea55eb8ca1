"""Checks the settings whose values name something else: an enforced key, an analyzer's rule."""

from typing import NamedTuple

from app.config.mistakes import nearest
from app.config.shape import settings_shape

_ALWAYS_ON = ("settings", "history")


class WrongName(NamedTuple):
    macro: str
    near: str | None = None


def enforced_key_mistake(key: str) -> WrongName | None:
    if key.startswith("review.analyzer_rules."):
        return rule_mistake(key.removeprefix("review.analyzer_rules."))
    shapes = {name: shape for name, shape in settings_shape().walk() if "[]" not in name}
    holder, _, name = key.rpartition(".")
    if key in shapes or (name and holder in shapes and shapes[holder].kind == "map"):
        return None
    longer = (known for known in shapes if known.endswith(f".{name}"))
    return WrongName("unknown_enforced", next(longer, nearest(key, shapes)))


def rule_mistake(rule: str) -> WrongName | None:
    # The analyzers take a while to import, and few settings name a rule.
    from reviewers.analyzers.names import rule_names

    if rule in (names := rule_names()):
        return None
    if rule.partition("/")[0] in _ALWAYS_ON:
        return WrongName("fixed_rule")
    longer = (written for known, written in names.items() if known.endswith(f"/{rule}"))
    return WrongName("unknown_rule", next(longer, names.get(nearest(rule, names) or "")))
