"""Which of ty's bad calls are truly bad: it sees neither dependencies nor what tests expect."""

import re
from collections import defaultdict
from collections.abc import Iterable

from ast_grep_py import SgNode

from reviewers.analyzers.analyzer import Alarm, Source
from reviewers.analyzers.trees import kind, parts, text
from reviewers.source.python_outline import Block, outline
from reviewers.source.syntax import select

RULES = (
    *("missing-argument", "unknown-argument", "too-many-positional-arguments"),
    *("parameter-already-assigned", "positional-only-parameter-as-kwarg"),
    *("unused-coroutine", "abstract-class-instantiation"),
)

_CLASS = re.compile(r"class[ \t]++(\w++)")
_EXPECTS_FAILURE = re.compile(r"(?i)raises|suppress|hasattr|TYPE_CHECKING")
_CATCHES = re.compile(r"except[^:]*(?:Import|ModuleNotFound|Attribute|Type)Error")
_PLAIN_DECORATOR = re.compile(r"@(?:\w+\.)?(?:dataclass|final|total_ordering|runtime_checkable)\b")
_ABSTRACT = {"ABC", "ABCMeta", "Protocol"}
_PLAIN_BASES = {*_ABSTRACT, "metaclass", "object", "Exception", "Generic", "BaseModel"}
_QUALIFIER_OR_SUBSCRIPT = re.compile(r"\b\w++\.|\[(?:[^\[\]]++|\[[^\[\]]*+\])*+\]")
_FUNCTION = re.compile(r"function `(\w+)`")


class Classes:
    """What the classes of some files are made of, by their bare names."""

    def __init__(self, sources: Iterable[Source]) -> None:
        self._homes: defaultdict[str, set[Source]] = defaultdict(set)
        self._blocks: dict[Source, dict[str, list[Block]]] = {}
        for source in sources:
            for name in _CLASS.findall(source.text):
                self._homes[name].add(source)

    def is_reshaped(self, name: str) -> bool:
        """Whether a decorator or a metaclass may have given it another constructor."""
        return any(_reshapes(block) for one in self._lineage(name) for block in self._named(one))

    def has_foreign_base(self, name: str) -> bool:
        """A framework's base class can turn methods into something else."""
        return bool(self._named(name)) and not all(
            map(self._named, self._lineage(name) - _PLAIN_BASES)
        )

    def is_abstract(self, name: str) -> bool:
        """`abstractmethod` alone does not stop a class from being instantiated."""
        return not _ABSTRACT.isdisjoint(self._lineage(name))

    def _lineage(self, name: str) -> set[str]:
        found, fresh = set[str](), {name}
        while fresh:
            found |= fresh
            bases = " ".join(_bases(block) for one in fresh for block in self._named(one))
            fresh = set(re.findall(r"\w+", bases)) - found
        return found

    def _named(self, name: str) -> list[Block]:
        """A file is outlined only once one of its classes is asked for."""
        homes = self._homes.get(name, set())
        for source in homes - self._blocks.keys():
            by_name = self._blocks[source] = {}
            for block in outline(source.text).blocks:
                if block.is_class:
                    by_name.setdefault(block.name, []).append(block)
        return [block for source in homes for block in self._blocks[source].get(name, ())]


def _bases(block: Block) -> str:
    return _QUALIFIER_OR_SUBSCRIPT.sub("", block.signature.partition("(")[2])


def _reshapes(block: Block) -> bool:
    has_metaclass = "metaclass" in _bases(block) and "ABCMeta" not in _bases(block)
    return has_metaclass or not all(map(_PLAIN_DECORATOR.match, block.decorators))


def _lines(node: SgNode) -> range:
    return range(node.range().start.line + 1, node.range().end.line + 2)


def credible(source: Source, alarms: list[Alarm], classes: Classes) -> list[Alarm]:
    root = source.tree()
    guarded = _guarded_lines(root)
    # What each line calls, by the last part of its name.
    doubtful, trusted = defaultdict[int, set[str]](set), defaultdict[int, set[str]](set)
    alarmed = {alarm.line for alarm in alarms}
    for call in select(root, "call"):
        if lines := alarmed.intersection(_lines(call)):
            callees = doubtful if _is_doubtful(call, classes) else trusted
            for line in lines:
                callees[line].add(text(call, "function").rpartition(".")[2])

    def holds(alarm: Alarm) -> bool:
        if alarm.line in guarded or "`object.__" in alarm.detail:
            return False
        if alarm.code == "abstract-class-instantiation":
            return classes.is_abstract(alarm.detail.split("`")[1])
        if alarm.code not in RULES or alarm.line not in doubtful:
            return True
        named = _FUNCTION.search(alarm.detail)
        return named is not None and named[1] in trusted[alarm.line] - doubtful[alarm.line]

    return list(filter(holds, alarms))


def _is_doubtful(call: SgNode, classes: Classes) -> bool:
    owner, _, callee = text(call, "function").rpartition(".")
    return (
        kind(call, "function") not in ("identifier", "attribute")
        or any(one.kind() == "list_splat" for one in parts(call.field("arguments")))
        or classes.is_reshaped(callee)
        or classes.has_foreign_base(owner)
        or (not owner and callee != "cls" and _is_parameter(callee, call))
    )


def _is_parameter(name: str, use: SgNode) -> bool:
    """Then only an annotation says what it takes, and nothing enforces that."""
    lists = (text(outer, "parameters") for outer in use.ancestors())
    return any(re.search(rf"[(,]\s*{re.escape(name)}\s*:", one) for one in lists)


def _guarded_lines(root: SgNode) -> set[int]:
    """Where the code expects a call or an import to fail."""
    lines: set[int] = set()
    for node in select(root, "try_statement with_statement if_statement"):
        body = node.field("body") or node.field("consequence")
        if node.kind() == "try_statement":
            guards = any(_CATCHES.match(clause.text()) for clause in node.children())
        else:
            guards = any(_EXPECTS_FAILURE.search(part.text()) for part in node.children()[1:2])
        if body and guards:
            lines.update(_lines(body))
    return lines
