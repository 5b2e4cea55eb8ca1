"""The judge's model calls: on all of a review's candidates, and on claims that one is settled."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeVar

from reviewers.lenses.background import Background
from reviewers.lenses.context import Failed, LensContext, run_in_batches, split_on_overflow
from reviewers.lenses.listing import code_section, display_path, excerpts, overview
from reviewers.lenses.outputs import Grouping, Judgement, Judgements, Verdict, Verdicts
from reviewers.lenses.prompts import clip, notice, prompt
from reviewers.lenses.quotes import Location
from reviewers.llm.call import Call, S
from reviewers.llm.errors import ContextOverflow
from reviewers.tasks import run_all
from reviewers.types.findings import ANALYZERS, Finding
from reviewers.types.problems import Problem, ReviewError
from reviewers.types.request import Remark

# More verdicts than this may not fit in a model's output.
_MAX_CLAIMS = 50
_EXTRA_CODE_SIZE = 24_000
_OTHER_FILES_SIZE = 8_000
_MAX_EARLIER = 60
_SUMMARY_SIZE = 400

_Verdict = TypeVar("_Verdict", bound=Verdict)


@dataclass(frozen=True, slots=True)
class Claim:
    id: str
    text: str
    locations: Sequence[Location]
    """The code to show. The first is the claim's own place."""


@dataclass(frozen=True, slots=True)
class Earlier:
    """A finding that the pull request already has."""

    finding: Finding
    state: Literal["open", "dismissed", "fixed"]
    reason: str = ""


@dataclass(slots=True)
class Decision:
    """What the judge said, by the ids of the claims."""

    verdicts: dict[str, Judgement] = field(default_factory=dict)
    repeats: dict[str, Earlier | Remark] = field(default_factory=dict)
    """The earlier finding or the thread that a claim repeats."""
    same: list[tuple[str, str]] = field(default_factory=list)
    """A claim, and another that states its cause better."""
    order: list[str] = field(default_factory=list)


async def judge(
    context: LensContext, claims: Sequence[Claim], earlier: Sequence[Earlier]
) -> Decision:
    """One call, unless the claims do not fit in one. A missing verdict is recorded as a failure."""

    async def attempt(part: Sequence[Claim]) -> Decision:
        return await _judge_part(context, part, earlier)

    done = await run_all(split_on_overflow(part, attempt) for part in _parts(claims))
    outcomes = [outcome for each in done for outcome in each]
    whole = Decision()
    for part, outcome in outcomes:
        if isinstance(outcome, Failed):
            _record_failure(context, outcome.problem)
            continue
        _record_silence(context, part, outcome.verdicts)
        whole.verdicts |= outcome.verdicts
        whole.repeats |= outcome.repeats
        whole.same += outcome.same
        whole.order += outcome.order
    upheld = {label for label, it in whole.verdicts.items() if it.verdict == "upheld"}
    if sum(any(claim.id in upheld for claim in part) for part, _ in outcomes) > 1:
        grouping = await _group(context, [claim for claim in claims if claim.id in upheld])
        whole.same += [(link.id, link.same_as) for link in grouping.verdicts]
        whole.order = [*grouping.order, *whole.order]
    return whole


async def confirm(context: LensContext, claims: Sequence[Claim]) -> dict[str, Verdict]:
    """Try to refute each claim that an earlier finding no longer applies."""

    async def attempt(part: Sequence[Claim]) -> dict[str, Verdict]:
        locations = _locations(part)
        background = await context.background({path for path, _ in locations}, findings=False)
        code_text = code_section(await excerpts(context.sources, locations))
        call = _call(context, Verdicts, code_text, prompt("confirm", claims=_listed(part)))
        call = replace(call, omissions=lambda given: _omissions(part, given.verdicts))
        return _by_id(part, (await context.ask(call, background)).value.verdicts)

    verdicts: dict[str, Verdict] = {}
    for part, outcome in await run_in_batches(claims, attempt):
        if isinstance(outcome, Failed):
            _record_failure(context, outcome.problem)
        else:
            _record_silence(context, part, outcome)
            verdicts |= outcome
    return verdicts


