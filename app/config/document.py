"""A settings file as YAML nodes, which know their lines and keep values as they were written."""

import yaml

from app.config.mistakes import Mistake, mistake

MAX_BYTES = 256 * 1024
MAX_VALUES = 20_000
MAX_DEPTH = 16

# These begin many globs and logins, and mean something else to YAML.
NEED_QUOTES = "*@!`"


def too_large(file: str) -> Mistake:
    return mistake(file, 1, "too_large", kilobytes=MAX_BYTES // 1024)


def compose(file: str, content: bytes) -> yaml.Node | Mistake | None:
    """None for a file that says nothing."""
    if len(content) > MAX_BYTES:
        return too_large(file)
    # Text copied from a web page is often indented with non-breaking spaces.
    content = content.replace("\u00a0".encode(), b" ")
    try:
        if refusal := _refusal(file, content):
            return refusal
        documents = [
            node for node in yaml.compose_all(content, yaml.CSafeLoader) if not is_empty(node)
        ]
    except yaml.reader.ReaderError as error:
        return mistake(file, content.count(b"\n", 0, error.position) + 1, "not_text")
    except yaml.MarkedYAMLError as error:
        return _syntax_mistake(file, content, error)
    if len(documents) > 1:
        return mistake(file, line_of(documents[1]), "second_document")
    return documents[0] if documents else None


def line_of(part: yaml.Node | yaml.Event) -> int:
    return part.start_mark.line + 1 if part.start_mark else 1


def is_empty(node: yaml.Node) -> bool:
    return node.tag == "tag:yaml.org,2002:null"


def _refusal(file: str, content: bytes) -> Mistake | None:
    """Measures the file with its aliases expanded, before anything is built from it."""
    values = 0
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(content, yaml.CSafeLoader):
        if getattr(event, "tag", None):
            return mistake(file, line_of(event), "needs_quotes", mark="!")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in sizes:
                return mistake(file, line_of(event), "unknown_alias", alias=f"*{event.anchor}")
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
            return mistake(file, line_of(event), "too_many_values", most=MAX_VALUES)
        if len(opened) > MAX_DEPTH:
            return mistake(file, line_of(event), "too_deep", most=MAX_DEPTH)
    return None


def _syntax_mistake(file: str, content: bytes, error: yaml.MarkedYAMLError) -> Mistake:
    lines = [line.decode("utf-8-sig", errors="replace") for line in content.splitlines()]
    found, began = error.problem_mark, error.context_mark
    assert found is not None
    if "\t" in _indent("".join(lines[found.line : found.line + 1])):
        return mistake(file, found.line + 1, "tab")
    # What was left open is noticed lines later, but has to be mended where it began.
    place = began if began and "block" not in (error.context or "") else found
    mark = "".join(lines[place.line : place.line + 1])[place.column : place.column + 1]
    line = min(place.line + 1, len(lines))
    if mark == "`" and place.column == 0:
        return mistake(file, line, "fence")
    if mark and mark in NEED_QUOTES:
        return mistake(file, line, "needs_quotes", mark=mark)
    return mistake(file, line, "syntax", problem=error.problem)


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]
