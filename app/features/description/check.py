"""The whole description check: a pull request, its templates and settings in, a Result out."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from app.config.model import DescriptionSettings, Requirements
from app.features.description import changes, links, markdown, template, vocabulary, words
from app.features.description import filling as rules
from app.features.description.changes import Claims, claim_advice, read_claims
from app.features.description.discovery import Files, TemplateFile
from app.features.description.filling import Filling, fill
from app.features.description.links import closing_advice, related
from app.features.description.model import Exemption, Facts, Link, Problem, Result, Submission
from app.github.models import same_login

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
    for label in pull.labels:
        if label.casefold() in map(str.casefold, exempt.labels):
            return Exemption("label", label)
    for prefix in exempt.title_prefixes:
        if title.casefold().startswith(prefix.casefold()):
            return Exemption("title-prefix", prefix)
    return None


@dataclass(frozen=True, slots=True)
class _Reading:
    """All that the text alone can tell."""

    result: Result
    claims: Claims
    references: set[str]
    references_in_template: set[str]


async def check(
    pull: Submission,
    settings: DescriptionSettings,
    templates: Sequence[TemplateFile],
    facts: Facts,
    files: Files,
) -> Result:
    reading = await asyncio.to_thread(_read, pull, settings, templates)
    result = reading.result
    problems = await changes.change_problems(settings.rules, facts, files)
    advice = await claim_advice(reading.claims, facts) if settings.claims else []
    if any(map(_is_duplicate_search, result.problems)):
        found = await asyncio.to_thread(
            related,
            pull,
            reading.references,
            reading.references_in_template,
            await facts.open_pulls(),
            settings.trackers,
        )
        result = replace(result, related=tuple(found))
    return replace(result, problems=(*result.problems, *problems), advice=(*result.advice, *advice))


def _is_duplicate_search(problem: Problem) -> bool:
    return problem.kind == "unticked-box" and vocabulary.is_duplicate_search(problem.about)


def _read(
    pull: Submission, settings: DescriptionSettings, templates: Sequence[TemplateFile]
) -> _Reading:
    lines = markdown.read(pull.body)
    file, filling = _best_match(templates, lines, settings.require)
    written = _written(filling)
    targets = "\n".join(target for line in written for target in line.targets)
    text, prose = "\n".join(it.text for it in written), "\n".join(it.prose for it in written)
    backlinks = links.backlinks((pull.title or "", pull.branch, text, targets), settings.trackers)
    references = links.issues(f"{prose}\n{targets}", pull.repository)
    references |= {link.label for link in backlinks}
    problems = _problems(filling, settings.require, linked=bool(references))
    closes = settings.closing_keywords and pull.closes_issues
    result = Result(
        problems=(*problems, *changes.title_problems(pull.title, settings.rules)),
        advice=tuple(closing_advice(lines, pull.repository)) if closes else (),
        links=tuple(backlinks),
        template=Link(file.path, file.url) if file.path else None,
    )
    examples = {link.label for link in links.backlinks([file.text], settings.trackers)}
    examples |= links.issues(file.text, pull.repository)
    return _Reading(result, read_claims(filling), references, examples)


def _best_match(
    files: Sequence[TemplateFile], lines: Sequence[markdown.Line], require: Requirements
) -> tuple[TemplateFile, Filling]:
    """The template that the description is most like; among equals, the default, or the kindest."""
    parsed = [
        (file, template.parse(file.text, require)) for file in files or [TemplateFile("", "")]
    ]
    if len(parsed) > 1:
        scores = rules.resemblances([found for _, found in parsed], lines)
        parsed = [pair for pair, score in zip(parsed, scores, strict=True) if score == max(scores)]
        parsed = [pair for pair in parsed if pair[0].default] or parsed
    filled = ((file, fill(found, lines)) for file, found in parsed)
    return min(filled, key=lambda pair: len(rules.unmet(pair[1])))


def _written(filling: Filling) -> list[markdown.Line]:
    """The visible lines, without the template's own, whose references are only examples."""
    stock = {(line.text, line.targets) for line in filling.template.lines}
    visible = (line for line in filling.lines if line.kind != "comment")
    return [line for line in visible if (line.text, line.targets) not in stock]


def _problems(filling: Filling, require: Requirements, *, linked: bool) -> list[Problem]:
    if rules.is_empty(filling):
        untouched = any(line.kind != "comment" for line in filling.lines)
        return [Problem("empty-body", paste="" if untouched else rules.skeleton(filling.template))]
    problems = rules.unmet(filling)
    if require.min_words:
        count = sum(words.count(line.text) for line in filling.own_lines())
        if count < require.min_words:
            problems.append(Problem("too-short", str(count), detail=str(require.min_words)))
    if require.linked_issue and not linked:
        problems.append(Problem("no-linked-issue"))
    return problems
