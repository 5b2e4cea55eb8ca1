"""The rule files that cover a change, and the sections of them that fit a prompt."""

import math
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from reviewers.git.objects import join, parent
from reviewers.lenses.sources import Sources
from reviewers.source.imports import folders_above
from reviewers.source.secrets import mask
from reviewers.types.settings import matches

_FOR_REVIEWS = ("REVIEW.md", ".cursor/BUGBOT.md")
_NAMES = (*_FOR_REVIEWS, "AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md")
_COPILOT = ".github/copilot-instructions.md"
_COPILOT_FOLDER = ".github/instructions"
_CURSOR_FOLDER = ".cursor/rules"
_MAX_FILES = 200
_MAX_HOPS = 4
_MAX_TEXT = 200_000
_MAX_GLOBS = 100
_SECTION_SIZE = 1_500

_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*$", re.S | re.M)
_FIELD = re.compile(r"^(\w+)[ \t]*:(.*(?:\n[ \t-].*)*)", re.M)
_GLOB = re.compile(r"""(?>\{[^{}]*+\}|\[[^\[\]"',]++\]|[^\s,"'\[\]])++""")
_BRACES = re.compile(r"\{([^{}]*)\}")
_CODE = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|`[^`\n]*`", re.S | re.M)
_IMPORT = re.compile(r"(?<!\S)@([\w./-]*\w)")
_HEADING = re.compile(r"(#{1,6}) ")
_WORD = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}")
_RULE_WORDS = "must never always avoid forbidden required security review"


@dataclass(frozen=True)
class Guideline:
    path: str
    text: str
    folder: str = ""
    globs: tuple[str, ...] = ()
    """With `folder`, the files that it covers. None means all in the folder."""
    about: str = ""
    """If set, it applies only to a change that has to do with this."""

    def covers(self, path: str) -> bool:
        prefix = join(self.folder, "")
        if not path.startswith(prefix):
            return False
        return not self.globs or any(
            matches(self.globs, it) for it in (path, path.removeprefix(prefix))
        )

    @cached_property
    def sections(self) -> list[str]:
        return list(_sections(mask(self.text[:_MAX_TEXT])))


async def load(sources: Sources, commit: str, paths: Collection[str]) -> list[Guideline]:
    """Those that cover any of the paths, in a stable order."""
    folders = sorted({"", *(folder for path in paths for folder in folders_above(path))})
    plain = {_COPILOT: ""} | {join(folder, name): folder for folder in folders for name in _NAMES}
    texts = await _texts(sources, commit, plain)
    found = [Guideline(path, text, plain[path]) for path, text in texts.items()]
    found += await _imported(sources, commit, found)
    rule_folders = {join(it, _CURSOR_FOLDER): it for it in folders} | {_COPILOT_FOLDER: ""}
    for under, names in (await sources.files_under(commit, rule_folders)).items():
        rules = [name for name in names if name.endswith((".md", ".mdc"))][:_MAX_FILES]
        for path, text in (await _texts(sources, commit, rules)).items():
            found += _scoped(path, text, rule_folders[under])
    # Projects often keep the same text under each agent's file name.
    distinct: dict[object, Guideline] = {}
    for one in found:
        if one.text and any(map(one.covers, paths)):
            distinct.setdefault((one.folder, one.globs, one.text), one)
    return list(distinct.values())


async def _texts(sources: Sources, commit: str, paths: Iterable[str]) -> dict[str, str]:
    texts = await sources.texts(commit, paths)
    return {path: text.replace("\r\n", "\n").strip() for path, text in texts.items()}


async def _imported(sources: Sources, commit: str, found: Sequence[Guideline]) -> list[Guideline]:
    """The files that a CLAUDE.md names as `@path`. Each covers what its importer does."""
    seen = {(one.folder, one.path) for one in found}
    importers, imported = [one for one in found if one.path.endswith("CLAUDE.md")], []
    for _ in range(_MAX_HOPS):
        named = (
            (one.folder, posixpath.normpath(join(parent(one.path), name)))
            for one in importers
            for name in _IMPORT.findall(_CODE.sub("", one.text[:_MAX_TEXT]))
        )
        wanted = [it for it in dict.fromkeys(named) if it not in seen][:_MAX_FILES]
        seen.update(wanted)
        texts = await _texts(sources, commit, (path for _, path in wanted))
        importers = [Guideline(p, texts[p], folder) for folder, p in wanted if p in texts]
        imported += importers
    return imported


def _scoped(path: str, text: str, folder: str) -> list[Guideline]:
    """A rule of Cursor's or Copilot's, unless it is one that a person must attach by hand.

    Cursor writes `globs: *.ts` without quotes, which no YAML parser takes.
    """
    front = _FRONT_MATTER.match(text)
    fields = {
        name.lower(): re.sub(r"\s#.*", "", value).strip()
        for name, value in _FIELD.findall(front[1] if front else "")
    }
    rule = Guideline(path, text[front.end() if front else 0 :].strip(), folder)
    if path.startswith(_COPILOT_FOLDER):
        # Unlike in `.gitignore`, `*.py` is only for the root.
        globs = tuple(it if "/" in it else f"/{it}" for it in _globs(fields.get("applyto", "")))
        excluded = "code-review" in fields.get("excludeagent", "")
        wanted = globs and path.endswith(".instructions.md") and not excluded
        return [replace(rule, globs=globs)] if wanted else []
    if fields.get("alwaysapply", "").strip("\"'").lower() == "true":
        return [rule]
    if globs := _globs(fields.get("globs", "")):
        return [replace(rule, globs=globs)]
    about = fields.get("description", "").strip("\"'")
    return [replace(rule, about=about)] if about else []


def _globs(value: str) -> tuple[str, ...]:
    """From a list, or from text with commas. `*.{ts,tsx}` is two."""
    pending, found = [glob for glob in _GLOB.findall(value) if glob != "-"], list[str]()
    while pending and len(found) < _MAX_GLOBS:
        glob = pending.pop(0)
        if braces := _BRACES.search(glob):
            before, after = glob[: braces.start()], glob[braces.end() :]
            pending[:0] = (before + option.strip() + after for option in braces[1].split(","))
        else:
            found.append(glob.removeprefix("./"))
    return tuple(found)


def choose(
    guidelines: Sequence[Guideline], change: str, size: int
) -> tuple[Mapping[Guideline, Sequence[str]], bool]:
    """The sections of each to show, and whether any was left out. `change` is its paths and lines.

    If not all fit, rules written for reviewers come first, then those that share the most unusual
    words with the change.
    """
    words = _words(change)
    wanted = [one for one in guidelines if not one.about or _words(one.about) & words]
    sections = {(one, at): _words(text) for one in wanted for at, text in enumerate(one.sections)}
    counts = Counter(word for found in sections.values() for word in found)

    def relevance(key: tuple[Guideline, int]) -> tuple[bool, float]:
        one, found = key[0], sections[key]
        shared = sum(math.log(1 + len(sections) / counts[it]) for it in sorted(found & words))
        score = (1 + shared + len(found & _words(_RULE_WORDS))) / math.sqrt(len(found) + 10)
        return one.path.endswith(_FOR_REVIEWS), score * (2 if one.folder or one.globs else 1)

    chosen = set()
    for one, at in sorted(sections, key=relevance, reverse=True):
        if len(one.sections[at]) <= size:
            size -= len(one.sections[at])
            chosen.add((one, at))
    shown = {
        one: [it for at, it in enumerate(one.sections) if (one, at) in chosen] for one in wanted
    }
    return {one: texts for one, texts in shown.items() if texts}, len(chosen) < len(sections)


def _words(text: str) -> set[str]:
    return {word.lower().removesuffix("s") for word in _WORD.findall(text)}


def _sections(text: str) -> Iterator[str]:
    """Split at headings, and a long section between lines, each part under its heading again."""
    heading, body, in_code = "", "", False
    for line in text.split("\n"):
        in_code ^= line.lstrip().startswith(("```", "~~~"))
        if not in_code and _HEADING.match(line) and len(line) < _SECTION_SIZE:
            if body.strip():
                yield f"{heading}{body}".strip()
            # A heading with no text of its own stays with the next.
            heading, body = f"{'' if body.strip() else heading[-_SECTION_SIZE:]}{line}\n", ""
            continue
        for at in range(0, len(line) or 1, _SECTION_SIZE):
            piece = line[at : at + _SECTION_SIZE]
            if body.strip() and len(body) + len(piece) > _SECTION_SIZE:
                yield f"{heading}{body}".strip()
                body = ""
            body += f"{piece}\n"
    if rest := f"{heading}{body}".strip():
        yield rest
