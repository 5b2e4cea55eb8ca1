"""The whole description check: a pull request, its templates and settings in, a Result out."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from app.config.model import DescriptionSettings, OptInRules, Requirements, title_matcher
from app.features.description import bots, changes, links, markdown, template, vocabulary, words
from app.features.description.discovery import Files, TemplateFile
from app.features.description.filling import (
    FilledTemplate,
    fill,
    is_empty,
    similarities,
    skeleton,
    unmet_requirements,
)
from app.features.description.model import Exemption, Facts, Link, Problem, Result, Submission
from app.github.models import first_label, same_login

_DEPENDENCY_APPS = (
    *("dependabot", "dependabot-preview", "renovate", "depfu", "greenkeeper", "pre-commit-ci"),
    *("mend-for-github-com", "snyk-io", "scala-steward"),
)
_DEPENDENCY_BOTS = frozenset(
    {f"{name}[bot]" for name in _DEPENDENCY_APPS}
    | {"renovate-bot", "snyk-bot", "pyup-bot", "scala-steward"}
)
# What GitHub's button, `git revert` and Conventional Commits write; not "Revert to polling".
_REVERT_TITLE = re.compile(r"""revert(?:s? +["“'`]|s? +(?:pr )?#\d|(?:\([^()]*\))?!?:)""", re.I)
_REVERT_BODY = re.compile(r"reverts [\w.-]+/[\w.-]+#\d|this reverts commit [0-9a-f]{7}", re.I)


@dataclass(frozen=True, slots=True)
class _TextResult:
    """What can be checked from the text alone."""

    result: Result
    claims: changes.Claims
    references: set[str]
    references_in_template: set[str]


def exemption(pull: Submission, settings: DescriptionSettings) -> Exemption | None:
    exempt, title = settings.exempt, (pull.title or "").strip()
    if not settings.enabled:
        return Exemption("disabled")
    if exempt.dependency_bots and pull.author.lower() in _DEPENDENCY_BOTS:
        return Exemption("dependency-bot", pull.author)
    if exempt.reverts and (_REVERT_TITLE.match(title) or _REVERT_BODY.match(pull.body.lstrip())):
        return Exemption("revert")
    if same_login(pull.author, exempt.authors):
        return Exemption("author", pull.author)
    if label := first_label(pull.labels, exempt.labels):
        return Exemption("label", label)
    for prefix in exempt.title_prefixes:
        if title.casefold().startswith(prefix.casefold()):
            return Exemption("title-prefix", prefix)
    return None


async def check(
    pull: Submission,
    settings: DescriptionSettings,
    templates: Sequence[TemplateFile],
    facts: Facts,
    files: Files,
) -> Result:
    from_text = await asyncio.to_thread(_check_text, pull, settings, templates)
    result = from_text.result
    problems = await changes.change_problems(settings.rules, facts, files)
    advice = await changes.claim_advice(from_text.claims, facts) if settings.claims else []
    if any(map(_is_duplicate_search, result.problems)):
        found = await asyncio.to_thread(
            links.related,
            pull,
            from_text.references,
            from_text.references_in_template,
            await facts.open_pulls(),
            settings.trackers,
        )
        result = replace(result, related=tuple(found))
    return replace(result, problems=(*result.problems, *problems), advice=(*result.advice, *advice))


def _is_duplicate_search(problem: Problem) -> bool:
    return problem.kind == "unticked-box" and vocabulary.is_duplicate_search(problem.about)


def _check_text(
    pull: Submission, settings: DescriptionSettings, templates: Sequence[TemplateFile]
) -> _TextResult:
    lines = markdown.read(pull.body)
    file, filled = _best_match(templates, lines, settings.require)
    written = _written(lines, filled.template)
    targets = "\n".join(target for line in written for target in line.targets)
    text, prose = "\n".join(it.text for it in written), "\n".join(it.prose for it in written)
    backlinks = links.backlinks((pull.title or "", pull.branch, text, targets), settings.trackers)
    references = links.issues(f"{prose}\n{targets}", pull.repository)
    references |= {link.label for link in backlinks}
    problems = _problems(filled, settings.require, linked=bool(references))
    closes = settings.closing_keywords and pull.closes_issues
    result = Result(
        problems=(*problems, *_title_problems(pull.title, settings.rules)),
        advice=tuple(links.closing_advice(lines, pull.repository)) if closes else (),
        links=tuple(backlinks),
        template=Link(file.path, file.url) if file.path else None,
    )
    examples = {link.label for link in links.backlinks([file.text], settings.trackers)}
    examples |= links.issues(file.text, pull.repository)
    return _TextResult(result, changes.read_claims(filled), references, examples)


def _best_match(
    files: Sequence[TemplateFile], lines: Sequence[markdown.Line], require: Requirements
) -> tuple[TemplateFile, FilledTemplate]:
    """The most similar template. On a tie the default, or else the one with fewest problems."""
    parsed = [
        (file, template.parse(file.text, require)) for file in files or [TemplateFile("", "")]
    ]
    lines = bots.without_blocks(lines, [line for _, found in parsed for line in found.lines])
    if len(parsed) > 1:
        scores = similarities([found for _, found in parsed], lines)
        parsed = [pair for pair, score in zip(parsed, scores, strict=True) if score == max(scores)]
        parsed = [pair for pair in parsed if pair[0].default] or parsed
    candidates = ((file, fill(found, lines)) for file, found in parsed)
    return min(candidates, key=lambda pair: len(unmet_requirements(pair[1])))


def _written(lines: Sequence[markdown.Line], form: template.Template) -> list[markdown.Line]:
    """The visible lines, without the template's own, whose references are only examples."""
    boilerplate = {(line.text, line.targets) for line in form.lines}
    visible = (line for line in lines if line.kind != "comment")
    return [line for line in visible if (line.text, line.targets) not in boilerplate]


def _problems(filled: FilledTemplate, require: Requirements, *, linked: bool) -> list[Problem]:
    if is_empty(filled):
        untouched = any(line.kind != "comment" for line in filled.lines)
        return [Problem("empty-body", paste="" if untouched else skeleton(filled.template))]
    problems = unmet_requirements(filled)
    if require.min_words:
        count = sum(words.count(line.text) for line in filled.own_lines())
        if count < require.min_words:
            problems.append(Problem("too-short", str(count), detail=str(require.min_words)))
    if require.linked_issue and not linked:
        problems.append(Problem("no-linked-issue"))
    return problems


def _title_problems(title: str | None, rules: OptInRules) -> list[Problem]:
    pattern = rules.title_pattern
    if title is None or not pattern or title_matcher(pattern).isinstance_python(title.strip()):
        return []
    return [Problem("title-pattern", title, detail=pattern)]
