"""One settings file's YAML as plain values, with the line of each, and its YAML mistakes.

Scalars stay text until the model converts them, so `off` is false for a boolean while a label
named `no` and a branch named `1.10` keep their spelling.
"""

import re
from collections.abc import Iterator
from typing import Any

import yaml
from pathspec import GitIgnoreSpec

from app.config.mistakes import MAX_MISTAKES, KeyPath, Mistake, dotted, mistake
from app.config.names import enforced_key_mistake, rule_mistake
from app.config.shape import Shape, settings_shape
from reviewers.types.settings import GLOB_ERRORS

MAX_BYTES = 256 * 1024
MAX_VALUES = 20_000
_MAX_DEPTH = 16

# These begin many globs and logins, and mean something else to YAML.
_NEED_QUOTES = "*@!`"
_CURLY_QUOTES = "“”‘’"
_MERGE_TAG = "tag:yaml.org,2002:merge"

_GLOB_KEYS = (
    "review.ignore[]",
    "review.paths[].match[]",
    "review.exempt.base_branches[]",
    "review.exempt.head_branches[]",
)
# Globs that would silently match nothing, by the name of their message.
_BAD_GLOBS = {
    "glob_braces": re.compile(r"\{[^{},]*,[^{}]*\}"),
    "glob_commas": re.compile(r", |,\*|/,"),
    "glob_backslash": re.compile(r"\\\w|\\\*\*"),
    "glob_relative": re.compile(r"^!?\.\.?/"),
}


class Document:
    """`values` are not validated yet: unknown keys and wrong types are left for the model."""

    def __init__(self, file: str, content: bytes | None) -> None:
        """`content` is None for a file that was too large to fetch."""
        self.file = file
        self.values: Any = None
        self.lines: dict[KeyPath, int] = {}
        self.mistakes: list[Mistake] = []
        root = _compose(file, content)
        if isinstance(root, Mistake):
            self.mistakes.append(root)
        elif root:
            self.values = self._value(root, settings_shape(), ())

    def _value(self, node: yaml.Node, shape: Shape, path: KeyPath) -> Any:
        """None where there is nothing to use."""
        self.lines[path] = _line(node)
        if _is_empty(node):
            return None
        if shape.kind == "list" and shape.item:
            return self._list(node, shape.item, path)
        holds_keys = shape.kind in ("section", "map")
        if holds_keys and isinstance(node, yaml.MappingNode):
            return self._mapping(node, shape, path)
        if not holds_keys and isinstance(node, yaml.ScalarNode):
            return self._scalar(node, shape, path)
        return node  # The model refuses it, whatever it holds.

    def _scalar(self, node: yaml.ScalarNode, shape: Shape, path: KeyPath) -> str | None:
        text: str = node.value.strip()
        if not node.style and text and text[0] in _CURLY_QUOTES and text[-1] in _CURLY_QUOTES:
            self._report(node, "curly_quotes", written=text)
            return None
        if dotted(path) in _GLOB_KEYS and (message := glob_mistake(text)):
            self._report(node, message, glob=text)
        if dotted(path) == "enforce[]" and (wrong := enforced_key_mistake(text.lower())):
            self._report(node, wrong.macro, written=text, near=wrong.near)
        return text.lower() if shape.kind == "choice" else text

    def _list(self, node: yaml.Node, item_shape: Shape, path: KeyPath) -> list[Any]:
        values: list[Any] = []
        for item in self._items(node, path):
            if (value := self._value(item, item_shape, (*path, len(values)))) is not None:
                values.append(value)
        return values

    def _items(self, node: yaml.Node, path: KeyPath) -> list[yaml.Node]:
        """A lone value is a list of one, and a `|` block has one item on each line."""
        if isinstance(node, yaml.SequenceNode):
            return list(node.value)
        if isinstance(node, yaml.ScalarNode) and node.style == "|":
            lines = [line for line in node.value.splitlines() if line.strip()]
            return [yaml.ScalarNode(node.tag, line, node.start_mark) for line in lines]
        if isinstance(node, yaml.ScalarNode) and (
            node.end_mark.line > node.start_mark.line or node.value.startswith("-")
        ):
            self._report(node, "needs_dashes", key=dotted(path))
            return []
        return [node]

    def _mapping(self, node: yaml.MappingNode, shape: Shape, path: KeyPath) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for key, key_node, value_node in self._pairs(node):
            if (inner := shape.item or shape.fields.get(key)) is None:
                values[key], self.lines[*path, key] = None, _line(key_node)
                continue
            if path == ("review", "analyzer_rules") and (wrong := rule_mistake(key)):
                self._report(key_node, wrong.macro, written=key_node.value, near=wrong.near)
            value = self._value(value_node, inner, (*path, key))
            if value is not None or inner.nullable:
                values[key] = value
        return values

    def _pairs(self, node: yaml.MappingNode) -> Iterator[tuple[str, yaml.Node, yaml.Node]]:
        """Keys in lower case. Those written here override those that `<<` merges in."""
        seen: dict[str, yaml.Node] = {}
        merged: list[yaml.Node] = []
        for key_node, value in node.value:
            if key_node.tag == _MERGE_TAG:
                merged += value.value if isinstance(value, yaml.SequenceNode) else [value]
            elif not isinstance(key_node, yaml.ScalarNode):
                self._report(key_node, "key_not_text")
            elif (key := key_node.value.lower()) in seen:
                self._report(key_node, "duplicate", key=key, first=_line(seen[key]))
            else:
                seen[key] = key_node
                yield key, key_node, value
        for source in merged:
            if not isinstance(source, yaml.MappingNode):
                self._report(source, "bad_merge")
                continue
            for key, key_node, value in self._pairs(source):
                if key not in seen:
                    seen[key] = key_node
                    yield key, key_node, value

    def _report(self, node: yaml.Node, macro: str, /, **values: object) -> None:
        if len(self.mistakes) < MAX_MISTAKES:
            self.mistakes.append(mistake(self.file, _line(node), macro, **values))


