"""Splits a change into batches of related files, and decides which lenses read each."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from reviewers.lenses.catalog import Lens
from reviewers.lenses.listing import GAP, Section
from reviewers.lenses.risk import Risk, risk_of
from reviewers.source.lens_files import NATIVE
from reviewers.types.settings import Effort, Models, ReviewRules

_BATCH_SIZE = 48_000
_MIN_SPLIT_SIZE = 600
_TEST_AFFIX = re.compile(r"^test_|_(test|spec)$|(?<=[a-z])Tests?$")


@dataclass(frozen=True, slots=True)
class Pass:
    """The lenses that share one model call."""

    model: str
    lenses: tuple[Lens, ...]


@dataclass(frozen=True, slots=True)
class Batch:
    sections: Sequence[Section]
    effort: Effort
    passes: Sequence[Pass]

    @property
    def size(self) -> int:
        return _size_of(self.sections)


def plan(
    sections: Sequence[Section], lenses: Sequence[Lens], rules: ReviewRules, models: Models
) -> list[Batch]:
    """The riskiest batch is first.

    Files share a batch only under the same rules, so no lens reads where it is switched off.
    """
    risks = {section.path: risk_of(section, rules) for section in sections}
    by_rules: dict[tuple[Effort, tuple[Lens, ...]], list[Section]] = {}
    for section in sections:
        here = rules.for_path(section.path)
        enabled = tuple(lens for lens in lenses if here.runs(lens.name))
        by_rules.setdefault((here.effort, enabled), []).append(section)
    planned = []
    for (effort, enabled), group in by_rules.items():
        for batch in _batches(_by_relation(group, risks)):
            if wanted := [lens for lens in enabled if any(map(lens.applies, batch))]:
                planned.append(Batch(batch, effort, _passes(wanted, effort, models)))
    return sorted(planned, key=lambda batch: min(risks[it.path] for it in batch.sections))


def _passes(lenses: Sequence[Lens], effort: Effort, models: Models) -> list[Pass]:
    shared: dict[tuple[str, str], list[Lens]] = {}
    for lens in lenses:
        alone = effort == "thorough" or lens.name == NATIVE
        model = models.by_lens.get(lens.name, models.default)
        shared.setdefault((model, lens.name if alone else ""), []).append(lens)
    return [Pass(model, tuple(group)) for (model, _), group in shared.items()]


def halves(sections: Sequence[Section]) -> Sequence[Sequence[Section]]:
    """Two smaller batches with the same rows, or none if splitting cannot help."""
    if _size_of(sections) < _MIN_SPLIT_SIZE:
        return ()
    if len(sections) > 1:
        return sections[: len(sections) // 2], sections[len(sections) // 2 :]
    return [[half] for half in _split(sections[0])] if len(sections[0].rows) > 1 else ()


def _batches(sections: Sequence[Section]) -> list[list[Section]]:
    """Batches of about equal size, so that no prompt is spent on a tiny remainder."""
    parts = [
        replace(part, part=number)
        for section in sections
        for number, part in enumerate(_within(section, _BATCH_SIZE))
    ]
    total = _size_of(parts)
    share = total / math.ceil(total / _BATCH_SIZE) if parts else 0
    packed: list[list[Section]] = []
    filled = 0
    for part in parts:
        if not packed or filled >= share or filled + part.size > _BATCH_SIZE * 1.25:
            packed.append([])
            filled = 0
        packed[-1].append(part)
        filled += part.size
    return packed


def _size_of(sections: Iterable[Section]) -> int:
    return sum(section.size for section in sections)


def _within(section: Section, size: int) -> Iterator[Section]:
    if section.size <= size or len(section.rows) < 2:
        yield section
    else:
        for half in _split(section):
            yield from _within(half, size)


def _split(section: Section) -> tuple[Section, Section]:
    """Between hunks where that is near the middle, else between lines."""
    count = len(section.rows)
    central = range(max(1, count // 4), count * 3 // 4)
    gaps = (index for index in central if section.rows[index].startswith(GAP))
    cut = min(gaps, key=lambda index: abs(index - count // 2), default=count // 2)
    return replace(section, rows=section.rows[:cut]), replace(section, rows=section.rows[cut:])


def _by_relation(sections: Sequence[Section], risks: Mapping[str, Risk]) -> list[Section]:
    """By risk, then as in the tree, with each test just after the file that it is named for."""
    subjects = {_stem(p.path): p.path for p in sections if not _TEST_AFFIX.search(_stem(p.path))}

    def position(section: Section) -> tuple[Risk, str, bool, str]:
        stem = _stem(section.path)
        subject = section.path
        if _TEST_AFFIX.search(stem):
            subject = subjects.get(_TEST_AFFIX.sub("", stem), subject)
        return risks[subject], subject, subject != section.path, section.path

    return sorted(sections, key=position)


def _stem(path: str) -> str:
    return PurePosixPath(path).stem.replace(".", "_")