def _parts(claims: Sequence[Claim]) -> list[Sequence[Claim]]:
    """Parts of equal size. Claims on one file stay together, and share its code."""
    ordered = sorted(claims, key=lambda claim: claim.locations[0])
    total, count = len(claims), -(-len(claims) // _MAX_CLAIMS)
    return [ordered[total * n // count : total * (n + 1) // count] for n in range(count)]


async def _judge_part(
    context: LensContext, claims: Sequence[Claim], earlier: Sequence[Earlier]
) -> Decision:
    locations, text = _locations(claims), _listed(claims)
    paths = {path for path, _ in locations}
    background = await context.background(paths, findings=False)
    labelled = _labelled(earlier, paths, background)
    task = prompt("verify", claims=text, earlier="\n".join(map(_earlier_row, labelled.items())))

    async def ask(code: Iterable[str]) -> Judgements:
        call = _call(context, Judgements, code_section(code), task)
        call = replace(call, omissions=lambda given: _omissions(claims, given.verdicts))
        return (await context.ask(call, background)).value

    sources = context.sources
    files = sources.in_scope
    rest = await overview([it for it in files if it.path not in paths], text, _OTHER_FILES_SIZE)
    ample = [*await excerpts(sources, locations, _EXTRA_CODE_SIZE), rest]
    try:
        given = await ask(ample)
    except ContextOverflow:
        # Less code is better than fewer claims at a time.
        least = [*await excerpts(sources, locations), ""]
        if least == ample:
            raise
        given = await ask(least)
    verdicts = _by_id(claims, given.verdicts)
    threads = {key: it for key, it in background.references.items() if isinstance(it, Remark)}
    known: dict[str, Earlier | Remark] = {**threads, **labelled}
    return Decision(
        verdicts,
        repeats={key: known[it.same_as] for key, it in verdicts.items() if it.same_as in known},
        same=[(key, it.same_as) for key, it in verdicts.items() if it.same_as in verdicts],
        order=[*(key for key in given.order if key in verdicts), *verdicts],
    )


async def _group(context: LensContext, claims: Sequence[Claim]) -> Grouping:
    """Group and order across the parts. If that fails, the findings still stand, ungrouped."""
    rows = (clip(claim.text.partition("\n")[0], _SUMMARY_SIZE) for claim in claims)
    call = _call(context, Grouping, prompt("group", claims="\n".join(rows)))
    try:
        return (await context.caller.ask(call)).value
    except ReviewError as error:
        context.shortfall = notice("ungrouped", code=error.problem.code)
        return Grouping(verdicts=[])


def _labelled(
    earlier: Sequence[Earlier], paths: Collection[str], background: Background
) -> dict[str, Earlier]:
    """Numbered after the background's threads. Of very many, those likeliest to be repeated."""

    def priority(it: Earlier) -> tuple[bool, ...]:
        elsewhere = all(place.path not in paths for place in it.finding.places)
        return elsewhere, it.finding.lens == ANALYZERS, it.state == "fixed", it.state == "open"

    chosen = sorted(earlier, key=priority)[:_MAX_EARLIER]
    return {f"p{number}": it for number, it in enumerate(chosen, len(background.references) + 1)}


def _earlier_row(item: tuple[str, Earlier]) -> str:
    label, earlier = item
    finding = earlier.finding
    return notice(
        "earlier",
        id=label,
        places=[f"{display_path(place.path)}:{place.line}" for place in finding.places],
        message=clip(finding.message, _SUMMARY_SIZE),
        severity=finding.severity,
        state=earlier.state,
        reason=clip(earlier.reason, _SUMMARY_SIZE),
    )


def _call(context: LensContext, output_type: type[S], *parts: str) -> Call[S]:
    call = context.new_call("verify", output_type, *parts)
    return replace(call, model=context.models.verifier or call.model)


def _locations(claims: Iterable[Claim]) -> list[Location]:
    return [location for claim in claims for location in claim.locations]


def _listed(claims: Iterable[Claim]) -> str:
    return "\n".join(claim.text for claim in claims)


def _by_id(claims: Sequence[Claim], verdicts: Iterable[_Verdict]) -> dict[str, _Verdict]:
    """Verdicts on one claim that contradict each other count as none."""
    ids, given = {claim.id for claim in claims}, dict[str, _Verdict]()
    for verdict in verdicts:
        if given.setdefault(verdict.id, verdict).outcome != verdict.outcome:
            ids.discard(verdict.id)
    return {label: verdict for label, verdict in given.items() if label in ids}


def _omissions(claims: Sequence[Claim], verdicts: Iterable[Verdict]) -> str:
    given = _by_id(claims, verdicts)
    missing = [claim.id for claim in claims if claim.id not in given]
    return notice("no_verdict", ids=missing) if missing else ""


def _record_silence(
    context: LensContext, claims: Sequence[Claim], verdicts: Mapping[str, Verdict]
) -> None:
    if missing := len(claims) - len(verdicts):
        detail = f"the judge gave no verdict on {missing} of {len(claims)} claims"
        context.fail(Problem(code="VERIFICATION_FAILED", detail=detail))


def _record_failure(context: LensContext, cause: Problem) -> None:
    """A cap or a refusal keeps its own code, which says what to do and is not retried."""
    failed = Problem(code="VERIFICATION_FAILED", detail=cause.detail)
    context.fail(failed if cause.transient else cause)
