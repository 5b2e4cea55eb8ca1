"""Matches a description to its template, and lists the template's requirements that it misses."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from app.features.description import vocabulary, words
from app.features.description.markdown import BOLD, Line
from app.features.description.model import Problem
from app.features.description.template import Box, Choice, Section, Template

_Placed = tuple[Section, Line]


_MIN_FREE_TEXT_WORDS = 20
"""This many words outside the template's sections can replace its main section. If the template
marks no section required, any text can."""
_NO_ANSWER = ("", "tbd", "tba", "todo", "wip", "workinprogress", "tobedetermined")
"""As `_normalized` spells them."""


@dataclass(frozen=True, slots=True)
class FilledTemplate:
    template: Template
    lines: Sequence[Line]
    present: set[Section]
    own: dict[Section, list[Line]]
    """The author's own text, by the section that it is in."""
    boxes: dict[Box, list[Line]]
    """The template's boxes that were kept, each with its copies in the description."""
    pruned: set[Section]
    """Answered as their guidance asks: by deleting the options that do not apply."""

    def own_lines(self) -> Iterator[Line]:
        return (line for lines in self.own.values() for line in lines)

    def is_ticked(self, box: Box) -> bool:
        return any(line.ticked and not line.struck for line in self.boxes.get(box, ()))

    def is_answered(self, box: Box) -> bool:
        return any(
            line.ticked or is_marked_not_applicable(line, box.line)
            for line in self.boxes.get(box, ())
        )

    def is_touched(self, box: Box) -> bool:
        """Answered by the author, rather than ticked in the template already."""
        return any(
            (line.ticked and not box.line.ticked) or is_marked_not_applicable(line, box.line)
            for line in self.boxes.get(box, ())
        )


def fill(template: Template, lines: Sequence[Line]) -> FilledTemplate:
    headings = _find_headings(template, lines)
    placed = list(_place(template, lines, headings))
    boxes = _match_boxes(template, placed)
    kept = {id(line) for copies in boxes.values() for line in copies}
    own: dict[Section, list[Line]] = defaultdict(list)
    for section, line in _without_boilerplate(template, placed):
        if id(line) not in kept:
            own[section].append(line)
    present = {section for section, _ in headings.values()}
    return FilledTemplate(template, lines, present, dict(own), boxes, _pruned(template, placed))


def is_empty(filled: FilledTemplate) -> bool:
    return not filled.own and not any(map(filled.is_touched, filled.boxes))


def unmet_requirements(filled: FilledTemplate) -> list[Problem]:
    hidden = bool(_comments(filled.lines) - _comments(filled.template.lines))
    sections = filled.template.sections
    problems = (found for section in sections for found in _in_section(filled, section, hidden))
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


def similarities(templates: Sequence[Template], lines: Sequence[Line]) -> list[float]:
    """For each template: how many of its lines the description kept, times their share of it."""
    ours = _line_keys(lines)
    marks = (_line_keys(template.lines) for template in templates)
    return [len(theirs & ours) ** 2 / max(len(theirs), 1) for theirs in marks]


def is_marked_not_applicable(line: Line, original: Line | None = None) -> bool:
    """Struck through or marked N/A, beyond what the template's own line says."""
    if line.struck and not (original and original.struck == line.struck):
        return True
    marks = vocabulary.not_applicable_marks
    return marks(line.text) > (marks(original.text) if original else 0)


def _pruned(template: Template, placed: Sequence[_Placed]) -> set[Section]:
    options = {
        section: {line.text for line in section.lines if line.kind == "text" and line.listed}
        for section in template.sections
        if section.prunable
    }
    kept: dict[Section, set[str]] = defaultdict(set)
    for section, line in placed:
        if line.text in options.get(section, ()):
            kept[section].add(line.text)
    return {section for section in kept if kept[section] != options[section]}


def _find_headings(template: Template, lines: Sequence[Line]) -> dict[int, tuple[Section, str]]:
    """By line number: the section that starts there, and any text that shares the line."""
    by_key: dict[str, list[Section]] = defaultdict(list)
    for section in template.sections[1:]:
        by_key[words.heading_key(section.title)].append(section)
    found: dict[int, tuple[Section, str]] = {}
    seen: set[Section] = set()
    for number, line in enumerate(lines):
        if line.kind == "heading" and (same_name := by_key.get(words.heading_key(line.text))):
            fresh = [section for section in same_name if section not in seen] or same_name
            section = next((s for s in fresh if s.title == line.text), fresh[0])
            found[number] = section, ""
            seen.add(section)
    absent = [s for s in template.sections[1:] if s not in seen]
    return _find_loose_headings(absent, lines, found) | found if absent else found


