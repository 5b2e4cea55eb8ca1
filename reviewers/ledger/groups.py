"""Which of an analyzer's new findings are shown as one.

Each repeat stays an entry of its own, and is followed, fixed and settled by itself. A group never
gains a repeat from a later review, so a dismissal covers only what a report has shown.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

from reviewers.types.findings import ANALYZERS, Finding

_FEWEST = 4
_MOST_LISTED = 21
"""A report lists this many of a finding's places. Any further one must be a copy of those."""


def first_of_group(findings: Sequence[Finding]) -> dict[int, int]:
    """For the index of each finding that is in a group, the index of the group's first."""
    codes = defaultdict[Hashable, dict[str, int]](dict)
    firsts, leaders = dict[Hashable, int](), dict[int, int]()
    for index, it in enumerate(findings):
        # Each credential must be revoked by itself.
        if it.lens == ANALYZERS and it.serious and not (it.needs_revoking or it.mandatory):
            kind = it.path, it.rule, it.severity, it.message
            nth_code = codes[kind].setdefault(it.evidence, len(codes[kind]))
            leaders[index] = firsts.setdefault((kind, nth_code // _MOST_LISTED), index)
    sizes = Counter(leaders.values())
    return {index: first for index, first in leaders.items() if sizes[first] >= _FEWEST}
