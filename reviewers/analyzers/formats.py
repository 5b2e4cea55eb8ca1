"""JSON, YAML and TOML files that do not load."""

import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import yaml

from reviewers.analyzers.analyzer import SYNTAX, Analyzer, Diagnostic, Source
from reviewers.analyzers.execution import Check, file_by_file
from reviewers.analyzers.placeholders import despite_placeholders
from reviewers.analyzers.templated import has_tag_lines, unless_explained, without_templates
from reviewers.analyzers.yaml_nodes import descendants, documents, pairs, scalar
from reviewers.source.paths import is_meant_to_be_broken, is_test
from reviewers.types.findings import Severity

_ALLOWS_COMMENTS = re.compile(
    r"(?:^|/)(?:\.(?:vscode|devcontainer|zed|cursor)/|(?:[\w.-]{0,60}[tj]sconfig[\w.-]*|\.\w+rc"
    r"|\.?devcontainer|deno|biome|turbo|rush|tslint|typedoc|api-extractor|cspell|pyrightconfig"
    r"|appsettings[\w.]*|launchSettings|language-configuration|renovate|wrangler|nx)\.json$)",
    re.I,
)
_STRICT_JSON = re.compile(r"(?:^|/)(?:package|composer)\.json$")
_STRING = r'"(?>[^"\\\n]|\\.)*+"?'
_COMMENT = re.compile(rf"({_STRING})|//.*|/\*(?s:.*?)(?:\*/|\Z)")
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[\]}}])")
_TOML_POSITION = re.compile(r" \(at (?:line (\d+), column \d+|end of document)\)")
_TOML_1_1 = re.compile(r"\\e|\\x[0-9A-Fa-f]{2}|\d\d:\d\d(?!:)|,\s*\}|\{\s*(?:#.*)?$")
# The TOML parser takes quadratic time over the parts of one key.
_HUGE_KEY = re.compile(r"^(?:[^.=\n]*+\.){500}", re.M)


def _json(source: Source) -> Iterator[Diagnostic]:
    text = source.text
    if not (error := _json_error(text)) or not text.strip():
        return
    plain = text if _STRICT_JSON.search(source.path) else _COMMENT.sub(_blank, text)
    if plain != text or _ALLOWS_COMMENTS.search(source.path):
        text = _TRAILING_COMMA.sub(_blank, plain)
        error = _json_error(text) if text.strip() else None
    if not error or not any(_json_error(line) for line in source.lines if line.strip()):
        return
    before = text[: error.pos + 1].rstrip("]}").rstrip()
    if before.endswith(",") and text[len(before) :].lstrip().startswith(("]", "}")):
        yield from _syntax_error(source, source.line_at(len(before) - 1), "Trailing comma")
    else:
        yield from _syntax_error(source, source.line_at(error.pos), error.msg.removesuffix(" at"))


def _json_error(text: str) -> json.JSONDecodeError | None:
    try:
        json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        return error
    return None


def _blank(match: re.Match[str]) -> str:
    return match[1] or " " * len(match[0])


def _yaml(source: Source) -> Iterator[Diagnostic]:
    try:
        roots = documents(source)
    except yaml.MarkedYAMLError as error:
        # An unclosed quote or a key without its colon shows only further down.
        at_start = "scanning" in (error.context or "") or "flow" in (error.context or "")
        mark = error.context_mark if at_start else error.problem_mark
        if not re.search("anchor|directive|YAML|depth", f"{error.context} {error.problem}"):
            yield from _syntax_error(
                source, source.line_at(mark.index if mark else 0), f"{error.problem}"
            )
    except yaml.reader.ReaderError:
        return  # Parsers differ in the control characters that they accept.
    else:
        for document in roots if not has_tag_lines(source) else ():
            yield from _duplicate_keys(source, document)


def _duplicate_keys(source: Source, document: yaml.Node) -> Iterator[Diagnostic]:
    for node in descendants(document):
        seen = set()
        for key, _ in pairs(node):
            if (name := scalar(key)) in seen and name not in ("", "<<"):
                line = source.line_at(key.start_mark.index)
                yield Diagnostic(source.path, line, "duplicate-key", "suggestion", name, name)
            seen.add(name)


def _toml(source: Source) -> Iterator[Diagnostic]:
    try:
        if not _HUGE_KEY.search(source.text):
            tomllib.loads(source.text)
    except tomllib.TOMLDecodeError as error:
        position = _TOML_POSITION.search(str(error))
        line = int(position[1]) if position and position[1] else len(source.lines)
        # TOML 1.1 adds escapes, short times, and inline tables of several lines.
        is_open = source.line(line).count("{") > source.line(line).count("}")
        is_newer = is_open or _TOML_1_1.search(source.line(line))
        if not (is_newer and source.text.count("{") == source.text.count("}")):
            yield from _syntax_error(source, line, _TOML_POSITION.sub("", str(error)))


def _syntax_error(source: Source, line: int, problem: str) -> Iterator[Diagnostic]:
    severity: Severity = "suggestion" if is_test(source.path) else "important"
    yield from unless_explained(source, Diagnostic(source.path, line, SYNTAX, severity, problem))


def _within_limits(check: Check, source: Source) -> Iterator[Diagnostic]:
    with suppress(RecursionError):
        yield from despite_placeholders(check, source)


def _analyzer(name: str, check: Check, *suffixes: str) -> Analyzer:
    def reads(source: Source) -> bool:
        return source.path.lower().endswith(suffixes) and not is_meant_to_be_broken(source.path)

    codes = (SYNTAX, "duplicate-key") if name == "yaml" else (SYNTAX,)
    scan = file_by_file(partial(_within_limits, check))
    return Analyzer(name, reads, scan, lambda: codes, regrade=partial(without_templates, scan))


JSON = _analyzer("json", _json, ".json")
YAML = _analyzer("yaml", _yaml, ".yml", ".yaml")
TOML = _analyzer("toml", _toml, ".toml")
