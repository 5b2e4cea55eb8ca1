"""GitHub Actions: workflows that an outsider can take over, or that cannot run."""

import re
from collections.abc import Iterator, Mapping

import yaml

from reviewers.analyzers.analyzer import Analyzer, Diagnostic, Source, comment_waiver
from reviewers.analyzers.execution import file_by_file
from reviewers.analyzers.yaml_nodes import descendants, documents, entries, items, pairs, scalar
from reviewers.types.findings import Severity

Fields = Mapping[str, yaml.Node]

_PATH = re.compile(r"\.github/workflows/[^/]+\.ya?ml|(?:.+/)?action\.ya?ml")
# These run with the repository's secrets, on an event that anyone can cause.
_PRIVILEGED = {"pull_request_target", "workflow_run", "issues", "issue_comment", "discussion"}
_PRIVILEGED |= {"discussion_comment"}
_EXPRESSION = re.compile(r"\$\{\{((?>[^{}]|\{\d\}){1,1000}+)\}\}")
_BRANCH = r"head_ref|event\.(?:pull_request\.head\.(?:ref|label)|workflow_run\.head_branch)"
_FREE_TEXT = (
    r"event\.(?:(?:issue|pull_request|discussion)\.(?:title|body)|(?:comment|review)\.body"
    r"|(?:(?:workflow_run\.)?head_commit|commits(?:\.\*|\[\d+\]))"
    r"\.(?:message|author\.(?:name|email))"
    r"|workflow_run\.display_title|pages(?:\.\*|\[\d+\])\.page_name)"
)
_UNTRUSTED = re.compile(rf"github\.(?:(?P<branch>{_BRANCH})|{_FREE_TEXT})\b", re.I)
# These yield only true or false, so their operands do not reach the script.
_BOOLEAN = re.compile(
    r"(?:contains|startsWith|endsWith)\([^()]*\)|[\w.]++ *(?:[=!]= *[\w.]*|&&)|([\w.]++)", re.I
)
_PULL_REQUEST_CODE = re.compile(r"pull_request\.(?:head\.|merge_commit_sha)|head_ref|refs/pull/")
_GH_CHECKOUT = re.compile(r"\bgh pr checkout\b")
_GATE = re.compile(r"label|head\.repo|author_association|actor|\.login|merged|needs\.|event_name")
_BUILDS = re.compile(
    r"(?:^|[;&|])[ \t]*(?:\./|(?:npm|npx|yarn|pnpm|bun|node|make|pip3?|python3?|pytest|tox|uv"
    r"|poetry|go|cargo|mvn|gradle|bundle|rake|bash|sh|docker|dotnet|composer)\b)",
    re.M,
)
_REFERENCE = re.compile(r"(?<![\w.-])(needs|steps)\.([\w-]+)\.")


def _check(source: Source) -> Iterator[Diagnostic]:
    try:
        workflow = entries(next(iter(documents(source)), None))
    except (yaml.YAMLError, RecursionError):
        return  # The YAML analyzer reports it.
    on = workflow.get("on")
    triggers = {scalar(on), *entries(on), *map(scalar, items(on))}
    jobs = pairs(workflow.get("jobs"))
    names = {scalar(name).lower() for name, _ in jobs}
    for name, job in jobs:
        yield from _structure(source, name, entries(job), names)
        yield from _references(source, job)
        if "pull_request_target" in triggers:
            yield from _untrusted_checkout(source, entries(job))
    holders = [workflow.get("runs"), *(job for _, job in jobs)]
    steps = {id(step): step for one in holders for step in items(entries(one).get("steps"))}
    for step in steps.values():
        yield from _injections(source, entries(step), bool(triggers & _PRIVILEGED))


def _diagnostic(
    source: Source, node: yaml.Node, code: str, detail: str, severity: Severity = "important"
) -> Diagnostic:
    return Diagnostic(
        source.path, source.line_at(node.start_mark.index), code, severity, detail, detail
    )


def _expressions(source: Source, node: yaml.Node) -> Iterator[tuple[int, str]]:
    """The line and the code, without its strings, of each `${{ }}` in a scalar."""
    for match in _EXPRESSION.finditer(source.text, node.start_mark.index, node.end_mark.index):
        yield source.line_at(match.start()), re.sub("'[^']*'", "", match[1])


def _injections(source: Source, step: Fields, privileged: bool) -> Iterator[Diagnostic]:
    script = step.get("run")
    if scalar(step.get("uses")).startswith("actions/github-script@"):
        script = entries(step.get("with")).get("script")
    for line, code in _expressions(source, script) if script else ():
        passed_on = _BOOLEAN.sub(r"\1", code)
        if value := _UNTRUSTED.search(passed_on):
            minor: Severity = "suggestion" if value["branch"] else "important"
            severity: Severity = "critical" if privileged else minor
            yield Diagnostic(source.path, line, "script-injection", severity, value[0], value[0])


def _untrusted_checkout(source: Source, job: Fields) -> Iterator[Diagnostic]:
    steps = [entries(step) for step in items(job.get("steps"))]
    builds = [
        index
        for index, step in enumerate(steps)
        if _BUILDS.search(scalar(step.get("run"))) or scalar(step.get("uses")).startswith("./")
    ]
    for index, step in enumerate(steps):
        options = entries(step.get("with"))
        if scalar(step.get("uses")).startswith("actions/checkout@"):
            node, pattern = options.get("ref"), _PULL_REQUEST_CODE
        else:
            node, pattern = step.get("run"), _GH_CHECKOUT
        if node and pattern.search(scalar(node)):
            conditions = scalar(job.get("if")) + scalar(step.get("if"))
            gated = "environment" in job or "path" in options or _GATE.search(conditions)
            runs_it = bool(builds) and builds[-1] >= index and not gated
            severity: Severity = "critical" if runs_it else "suggestion"
            yield _diagnostic(source, node, "untrusted-checkout", "", severity)


def _needs(job: Fields) -> list[yaml.Node]:
    needs = job.get("needs")
    return [needs] if needs and scalar(needs) else items(needs)


def _structure(
    source: Source, name: yaml.Node, job: Fields, jobs: set[str]
) -> Iterator[Diagnostic]:
    for need in _needs(job):
        if scalar(need).lower() not in jobs:
            yield _diagnostic(source, need, "unknown-needs", scalar(need))
    if not job.keys() & {"runs-on", "uses", "<<"}:
        yield _diagnostic(source, name, "no-runner", scalar(name))
    for step in items(job.get("steps")):
        if entries(step).keys() >= {"run", "uses"}:
            yield _diagnostic(source, step, "run-and-uses", "")


def _references(source: Source, job: yaml.Node) -> Iterator[Diagnostic]:
    fields = entries(job)
    ids = (entries(node).get("id") for node in descendants(job))
    known = {
        "needs": {scalar(node).lower() for node in _needs(fields)},
        "steps": {scalar(node).lower() for node in ids},
    }
    for node in filter(scalar, descendants(job)):
        for line, code in _expressions(source, node):
            for context, name in _REFERENCE.findall(code):
                if name.lower() not in known[context]:
                    detail = f"{context}.{name}"
                    yield Diagnostic(
                        source.path, line, "empty-reference", "suggestion", detail, detail
                    )


ANALYZER = Analyzer(
    "workflows",
    reads=lambda source: bool(_PATH.fullmatch(source.path)),
    scan=file_by_file(_check),
    codes=lambda: (
        *("script-injection", "untrusted-checkout", "unknown-needs"),
        *("no-runner", "run-and-uses", "empty-reference"),
    ),
    waives=comment_waiver(r"# ?zizmor: ?ignore"),
)
