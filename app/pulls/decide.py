"""Whether a pull request gets a review now. Pure, and the same for every kind of event."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from app.config.load import Loaded
from app.config.model import Exemptions, ReviewSettings
from app.github.logins import same_login
from app.github.markers import digest
from app.github.models import Pull
from app.store.records import Exemption, Hold, PullRecord, ReviewRequest, ReviewSpec
from app.store.reviews import Review
from reviewers.types.settings import ReviewRules


@dataclass(frozen=True, slots=True)
class Closed:
    pass


@dataclass(frozen=True, slots=True)
class Exempt:
    exemption: Exemption


@dataclass(frozen=True, slots=True)
class Wait:
    hold: Hold
    ask: ReviewRequest | None = None


@dataclass(frozen=True, slots=True)
class Covered:
    """This review, finished or not, already serves."""

    review: Review


@dataclass(frozen=True, slots=True)
class Start:
    spec: ReviewSpec


Decision = Closed | Exempt | Wait | Covered | Start


def decide(
    record: PullRecord,
    config: Loaded,
    latest: Review | None,
    ask: ReviewRequest | None = None,
    *,
    described: bool = True,
    blocked: bool = False,
) -> Decision:
    """`blocked`: a blocking finding is open at this head, which no exemption passes."""
    pull, settings = record.pull, config.settings
    if not pull.open:
        return Closed()
    if not blocked and (exemption := exemption_of(pull, settings.review.exempt)):
        return Exempt(exemption)
    trusted = is_trusted(record, settings.review)
    ask = ask or record.pending_request or _overtaken_ask(record, latest)
    if latest and covers(latest, pull) and serves(latest, trusted, config, ask):
        asked_for = ask or latest.spec.asked_by
        held = latest.pending and not asked_for and (pull.draft or record.paused)
        if not held:
            return Covered(latest)
    if settings.description.gate_review and not described and not (ask and ask.maintainer):
        return Wait("draft" if pull.draft and not ask else "description", ask)
    if not ask and (hold := _hold(record, settings.review)):
        return Wait(hold)
    return Start(spec_for(pull.head_sha, pull, trusted, ask, latest))


def _overtaken_ask(record: PullRecord, latest: Review | None) -> ReviewRequest | None:
    """A push does not undo a request that has not been answered yet."""
    if not (latest and latest.pending and latest.spec.asked_by) or record.paused:
        return None
    spec = latest.spec
    carried = ReviewRequest(by=latest.spec.asked_by, focus=spec.focus, full=spec.full)
    return None if covers(latest, record.pull) else carried


def rules_digest(config: Loaded) -> str:
    rules = config.settings.review
    return digest(
        rules.model_dump_json(include=set(ReviewRules.model_fields), exclude_defaults=True)
    )


def covers(review: Review, pull: Pull) -> bool:
    spec = review.spec
    return (spec.head, spec.base_ref) == (pull.head_sha, pull.base_ref) and not spec.outdated


def retargeted(review: Review, pull: Pull) -> bool:
    return review.spec.head == pull.head_sha and not covers(review, pull)


def is_trusted(record: PullRecord, settings: ReviewSettings) -> bool:
    return record.insider or record.unlocked or settings.outsiders == "all"


def serves(review: Review, trusted: bool, config: Loaded, ask: ReviewRequest | None) -> bool:
    """Whether a review of the right commit leaves nothing to order."""
    spec, code = review.spec, review.problem and review.problem.code
    if trusted and not spec.trusted and (review.pending or code == "AWAITING_MAINTAINER"):
        return False
    if code == "CONFIG_INVALID" and not config.mistakes:
        return False
    other_rules = review.status == "done" and spec.rules not in ("", rules_digest(config))
    if ask is None:
        # New settings alone spend no money, but what was skipped unread cannot go on passing.
        return not (other_rules and review.verdict == "exempt")
    if other_rules or (ask.has_model and trusted and review.verdict == "analyzed"):
        return False
    if ask.focus not in spec.focus:
        return False
    if review.pending:
        return spec.full or not ask.full
    return review.complete and review.post is not None and not (ask.retry or ask.full)


def spec_for(
    head: str, pull: Pull, trusted: bool, ask: ReviewRequest | None, before: Review | None
) -> ReviewSpec:
    """What was asked of a review that did not finish passes to the one that replaces it."""
    spec = ReviewSpec(
        head=head, base_ref=pull.base_ref, current=head == pull.head_sha, trusted=trusted
    )
    if before and not before.complete:
        inherited = {"focus", "again", "afresh"} if before.status != "done" else set()
        if before.post is None or (before.problem and before.problem.transient):
            inherited.add("focus")
        if before.pending:
            inherited.add("asked_by")
        spec = spec.model_copy(update=before.spec.model_dump(include=inherited))
    if ask is None:
        return spec
    repeats = bool(before and before.complete and before.spec.head == head)
    focus = spec.focus if ask.focus in spec.focus else f"{spec.focus}\n\n{ask.focus}".strip()
    return spec.model_copy(
        update={
            "asked_by": ask.by,
            "focus": focus,
            "again": spec.again or (repeats and (ask.retry or bool(ask.focus))),
            "afresh": spec.full or ask.full,
        }
    )


def _hold(record: PullRecord, settings: ReviewSettings) -> Hold | None:
    if record.pull.draft:
        return "draft"
    if record.paused:
        return "paused"
    if record.dormant_head == record.pull.head_sha:
        return "dormant"
    return None if settings.auto else "manual"


def exemption_of(pull: Pull, exempt: Exemptions) -> Exemption | None:
    if same_login(pull.author.login, exempt.authors):
        return Exemption(by="author", name=pull.author.login)
    if label := first_label(pull, exempt.labels):
        return Exemption(by="label", name=label)
    if any(fnmatchcase(pull.base_ref, glob) for glob in exempt.base_branches):
        return Exemption(by="base", name=pull.base_ref)
    return None


def first_label(pull: Pull, wanted: tuple[str, ...]) -> str | None:
    names = {name.casefold() for name in wanted}
    return next((label for label in pull.labels if label.casefold() in names), None)
