"""Reads a pull request template into its sections and boxes, and what it requires of each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from app.config.model import Requirements
from app.features.description import markdown, vocabulary, words
from app.features.description.markdown import BOLD, Line


@dataclass(eq=False, slots=True)
class Box:
    line: Line
    demanded: bool = False
    removable: bool = False


@dataclass(eq=False, slots=True)
class Choice:
    """A pick-one group that needs a tick."""

    label: str
    boxes: list[Box]


@dataclass(eq=False, slots=True)
class Section:
    heading: Line | None
    """None for whatever comes before the first heading."""
    lines: list[Line] = field(default_factory=list)
    parent: "Section | None" = None
    required: bool = False
    optional: bool = False
    core: bool = False
    prunable: bool = False
    """Its guidance invites deleting the items that do not apply."""
    boxes: list[Box] = field(default_factory=list)
    choices: list[Choice] = field(default_factory=list)

    @property
    def title(self) -> str:
        return self.heading.text if self.heading else ""

    @property
    def needs_text(self) -> bool:
        return (self.required or self.core) and not self.boxes

    def with_ancestors(self) -> Iterator["Section"]:
        section: Section | None = self
        while section:
            yield section
            section = section.parent


@dataclass(frozen=True, slots=True)
class Template:
    lines: list[Line]
    sections: list[Section]
    """The first has no heading."""


@dataclass(slots=True)
class _BoxList:
    introduction: list[Line]
    boxes: list[Box] = field(default_factory=list)


def parse(text: str, require: Requirements) -> Template:
    lines = markdown.read(text)
    sections = _split(lines)
    for section in sections[1:]:
        _label(section)
    _require_sections(sections, require.sections)
    for section in sections:
        invited = vocabulary.invites_removal([section.title, *_guidance(section)])
        section.prunable = invited or sections[0].prunable
        _read_boxes(section, all_boxes=require.all_boxes)
    _require_boxes(sections, require.boxes)
    for section in sections:
        if not section.optional and vocabulary.is_core_heading(section.title):
            section.core = True
            break
    return Template(lines, sections)


def _split(lines: Sequence[Line]) -> list[Section]:
    sections = [Section(None)]
    for line in lines:
        if line.kind != "heading":
            sections[-1].lines.append(line)
            continue
        above = (
            s for s in sections[-1].with_ancestors() if s.heading and s.heading.level < line.level
        )
        parent = next(above, None)
        # A bold line is a subheading only of a heading that has nothing else under it.
        nested = parent and (line.level != BOLD or not parent.lines)
        sections.append(Section(line, parent=parent if nested else None))
    return sections


def _sentences(lines: Sequence[Line]) -> list[str]:
    paragraphs: dict[tuple[int, str], list[str]] = {}
    for line in lines:
        if line.kind in ("text", "comment") and not line.in_box:
            paragraphs.setdefault((line.block, line.kind), []).append(line.text)
    return [found for rows in paragraphs.values() for found in words.sentences("\n".join(rows))]


def _guidance(section: Section) -> list[str]:
    """What is said of the whole section.

    A comment on a list item speaks of that item, and words between two lists of the second.
    """
    items = {line.block for line in section.lines if line.listed}
    lines = [line for line in section.lines if line.kind != "comment" or line.block not in items]
    boxes = [at for at, line in enumerate(lines) if line.kind == "box"]
    if not boxes:
        return _sentences(lines)
    closing = filter(vocabulary.points_back, _sentences(lines[boxes[-1] :]))
    return [*_sentences(lines[: boxes[0]]), *closing]


def _label(section: Section) -> None:
    guidance = _guidance(section)
    section.required = vocabulary.heading_says_required(section.title) or any(
        vocabulary.says_required(said) or vocabulary.requires_by_name(said, section.title)
        for said in guidance
    )
    section.optional = not section.required and (
        any(vocabulary.says_optional(above.title) for above in section.with_ancestors())
        or vocabulary.guidance_says_optional(guidance)
    )


def _box_lists(section: Section) -> list[_BoxList]:
    lists: list[_BoxList] = []
    before: list[Line] = []
    for line in section.lines:
        if line.kind == "box":
            if not lists or any(map(_starts_a_list, before)):
                lists.append(_BoxList(before))
            lists[-1].boxes.append(Box(line))
            before = []
        elif not line.in_box:
            before.append(line)
    return lists


def _starts_a_list(line: Line) -> bool:
    if line.kind == "comment":
        return _excuses(line.text) or vocabulary.says_choose_one(line.text)
    return line.kind == "text"


def _excuses(introduction: str) -> bool:
    return (
        vocabulary.is_conditional(introduction)
        or vocabulary.says_optional(introduction)
        or vocabulary.is_for_reviewers(introduction)
    )


def _introducing_lines(found: _BoxList) -> list[str]:
    """The last visible sentence above a list, and a last comment that is a single sentence."""
    visible = _sentences([line for line in found.introduction if line.kind == "text"])[-1:]
    hidden = _sentences([line for line in found.introduction[-1:] if line.kind == "comment"])
    candidates = visible + (hidden if len(hidden) == 1 else [])
    # "Remove an item if it does not apply" is no condition on the list.
    return [line for line in candidates if not vocabulary.invites_removal([line])]


def _read_boxes(section: Section, *, all_boxes: bool) -> None:
    excused_by_heading = any(
        _excuses(above.title) for above in section.with_ancestors() if above.heading
    )
    by_heading = Choice(section.title, [])
    lists = _box_lists(section)
    several = sum(len(found.boxes) for found in lists) > 1
    for position, found in enumerate(lists):
        section.boxes += found.boxes
        introduction = _introducing_lines(found)
        label = section.title if position == 0 else ""
        label = label or next(iter(introduction), section.title)
        required = section.required or any(map(vocabulary.says_required, introduction))
        excused = (
            section.optional
            or (excused_by_heading and not section.required)
            or any(map(_excuses, introduction))
        )
        if several and vocabulary.names_kind_of_change(section.title):
            by_heading.boxes += found.boxes if not excused or by_heading.boxes else []
        elif _asks_for_a_choice(section, found, introduction) or _is_yes_or_no(found):
            asked = required or all_boxes or _asks_for_a_choice(section, found, introduction)
            if asked and not excused:
                section.choices.append(Choice(label or found.boxes[0].line.text, found.boxes))
        else:
            for box in found.boxes:
                box.removable = section.prunable
                box.demanded = _is_demanded(box.line, required, excused, all_boxes)
    if by_heading.boxes:
        section.choices.append(by_heading)


def _asks_for_a_choice(section: Section, found: _BoxList, introduction: Sequence[str]) -> bool:
    sentences = _sentences(found.introduction)
    # Further up, a sentence that ends in a colon introduces some other list.
    said = [text for text in sentences if not text.endswith(":")]
    said += [section.title, *introduction, *sentences[-1:]]
    told = any(vocabulary.says_choose_one(text, section.title) for text in said)
    return len(found.boxes) > 1 and (
        told or any(map(vocabulary.names_kind_of_change, introduction))
    )


def _is_yes_or_no(found: _BoxList) -> bool:
    return {"yes", "no"} <= {words.key(box.line.text).partition(" ")[0] for box in found.boxes}


def _is_demanded(box: Line, required: bool, excused: bool, all_boxes: bool) -> bool:
    labels = f"{box.text}. {box.note}"
    if box.in_box or excused or not box.text or vocabulary.says_optional(labels):
        return False
    if all_boxes:
        return True
    if vocabulary.is_conditional(box.text) or vocabulary.is_beyond_authors_control(box.text):
        return False
    return required or vocabulary.says_required(labels) or vocabulary.is_attestation(box.text)


def _require_sections(sections: list[Section], names: Sequence[str]) -> None:
    for name in names:
        wanted = words.heading_key(name)
        keys = [(section, words.heading_key(section.title)) for section in sections[1:]]
        named = [section for section, key in keys if key == wanted]
        named += [section for section, key in keys if key.startswith(f"{wanted} ")]
        if not named:
            named = [Section(Line("heading", name.lstrip("# "), -1, level=2))]
            sections += named
        named[0].required, named[0].optional = True, False


def _require_boxes(sections: list[Section], names: Sequence[str]) -> None:
    for name in names:
        wanted = words.keywords(name)
        boxes = [box for section in sections for box in section.boxes]
        named = [box for box in boxes if wanted and wanted <= words.keywords(box.line.text)]
        if not named:
            named = [Box(Line("box", name, -1, source=name))]
            sections[0].boxes += named
        closest = min(named, key=lambda box: len(box.line.text))
        closest.demanded, closest.removable = True, False
