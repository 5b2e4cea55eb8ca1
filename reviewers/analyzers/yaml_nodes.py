"""YAML as nodes, which keep their positions in the file."""

from collections.abc import Iterator

import yaml

from reviewers.analyzers.analyzer import Source

# The parser recurses in C, where too deep a document would crash the process.
_MAX_DEPTH = 200


def documents(source: Source) -> list[yaml.Node]:
    """Constructs no objects, so any tag is allowed. Raises YAMLError or RecursionError."""
    depth = 0
    for event in yaml.parse(source.text, yaml.CBaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > _MAX_DEPTH:
            raise RecursionError
    return list(yaml.compose_all(source.text, yaml.CBaseLoader))


def descendants(root: yaml.Node) -> Iterator[yaml.Node]:
    """Each node once, however many aliases name it."""
    stack, seen = [root], set()
    while stack:
        if id(node := stack.pop()) not in seen:
            seen.add(id(node))
            yield node
            stack += [value for _, value in pairs(node)] + items(node)


def pairs(node: yaml.Node | None) -> list[tuple[yaml.Node, yaml.Node]]:
    return node.value if isinstance(node, yaml.MappingNode) else []


def entries(node: yaml.Node | None) -> dict[str, yaml.Node]:
    return {scalar(key): value for key, value in pairs(node)}


def items(node: yaml.Node | None) -> list[yaml.Node]:
    return node.value if isinstance(node, yaml.SequenceNode) else []


def scalar(node: yaml.Node | None) -> str:
    return node.value if isinstance(node, yaml.ScalarNode) else ""