def _find_loose_headings(
    absent: Sequence[Section], lines: Sequence[Line], taken: dict[int, tuple[Section, str]]
) -> dict[int, tuple[Section, str]]:
    """`**Risks:** none`, `## Risks: none`, and for a demanded section `## Risks and limits`."""
    wanted = {_singular(section.title): section for section in reversed(absent)}
    demanded = [f"{key} " for key, section in wanted.items() if section.needs_text]
    found = {}
    for number, line in enumerate(lines):
        if number in taken or not (line.kind == "heading" or (line.kind == "text" and line.lead)):
            continue
        label = line.lead if line.kind == "text" else line.text.partition(":")[0]
        key, rest = _singular(label), line.text.partition(label)[2]
        if key not in wanted and line.kind == "heading":
            key = next((start[:-1] for start in demanded if key.startswith(start)), key)
        if section := wanted.pop(key, None):
            found[number] = section, rest
    return found


def _singular(heading: str) -> str:
    return " ".join(word.removesuffix("s") for word in words.heading_key(heading).split())


def _place(
    template: Template, lines: Sequence[Line], headings: dict[int, tuple[Section, str]]
) -> Iterator[_Placed]:
    section = template.sections[0]
    for number, line in enumerate(lines):
        if number in headings:
            section, rest = headings[number]
            if words.key(rest):
                yield section, replace(line, kind="text", text=rest)
        elif line.kind != "comment" and (line.kind != "heading" or _is_really_text(line)):
            yield section, line


def _is_really_text(heading: Line) -> bool:
    """A sentence set in bold, or one that a rule or a bare bullet happens to underline."""
    emphatic = heading.text.endswith((".", "!")) or vocabulary.is_short_answer(heading.text)
    return heading.underlined or (heading.level == BOLD and emphatic)


def _normalized(line: Line) -> str:
    """A line without its punctuation and spacing, for comparing it with the template's."""
    letters = words.key(line.text) or "".join(c for c in line.text if c > "\u2100")
    return (letters + "".join(line.targets)).replace(" ", "")


def _without_boilerplate(template: Template, placed: Sequence[_Placed]) -> Iterator[_Placed]:
    """Drops the template's own lines, and its paragraphs even if they were rewrapped."""
    theirs = [(line, _normalized(line)) for line in template.lines if line.kind != "comment"]
    boilerplate = {*_NO_ANSWER, *(text for _, text in theirs), *_paragraphs(theirs).values()}
    ours = [(line, _normalized(line)) for _, line in placed]
    paragraphs = _paragraphs(ours)
    placeholders = cache(lambda section: set(map(_normalized, section.lines)))
    for (section, _), (line, normalized) in zip(placed, ours, strict=True):
        if (
            normalized in boilerplate
            and line.kind != "box"
            and vocabulary.is_short_answer(line.text)
        ):
            # "None" is an answer here even if it is another section's placeholder.
            is_own = normalized not in placeholders(section)
        else:
            is_own = normalized not in boilerplate and paragraphs[line.block] not in boilerplate
        if is_own:
            yield section, line


def _paragraphs(lines: Sequence[tuple[Line, str]]) -> dict[int, str]:
    parts: dict[int, list[str]] = defaultdict(list)
    for line, normalized in lines:
        parts[line.block].append(normalized)
    return {block: "".join(texts) for block, texts in parts.items()}


def _match_boxes(template: Template, placed: Sequence[_Placed]) -> dict[Box, list[Line]]:
    """Each line goes to its most similar box, and each box keeps its most similar lines."""
    section_of = {box: section for section in template.sections for box in section.boxes}
    if not section_of:
        return {}
    most_similar = cache(_BoxIndex(list(section_of)).most_similar)
    best: dict[Box, tuple[float, list[Line]]] = {}
    for section, line in placed:
        if line.kind != "box" and not (line.kind == "text" and is_marked_not_applicable(line)):
            continue
        similarity, boxes = most_similar(line.text)
        if not boxes:
            continue
        box = min(boxes, key=lambda box: (section_of[box] is not section, box in best))
        if box not in best or similarity > best[box][0]:
            best[box] = similarity, [line]
        elif similarity == best[box][0]:
            best[box][1].append(line)
    return {box: lines for box, (_, lines) in best.items()}


