"""Whether a pull request gets a review now. Pure, and the same for every kind of event."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from app.config.load import Loaded
from app.config.model import Exemptions, ReviewSettings
from app.github.models import Pull
from app.logins import same_login
from app.store.records import Exemption, Hold, Order, PullRecord
from app.store.reviews import Review


@dataclass(frozen=True, slots=True)
class Ask:
    """A request by someone who is allowed to make it."""

    by: str
    maintainer: bool = False
    focus: str = ""
    retry: bool = False
    afresh: bool = False


@dataclass(frozen=True, slots=True)
class Closed:
    pass


@dataclass(frozen=True, slots=True)
class Exempt:
    exemption: Exemption


@dataclass(frozen=True, slots=True)
class Wait:
    hold: Hold


@dataclass(frozen=True, slots=True)
class Covered:
    """This review, finished or not, already serves."""

    review: Review


@dataclass(frozen=True, slots=True)
class Start:
    order: Order


Decision = Closed | Exempt | Wait | Covered | Start


def decide(
    record: PullRecord,
    config: Loaded,
    latest: Review | None,
    ask: Ask | None = None,
    *,
    described: bool = True,
) -> Decision:
    pull, settings = record.pull, config.settings
    if not pull.open:
        return Closed()
    if exemption := _exemption(pull, settings.review.exempt):
        return Exempt(exemption)
    trusted = is_trusted(record, settings.review)
    if latest and covers(latest, pull) and serves(latest, trusted, config, ask):
        asked_for = ask or latest.order.asked_by
        held = latest.pending and not asked_for and (pull.draft or record.paused)
        if not held:
            return Covered(latest)
    if settings.description.gate_review and not described and not (ask and ask.maintainer):
        return Wait("draft" if pull.draft and not ask else "description")
    if not ask and (hold := _hold(record, settings.review)):
        return Wait(hold)
    return Start(order_for(pull.head_sha, pull, trusted, ask, latest))


def covers(review: Review, pull: Pull) -> bool:
    return (review.order.head, review.order.base_ref) == (pull.head_sha, pull.base_ref)


def is_trusted(record: PullRecord, settings: ReviewSettings) -> bool:
    return record.insider or record.unlocked or settings.outsiders == "all"


def serves(review: Review, trusted: bool, config: Loaded, ask: Ask | None) -> bool:
    """Whether a review of the right commit leaves nothing to order."""
    order, code = review.order, review.problem and review.problem.code
    if trusted and not order.trusted and (review.pending or code == "AWAITING_MAINTAINER"):
        return False
    if code == "CONFIG_INVALID" and not config.mistakes:
        return False
    if ask is None:
        return True
    if ask.focus not in order.focus:
        return False
    if review.pending:
        return order.afresh or not ask.afresh
    return review.complete and review.post is not None and not (ask.retry or ask.afresh)


def order_for(
    head: str, pull: Pull, trusted: bool, ask: Ask | None, before: Review | None
) -> Order:
    """What was asked of a review that did not finish passes to the one that replaces it."""
    order = Order(head=head, base_ref=pull.base_ref, current=head == pull.head_sha, trusted=trusted)
    if before and not before.complete:
        inherited = {"focus", "again", "afresh"} if before.status != "done" else {"focus"}
        if before.pending:
            inherited.add("asked_by")
        order = order.model_copy(update=before.order.model_dump(include=inherited))
    if ask is None:
        return order
    repeats = bool(before and before.complete and before.order.head == head)
    focus = order.focus if ask.focus in order.focus else f"{order.focus}\n\n{ask.focus}".strip()
    return order.model_copy(
        update={
            "asked_by": ask.by,
            "focus": focus,
            "again": order.again or (repeats and (ask.retry or bool(ask.focus))),
            "afresh": order.afresh or ask.afresh,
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


def _exemption(pull: Pull, exempt: Exemptions) -> Exemption | None:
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
