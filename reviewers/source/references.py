"""Where a file's code, as opposed to its comments and strings, refers to a name."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from reviewers.source.syntax import (
    CONSTRUCTORS,
    Definition,
    language_of,
    line_of,
    parse,
)

if TYPE_CHECKING:
    from ast_grep_py import SgNode

NAME = re.compile(r"\b[A-Za-z_]\w{2,80}\b", re.ASCII)
_NAME_KINDS = ("identifier", "constant", "name", "word")
_ACCESS = (".", "?.", "->", "?->", "::", "&.")
_DECLARING = re.compile(
    r"definition|declarat|signature|parameter|keyword_arg|_item$|_spec$|_elem$|^(?:method|class)$"
)
_IMPORTING = re.compile(r"import|use_")
_LAST_WORD = re.compile(r"(\w+)\W*$")
_MAX_QUALIFIER = 80
_TYPE_HEADER = re.compile(
    r"\b(?:class|struct|interface|impl|trait|enum|object|module|namespace|record|protocol)\b"
)
_CONSTANT = re.compile(
    r"(?>(?:export|pub|const|let|var|static|final|val|public|private) )*+"
    r"(?P<name>[A-Za-z_]\w*+) *+(?::[^=]{1,100}|[\w.\[\]*]++ )?=(?!=)"
    r"|\s++(?>[\w<>\[\]]++ )*+(?<=\s)(?P<member>[A-Z][A-Z\d_]{2,}) *=(?!=)"
)
_MAX_CONSTANT_LINES = 30
# `cache = Cache(`, `cache: Cache`, `cache := store.NewCache(`; then `Cache cache`; `cache *Cache`.
_TYPE = r"(?:(?P<module>[a-z]\w*+)\.)?(?:New(?=[A-Z]))?(?P<type>[A-Z]\w*+)"
_DECLARATIONS = [
    re.compile(rf"\b(?P<name>\w++) *+(?::=|\??:|=) *+(?:new |&mut |[&\"'])?{_TYPE}"),
    re.compile(rf"\b{_TYPE}(?:<[^;=()\n]{{1,80}}>)?[ *&]++(?P<name>[a-z_]\w*+) *+[=;,):]"),
    re.compile(r"\b(?P<name>\w++) \*?(?:(?P<module>\w++)\.)?(?P<type>\w++)(?=[,)]|\r?$)", re.M),
]


class Reference(NamedTuple):
    name: str
    qualifier: str
    """The word before the dot, as `cache` in `self.cache.get`. Empty for a bare name."""
    line: int
    in_import: bool = False


def references(path: str, text: str, names: Collection[str]) -> list[Reference]:
    language = language_of(path)
    if not (language and names):
        return []
    nodes = parse(language, text).find_all(regex=rf"\A(?:{'|'.join(map(re.escape, names))})\z")
    found = (_reference(node) for node in nodes if node.kind().endswith(_NAME_KINDS))
    return list(dict.fromkeys(filter(None, found)))


def references_on(path: str, text: str, lines: Mapping[int, str], most: int) -> list[Reference]:
    """The first `most` names on these lines, each once. Those that are called come first."""
    names = list(dict.fromkeys(NAME.findall("\n".join(lines.values()))))[:most]
    found = [it for it in references(path, text, names) if it.line in lines and not it.in_import]
    found.sort(key=lambda it: f"{it.name}(" not in lines[it.line])
    distinct: dict[tuple[str, str], Reference] = {}
    for reference in found:
        distinct.setdefault((reference.qualifier, reference.name), reference)
    return list(distinct.values())


def _reference(node: "SgNode") -> Reference | None:
    above, before = node.parent(), node.prev()
    if above is None or not node.is_leaf():
        return None
    if any(_IMPORTING.search(it.kind()) for it in node.ancestors()[:3]):
        return Reference(node.text(), "", line_of(node), in_import=True)
    if before and before.text() in _ACCESS:
        receiver = before.prev() or above.prev()
        word = _LAST_WORD.search(receiver.text()[-_MAX_QUALIFIER:]) if receiver else None
        return Reference(node.text(), word[1] if word else "?", line_of(node))
    declared = above.field("name") or above.field("declarator")
    is_declared = declared and declared.range() == node.range() and _DECLARING.search(above.kind())
    if is_declared or node.kind() in ("property_identifier", "field_identifier"):
        return None
    return Reference(node.text(), "", line_of(node))


def constants(lines: Sequence[str]) -> list[Definition]:
    """Assignments at the top of a file, and indented ones to names in capitals."""
    found = []
    for number, line in enumerate(lines, 1):
        if match := _CONSTANT.match(line):
            last, depth = number, _depth(line)
            while depth > 0 and last < min(len(lines), number + _MAX_CONSTANT_LINES):
                last, depth = last + 1, depth + _depth(lines[last])
            name = match["name"] or match["member"]
            found.append(Definition(name, name, number, last, ""))
    return found


def _depth(line: str) -> int:
    return sum(map(line.count, "([{")) - sum(map(line.count, ")]}"))


def declared_types(path: str, text: str) -> dict[str, list[tuple[str, str]]]:
    """For each variable's name, the (module, type) pairs that it is given anywhere in the file."""
    found: dict[str, dict[tuple[str, str], None]] = defaultdict(dict)
    for pattern in _DECLARATIONS[: 3 if language_of(path) == "go" else 2]:
        for match in pattern.finditer(text):
            found[match["name"]][match["module"] or "", match["type"]] = None
    return {name: list(types) for name, types in found.items()}


def is_type(definition: Definition) -> bool:
    return bool(_TYPE_HEADER.search(definition.signature.partition("(")[0]))


def reachable(found: Sequence[Definition], line: int) -> Definition | None:
    """The innermost definition around a line that code elsewhere can name."""
    around = [one for one in found if one.first_line <= line <= one.last_line]
    return next((one for one in around if not is_type(one)), around[-1] if around else None)


def symbol(definition: Definition) -> str:
    """`name`, or `Owner.name` for a member. A constructor goes by the name of its type."""
    *owner, name = definition.qualified_name.split(".")[-2:]
    return owner[0] if owner and name in (*CONSTRUCTORS, *owner) else ".".join([*owner, name])
