"""Where a file's code, as opposed to its comments and strings, refers to a name."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import accumulate, islice, pairwise
from typing import TYPE_CHECKING, NamedTuple

from reviewers.git.text import split_lines
from reviewers.source.imports import Import, imports
from reviewers.source.python_outline import statements_at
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
_WORD_PART = re.compile(r"\w")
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
_MAX_DECLARATION = 200
_MAX_MENTIONS = 200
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


def references(
    path: str, text: str, names: Collection[str], lines: Collection[int] = ()
) -> list[Reference]:
    """With `lines`, those elsewhere may be left out."""
    language = language_of(path)
    if not (language and names):
        return []
    any_name = "|".join(map(re.escape, names))
    if language == "python":
        # Parsing costs ten times as much as finding the statements that need it.
        found_at = {
            at for span in _spans(text, lines) for name in names for at in _words(name, text, *span)
        }
        mentions = (at for at in sorted(found_at) if not text.endswith("def ", 0, at))
        if not (text := statements_at(text, mentions)):
            return []
    nodes = parse(language, text).find_all(regex=rf"\A(?:{any_name})\z")
    found = (_reference(node) for node in nodes if node.kind().endswith(_NAME_KINDS))
    return list(dict.fromkeys(filter(None, found)))


def _words(name: str, text: str, start: int, end: int) -> Iterator[int]:
    """Where the name is a whole word. A pattern would take longer to compile, and to run."""
    while name and (at := text.find(name, start, end)) >= 0:
        start = at + len(name)
        if not (_WORD_PART.match(text, start) or (at and _WORD_PART.match(text, at - 1))):
            yield at


def _spans(text: str, lines: Collection[int]) -> list[tuple[int, int]]:
    """Where each run of those lines starts and ends or, without any, the whole text."""
    if not lines:
        return [(0, len(text))]
    spans = pairwise(accumulate((len(line) + 1 for line in text.split("\n")), initial=0))
    wanted = [span for number, span in enumerate(spans, 1) if number in lines]
    starts, ends = {start for start, _ in wanted}, {end for _, end in wanted}
    return list(zip(sorted(starts - ends), sorted(ends - starts), strict=True))


def references_on(path: str, text: str, lines: Mapping[int, str], most: int) -> list[Reference]:
    """The first `most` names on these lines, each once. Those that are called come first."""
    names = list(dict.fromkeys(NAME.findall("\n".join(lines.values()))))[:most]
    found = [
        it for it in references(path, text, names, lines) if it.line in lines and not it.in_import
    ]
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
        if "=" in line and (match := _CONSTANT.match(line)):
            last, depth = number, _depth(line)
            while depth > 0 and last < min(len(lines), number + _MAX_CONSTANT_LINES):
                last, depth = last + 1, depth + _depth(lines[last])
            name = match["name"] or match["member"]
            found.append(Definition(name, name, number, last, ""))
    return found


def _depth(line: str) -> int:
    return sum(map(line.count, "([{")) - sum(map(line.count, ")]}"))


def declared_types(path: str, text: str, name: str) -> list[tuple[str, str]]:
    """The (module, type) pairs that a variable is given anywhere in the file."""
    shown = "\n".join(islice(_lines_with(name, text), _MAX_MENTIONS))
    patterns = _DECLARATIONS[: 3 if language_of(path) == "go" else 2]
    found = (it for pattern in patterns for it in pattern.finditer(shown) if it["name"] == name)
    return list(dict.fromkeys((it["module"] or "", it["type"]) for it in found))


def _lines_with(name: str, text: str) -> Iterator[str]:
    """Of a long line, only the part around the first mention."""
    done = 0
    while (at := next(_words(name, text, done, len(text)), None)) is not None:
        done = end if (end := text.find("\n", at)) >= 0 else len(text)
        near = text[max(at - _MAX_DECLARATION, 0) : done]
        yield near.rpartition("\n")[2][: 2 * _MAX_DECLARATION]


def imports_and_constants(path: str, text: str) -> tuple[list[Import], list[Definition]]:
    return list(dict.fromkeys(imports(path, text))), constants(split_lines(text))


def is_type(definition: Definition) -> bool:
    return bool(_TYPE_HEADER.search(definition.signature.partition("(")[0]))


def reachable(around: Sequence[Definition]) -> Definition | None:
    """The innermost of the definitions around a line that code elsewhere can name."""
    return next((one for one in around if not is_type(one)), around[-1] if around else None)


def symbol(definition: Definition) -> str:
    """`name`, or `Owner.name` for a member. A constructor goes by the name of its type."""
    *owner, name = definition.qualified_name.split(".")[-2:]
    return owner[0] if owner and name in (*CONSTRUCTORS, *owner) else ".".join([*owner, name])