class _BoxIndex:
    def __init__(self, boxes: Sequence[Box]) -> None:
        self._exact: dict[str, list[Box]] = defaultdict(list)
        self._by_word: dict[str, list[tuple[Box, frozenset[str]]]] = defaultdict(list)
        for box in boxes:
            text = box.line.text
            self._exact[words.key(text)].append(box)
            for keywords in {words.keywords(text), words.keywords(words.without_notes(text))}:
                for word in keywords:
                    self._by_word[word].append((box, keywords))
        self._order = {box: position for position, box in enumerate(boxes)}

    def most_similar(self, text: str) -> tuple[float, list[Box]]:
        if exact := self._exact.get(words.key(text)):
            return 3, exact
        said = words.keywords(text)
        scores: dict[Box, float] = {}
        for box, keywords in {entry for word in said for entry in self._by_word.get(word, ())}:
            shared = len(said & keywords)
            if shared * 2 > len(keywords):
                score = shared / len(keywords) + shared / len(said)
                scores[box] = max(score, scores.get(box, 0))
        top = max(scores.values(), default=0)
        return top, sorted((b for b in scores if scores[b] == top), key=self._order.__getitem__)


def _line_keys(lines: Sequence[Line]) -> set[str]:
    keys = (
        words.heading_key(line.text) if line.kind == "heading" else words.key(line.text)
        for line in lines
    )
    return set(filter(None, keys))


def _comments(lines: Sequence[Line]) -> set[str]:
    return {words.key(line.text) for line in lines if line.kind == "comment"}


def _in_section(filled: FilledTemplate, section: Section, hidden: bool) -> Iterator[Problem]:
    """`hidden`: the author typed into a comment somewhere, and may think that it shows."""
    if section.heading and section.needs_text and not _is_filled(filled, section):
        if section in filled.present:
            yield Problem("empty-section", section.title, detail="hidden" if hidden else "")
        else:
            yield Problem("missing-section", section.title, _heading(section.heading))
    for choice in section.choices:
        if not _is_chosen(filled, section, choice):
            deleted = not any(box in filled.boxes for box in choice.boxes)
            options = "\n".join(f"- [ ] {box.line.source}" for box in choice.boxes)
            yield Problem("no-choice", choice.label, options if deleted else "")
    for box in section.boxes:
        excused = box.removable and box not in filled.boxes
        if box.demanded and not excused and not filled.is_answered(box):
            yield Problem("unticked-box", box.line.text, f"- [x] {box.line.source}")


def _is_filled(filled: FilledTemplate, section: Section) -> bool:
    if section in filled.own or section in filled.pruned:
        return True
    # A heading with nothing but subheadings under it is answered through them.
    if not section.lines and any(section in below.with_ancestors() for below in _answered(filled)):
        return True
    outside = filled.own.get(filled.template.sections[0], ())
    if section.required or not outside:
        return False
    strict = any(other.required for other in filled.template.sections)
    return not strict or sum(words.count(line.text) for line in outside) >= _MIN_FREE_TEXT_WORDS


def _answered(filled: FilledTemplate) -> Iterator[Section]:
    for section in filled.template.sections:
        if section in filled.own or any(map(filled.is_touched, section.boxes)):
            yield section


def _is_chosen(filled: FilledTemplate, section: Section, choice: Choice) -> bool:
    if any(map(filled.is_ticked, choice.boxes)):
        return True
    only_list = len(choice.boxes) == len(section.boxes)
    own_options = _own_options(filled, section)
    return only_list and any(line.ticked and not line.struck for line in own_options)


def _own_options(filled: FilledTemplate, section: Section) -> Iterator[Line]:
    """The boxes that the author added to a list, but not to a section of their own below it."""
    if not section.heading:
        return
    own = {id(line) for line in filled.own.get(section, ())}
    name, level, left = _singular(section.title), 0, False
    for line in filled.lines:
        if line.kind == "box" and id(line) in own and not left:
            yield line
        elif line.kind == "heading" and _singular(line.text) == name:
            level, left = line.level, False
        elif line.kind == "heading" and line.level != BOLD and not line.underlined:
            left = left or line.level <= level


def _heading(heading: Line) -> str:
    if heading.level == BOLD:
        return f"**{heading.text}**"
    return f"{'#' * heading.level} {heading.text}"