def glob_mistake(glob: str) -> str | None:
    """Why it can match nothing, as a macro of config/mistakes.md."""
    for name, pattern in _BAD_GLOBS.items():
        if pattern.search(glob):
            return name
    try:
        patterns = GitIgnoreSpec.from_lines([glob]).patterns
    except GLOB_ERRORS:
        return "glob_invalid"
    return None if any(pattern.include is not None for pattern in patterns) else "glob_invalid"


def _compose(file: str, content: bytes | None) -> yaml.Node | Mistake | None:
    """None for an empty file."""
    if content is None or len(content) > MAX_BYTES:
        return mistake(file, 1, "too_large", kilobytes=MAX_BYTES // 1024)
    # Text copied from a web page is often indented with non-breaking spaces.
    content = content.replace("\u00a0".encode(), b" ")
    try:
        if found := _check_events(file, content):
            return found
        documents = [
            node for node in yaml.compose_all(content, yaml.CSafeLoader) if not _is_empty(node)
        ]
    except yaml.reader.ReaderError as error:
        return mistake(file, content.count(b"\n", 0, error.position) + 1, "not_text")
    except yaml.MarkedYAMLError as error:
        return _syntax_mistake(file, content, error)
    if len(documents) > 1:
        return mistake(file, _line(documents[1]), "second_document")
    return documents[0] if documents else None


def _check_events(file: str, content: bytes) -> Mistake | None:
    """Refuse tags, and a file too big with its aliases expanded, before any node is built."""
    values = 0
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(content, yaml.CSafeLoader):
        if getattr(event, "tag", None):
            return mistake(file, _line(event), "needs_quotes", mark="!")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in sizes:
                return mistake(file, _line(event), "unknown_alias", alias=f"*{event.anchor}")
            values += sizes[event.anchor]
        elif isinstance(event, yaml.ScalarEvent):
            values += 1
            sizes[event.anchor] = 1
        elif isinstance(event, yaml.CollectionStartEvent):
            sizes.pop(event.anchor, None)
            opened.append((event.anchor, values))
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = values - before
        if values > MAX_VALUES:
            return mistake(file, _line(event), "too_many_values", most=MAX_VALUES)
        if len(opened) > _MAX_DEPTH:
            return mistake(file, _line(event), "too_deep", most=_MAX_DEPTH)
    return None


def _syntax_mistake(file: str, content: bytes, error: yaml.MarkedYAMLError) -> Mistake:
    lines = [line.decode("utf-8-sig", errors="replace") for line in content.splitlines()]
    found, began = error.problem_mark, error.context_mark
    assert found is not None
    if "\t" in _indent("".join(lines[found.line : found.line + 1])):
        return mistake(file, found.line + 1, "tab")
    # An unclosed quote or bracket is noticed lines later, so report where it was opened.
    position = began if began and "block" not in (error.context or "") else found
    mark = "".join(lines[position.line : position.line + 1])[position.column : position.column + 1]
    line = min(position.line + 1, len(lines))
    if mark == "`" and position.column == 0:
        return mistake(file, line, "fence")
    if mark and mark in _NEED_QUOTES:
        return mistake(file, line, "needs_quotes", mark=mark)
    return mistake(file, line, "syntax", problem=error.problem)


def _line(part: yaml.Node | yaml.Event) -> int:
    return part.start_mark.line + 1 if part.start_mark else 1


def _is_empty(node: yaml.Node) -> bool:
    return node.tag == "tag:yaml.org,2002:null"


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]
