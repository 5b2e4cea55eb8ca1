"""Judges a filled-in template: which demanded sections, boxes and choices are still open."""

from collections.abc import Iterator, Sequence

from app.features.description import words
from app.features.description.filling import Filling
from app.features.description.markdown import BOLD, Line
from app.features.description.result import Problem
from app.features.description.template import Choice, Section, Template

STAND_IN_WORDS = 20
"""So many words outside the template's sections do for its core description."""


def is_empty(filling: Filling) -> bool:
    return not filling.own and not any(map(filling.is_touched, filling.boxes))


def unmet(filling: Filling) -> list[Problem]:
    hidden = bool(_comments(filling.lines) - _comments(filling.template.lines))
    sections = filling.template.sections
    problems = (found for section in sections for found in _in_section(filling, section, hidden))
    return list(dict.fromkeys(problems))


def skeleton(template: Template) -> str:
    """The least Markdown that holds everything the template demands."""
    parts = []
    for section in template.sections:
        boxes = [box for choice in section.choices for box in choice.boxes]
        boxes += [box for box in section.boxes if box.demanded]
        if section.heading and (boxes or section.needs_text):
            parts.append(_heading(section.heading))
        if boxes:
            parts.append("\n".join(f"- [ ] {box.line.source}" for box in boxes))
    return "\n\n".join(parts)


def resemblances(templates: Sequence[Template], lines: Sequence[Line]) -> list[float]:
    """For each template: the lines that the description kept, weighted by the share they make."""
    ours = _marks(lines)
    marks = (_marks(template.lines) for template in templates)
    return [len(theirs & ours) ** 2 / max(len(theirs), 1) for theirs in marks]


def _marks(lines: Sequence[Line]) -> set[str]:
    keys = (
        words.heading_key(line.text) if line.kind == "heading" else words.key(line.text)
        for line in lines
    )
    return set(filter(None, keys))


def _comments(lines: Sequence[Line]) -> set[str]:
    return {words.key(line.text) for line in lines if line.kind == "comment"}


def _in_section(filling: Filling, section: Section, hidden: bool) -> Iterator[Problem]:
    """`hidden`: the author typed into a comment somewhere, and may think that it shows."""
    if section.heading and section.needs_text and not _is_filled(filling, section):
        if section in filling.present:
            yield Problem("empty-section", section.title, detail="hidden" if hidden else "")
        else:
            yield Problem("missing-section", section.title, _heading(section.heading))
    for choice in section.choices:
        if not _is_chosen(filling, section, choice):
            deleted = not any(box in filling.boxes for box in choice.boxes)
            options = "\n".join(f"- [ ] {box.line.source}" for box in choice.boxes)
            yield Problem("no-choice", choice.label, options if deleted else "")
    for box in section.boxes:
        excused = box.removable and box not in filling.boxes
        if box.demanded and not excused and not filling.is_answered(box):
            yield Problem("unticked-box", box.line.text, f"- [x] {box.line.source}")


def _is_filled(filling: Filling, section: Section) -> bool:
    if section in filling.own or section in filling.pruned:
        return True
    # A heading with nothing but subheadings under it is answered through them.
    if not section.lines and any(section in below.lineage() for below in _answered(filling)):
        return True
    outside = filling.own.get(filling.template.sections[0], ())
    return not section.required and sum(words.count(o.text) for o in outside) >= STAND_IN_WORDS


def _answered(filling: Filling) -> Iterator[Section]:
    for section in filling.template.sections:
        if section in filling.own or any(map(filling.is_touched, section.boxes)):
            yield section


def _is_chosen(filling: Filling, section: Section, choice: Choice) -> bool:
    if any(map(filling.is_ticked, choice.boxes)):
        return True
    only_list = section.heading is not None and len(choice.boxes) == len(section.boxes)
    own_options = (line for line in filling.own.get(section, ()) if line.kind == "box")
    return only_list and any(line.ticked and not line.struck for line in own_options)


def _heading(heading: Line) -> str:
    if heading.level == BOLD:
        return f"**{heading.text}**"
    return f"{'#' * heading.level} {heading.text}"
