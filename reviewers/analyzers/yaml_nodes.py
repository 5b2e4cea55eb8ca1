"""YAML as nodes that know their lines. Nothing is constructed, so any tag is welcome."""

from collections.abc import Iterator

import yaml

from reviewers.analyzers.analyzer import Source

# The parser recurses in C, where too deep a document would end the process.
_DEEPEST = 200


def documents(source: Source) -> list[yaml.Node]:
    """Raises `yaml.YAMLError`, or RecursionError for nesting past any real use."""
    depth = 0
    for event in yaml.parse(source.text, yaml.CBaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > _DEEPEST:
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
