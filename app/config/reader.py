"""YAML nodes to plain values, each read as what its setting expects.

Scalars stay text until the model converts them, so `off` is false for a switch while a label
named `no` and a branch named `1.10` keep their spelling.
"""

from collections.abc import Iterator
from typing import Any

import yaml

from app.config import globs
from app.config.document import is_empty, line_of
from app.config.mistakes import Mistake, mistake, nearest
from app.config.shape import Shape, settings_shape

KeyPath = tuple[str | int, ...]

MAX_MISTAKES = 20
MERGE = "tag:yaml.org,2002:merge"
CURLY_QUOTES = "“”‘’"


def dotted(path: KeyPath) -> str:
    return "".join("[]" if isinstance(step, int) else f".{step}" for step in path).lstrip(".")


class Reader:
    def __init__(self, file: str) -> None:
        self.file = file
        self.mistakes: list[Mistake] = []
        self.seen: dict[KeyPath, tuple[int, Shape]] = {}
        """The line and the shape of each value."""

    def complain(self, line: int, macro: str, /, **values: object) -> None:
        if len(self.mistakes) < MAX_MISTAKES:
            self.mistakes.append(mistake(self.file, line, macro, **values))

    def read(self, node: yaml.Node, shape: Shape, path: KeyPath = ()) -> Any:
        """None where there is nothing to use."""
        self.seen[path] = (line_of(node), shape)
        if is_empty(node):
            return None
        if shape.kind == "list":
            return self._list(node, shape, path)
        holds_keys = shape.kind in ("section", "map")
        if holds_keys and isinstance(node, yaml.MappingNode):
            return self._mapping(node, shape, path)
        if not holds_keys and isinstance(node, yaml.ScalarNode):
            return self._scalar(node, shape, path)
        self.complain(line_of(node), "wrong_shape", key=dotted(path), shape=shape)
        return None

    def _scalar(self, node: yaml.ScalarNode, shape: Shape, path: KeyPath) -> str | None:
        text: str = node.value.strip()
        if not node.style and text and text[0] in CURLY_QUOTES and text[-1] in CURLY_QUOTES:
            self.complain(line_of(node), "curly_quotes", written=text)
            return None
        if dotted(path[:-1]) in globs.KEYS and (flaw := globs.flaw(text)):
            self.complain(line_of(node), flaw, glob=text)
        return text.lower() if shape.kind == "choice" else text

    def _list(self, node: yaml.Node, shape: Shape, path: KeyPath) -> list[Any]:
        assert shape.item is not None
        values: list[Any] = []
        for item in self._items(node, path):
            if (value := self.read(item, shape.item, (*path, len(values)))) is not None:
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
            self.complain(line_of(node), "needs_dashes", key=dotted(path))
            return []
        return [node]

    def _mapping(self, node: yaml.MappingNode, shape: Shape, path: KeyPath) -> dict[str, Any]:
        values = {}
        for key, line, value_node in self._pairs(node):
            inner = shape.item or shape.fields.get(key)
            if inner is None:
                self._unknown(key, line, shape, path)
                continue
            value = self.read(value_node, inner, (*path, key))
            if value is not None or inner.nullable:
                values[key] = value
        return values

    def _pairs(self, node: yaml.MappingNode) -> Iterator[tuple[str, int, yaml.Node]]:
        """Keys in lower case. Those that `<<` brings in give way to those written here."""
        lines: dict[str, int] = {}
        merged: list[yaml.Node] = []
        for key_node, value in node.value:
            line = line_of(key_node)
            if key_node.tag == MERGE:
                merged += value.value if isinstance(value, yaml.SequenceNode) else [value]
            elif not isinstance(key_node, yaml.ScalarNode):
                self.complain(line, "key_not_text")
            elif (key := key_node.value.lower()) in lines:
                self.complain(line, "duplicate", key=key, first=lines[key])
            else:
                lines[key] = line
                yield key, line, value
        for source in merged:
            if not isinstance(source, yaml.MappingNode):
                self.complain(line_of(source), "bad_merge")
                continue
            for key, line, value in self._pairs(source):
                if key not in lines:
                    lines[key] = line
                    yield key, line, value

    def _unknown(self, key: str, line: int, shape: Shape, path: KeyPath) -> None:
        if len(self.mistakes) >= MAX_MISTAKES:
            return
        if key != key.strip():
            self.complain(line, "odd_space")
            return
        name = dotted((*path, key))
        everywhere = (known for known, _ in settings_shape().walk())
        self.complain(
            line,
            "unknown_key",
            key=name,
            near=None if "." in key else nearest(key, shape.fields),
            homes=[known for known in everywhere if f".{known}".endswith(f".{key}")],
            valid=list(shape.fields),
        )
