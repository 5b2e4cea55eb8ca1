"""Tells whether a file, or anything that it imports however indirectly, has changed. Pure."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from reviewers.types.values import digest

_Edges = Mapping[str, Collection[str]]


def reach_digests(own: Mapping[str, object], imports: _Edges) -> dict[str, str]:
    """For each path, a digest of the `own` values of all that it reaches. Takes linear time."""
    edges = {path: [it for it in imports.get(path, ()) if it in own] for path in own}
    importers: defaultdict[str, list[str]] = defaultdict(list)
    for path, imported in edges.items():
        for other in imported:
            importers[other].append(path)
    # Kosaraju's algorithm: in this order, a walk finds just the files that import each other.
    seen: set[str] = set()
    order = [path for start in own for path in _walk(start, importers, seen)]
    digests: dict[str, str] = {}
    seen.clear()
    for start in reversed(order):
        if cycle := sorted(_walk(start, edges, seen)):
            below = {digests[it] for path in cycle for it in edges[path] if it in digests}
            shared = digest([(path, own[path]) for path in cycle], sorted(below))
            digests |= dict.fromkeys(cycle, shared)
    return digests


def _walk(start: str, edges: _Edges, seen: set[str]) -> Iterator[str]:
    """The unseen paths that `start` leads to, each after those that it leads to in turn."""
    if start in seen:
        return
    seen.add(start)
    stack = [(start, iter(edges[start]))]
    while stack:
        path, following = stack[-1]
        if (step := next((it for it in following if it not in seen), None)) is None:
            stack.pop()
            yield path
        else:
            seen.add(step)
            stack.append((step, iter(edges[step])))
