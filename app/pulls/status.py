"""A pull request's status, derived from what is stored. Pure.

Checks, commands, the sweep, the dashboard and the Action all read it from `status_of`.
"""

from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Literal

from app.config.load import RepoConfig
from app.config.model import Exemptions
from app.github.markers import digest
from app.github.models import Pull, first_label, same_login
from app.store.records import CheckState, Exemption, Hold, Override, PullRecord, ReviewRequest
from app.store.reviews import Review
from reviewers.types.report import Verdict
from reviewers.types.settings import ReviewRules

Phase = Literal["closed", "exempt", "waiting", "due", "queued", "running", "failed", "done"]


@dataclass(frozen=True, slots=True)
class PullState:
    """Everything that a status depends on."""

    record: PullRecord
    config: RepoConfig
    latest: Review | None
    blocked: bool = False
    """A blocking finding may be open at the head. Looked up only if an exemption applies."""
    earlier_commit: str | None = None
    """Set to ask about an earlier commit instead of the head. `latest` is then its review."""

    @property
    def trusted(self) -> bool:
        return is_trusted(self.record, self.config)

    @property
    def exemption(self) -> Exemption | None:
        """None while a blocking finding may be open."""
        exempt = self.config.settings.review.exempt
        return None if self.blocked else exemption_of(self.record.pull, exempt)

    @property
    def dormant(self) -> bool:
        """It is older than Ally, and nobody has pushed to it or asked for a review."""
        return self.record.dormant and self.latest is None

    @property
    def untouched(self) -> bool:
        """It is dormant, and Ally has not even checked its description."""
        return self.dormant and self.record.description is None

    @property
    def review(self) -> Review | None:
        """The latest review, if it is of the commit in question."""
        latest = self.latest
        return (
            latest if self.earlier_commit or (latest and covers(latest, self.record.pull)) else None
        )


@dataclass(frozen=True, slots=True)
class Status:
    phase: Phase
    """`waiting` is for a person, and `due` for Ally to queue a review.

    From `queued` to `done`, it is the status of `review`.
    """
    review: Review | None = None
    hold: Hold | None = None
    """What it is waiting for. If it is `due`, Ally must read its commits first."""
    exemption: Exemption | None = None
    mistakes: tuple[str, ...] = ()
    """What an exempt head would break in the settings. Any of them blocks it."""
    request: ReviewRequest | None = None
    """A request that no review serves yet."""
    override: Override | None = None
    """It passes both checks in any phase. The head is still reviewed."""
    suspended: bool = False
    """See `_suspension`: only a request starts a review."""
    advisory: bool = False
    """Whatever the verdict, nothing is blocked."""

    @property
    def awaits_maintainer(self) -> bool:
        return self.review is not None and self.review.awaits_maintainer

    @property
    def verdict(self) -> Verdict | None:
        """None while the check is pending."""
        if self.override:
            return "overridden"
        if self.phase == "exempt":
            return "blocked" if self.mistakes else "exempt"
        if self.phase == "failed":
            return "incomplete"
        verdict = self.review.verdict if self.review and self.phase == "done" else None
        return None if verdict == "incomplete" and self.awaits_maintainer else verdict

    @property
    def starts_review(self) -> bool:
        return self.phase == "due" and not self.hold

    @property
    def in_progress(self) -> bool:
        return self.phase in ("due", "queued", "running")

    @property
    def automatic(self) -> bool:
        """Ally works towards a verdict by itself: it retries failures, and reports a long wait."""
        idle = self.phase in ("closed", "exempt", "waiting")
        return not (idle or self.override or self.suspended)


def status_of(state: PullState, request: ReviewRequest | None = None) -> Status:
    """With a `request`, the status that granting it would give."""
    record = state.record
    status = Status("due", override=record.active_override, suspended=bool(_suspension(state)))
    status = replace(status, advisory=state.config.advisory)
    if not record.pull.open:
        return replace(status, phase="closed")
    if not state.earlier_commit:
        request = request or record.pending_request or _unanswered_request(state)
    exemption = state.exemption
    if not (record.compared and (record.inspected or not exemption)):
        if state.untouched and not request:
            return replace(status, phase="waiting", hold="dormant")
        return replace(status, hold="commits", request=request)
    if exemption:
        return replace(status, phase="exempt", exemption=exemption, mistakes=record.mistakes)
    if (review := state.review) and _serves(review, state, request):
        requested = request or review.spec.asked_by
        if requested or not (review.pending and status.suspended):
            assert review.status != "cancelled"
            return replace(status, phase=review.status, review=review)
    hold = _hold(state, request)
    return replace(status, phase="waiting" if hold else "due", hold=hold, request=request)


def _suspension(state: PullState) -> Hold | None:
    """A reason to wait that also cancels an unrequested review, and stops retries."""
    if waits_as_draft(state.record.pull, state.config):
        return "draft"
    return "paused" if state.record.paused else None


def waits_as_draft(pull: Pull, config: RepoConfig) -> bool:
    return pull.draft and (pull.is_from_queue or not config.settings.review.drafts)


def _hold(state: PullState, request: ReviewRequest | None) -> Hold | None:
    """The first reason not to start a review."""
    record, settings = state.record, state.config.settings
    if not request and (suspension := _suspension(state)):
        return suspension
    gated = settings.description.gate_review and not (request and request.maintainer)
    if gated and not record.active_override and not _description_passed(state):
        return "description"
    if request:
        return None
    if record.dormant:
        return "dormant"
    return None if settings.review.auto else "manual"


def _unanswered_request(state: PullState) -> ReviewRequest | None:
    """A request outlives a push that supersedes its review."""
    latest = state.latest
    if state.review or state.record.paused or not (latest and latest.pending):
        return None
    spec = latest.spec
    return (
        ReviewRequest(by=spec.asked_by, focus=spec.focus, full=spec.full) if spec.asked_by else None
    )


def _serves(review: Review, state: PullState, request: ReviewRequest | None) -> bool:
    """Whether a review of the right commit makes another one unnecessary."""
    spec = review.spec
    if state.trusted and not spec.trusted and (review.pending or review.awaits_maintainer):
        return False
    if review.problem and review.problem.code == "CONFIG_INVALID" and not state.config.mistakes:
        return False
    other_rules = review.status == "done" and spec.rules not in ("", rules_digest(state.config))
    if request is None:
        # New settings alone spend no money, but what was skipped unread cannot go on passing.
        return not (other_rules and review.verdict == "exempt")
    if other_rules or (request.has_model and state.trusted and review.verdict == "analyzed"):
        return False
    if request.focus not in spec.focus:
        return False
    if review.pending:
        return spec.full or not request.full
    return review.complete and review.post is not None and not (request.retry or request.full)


def covers(review: Review, pull: Pull) -> bool:
    """Whether the review is of what merging the pull request would change now."""
    spec = review.spec
    return (spec.head, spec.base_ref) == (pull.head_sha, pull.base_ref) and not spec.outdated


def base_changed(review: Review, pull: Pull) -> bool:
    return review.spec.head == pull.head_sha and not covers(review, pull)


def is_trusted(record: PullRecord, config: RepoConfig) -> bool:
    return bool(record.insider) or record.unlocked or config.settings.review.outsiders == "all"


def rules_digest(config: RepoConfig) -> str:
    rules = config.settings.review
    return digest(
        rules.model_dump_json(include=set(ReviewRules.model_fields), exclude_defaults=True)
    )


def exemption_of(pull: Pull, exempt: Exemptions) -> Exemption | None:
    if same_login(pull.author.login, exempt.authors):
        return Exemption(by="author", name=pull.author.login)
    if label := first_label(pull.labels, exempt.labels):
        return Exemption(by="label", name=label)
    if any(fnmatchcase(pull.base_ref, glob) for glob in exempt.base_branches):
        return Exemption(by="base", name=pull.base_ref)
    # Anyone can give a fork's branch any name.
    globs = () if pull.is_from_fork else exempt.head_branches
    if any(fnmatchcase(pull.head_ref, glob) for glob in globs):
        return Exemption(by="head", name=pull.head_ref)
    return None


def description_version(record: PullRecord, config: RepoConfig) -> str:
    """A digest of everything that the description check's result depends on."""
    pull = record.pull
    return digest(
        (pull.title, pull.body, sorted(pull.labels), waits_as_draft(pull, config)),
        (pull.head_sha, pull.head_ref, pull.base_ref, pull.repository.default_branch),
        (config.settings.description.model_dump_json(), config.mistakes),
    )


def description_is_current(record: PullRecord, config: RepoConfig) -> bool:
    result = record.description
    return result is not None and result.of == description_version(record, config)


def description_result(record: PullRecord) -> CheckState | None:
    """None until this head's description has been checked."""
    result = record.description
    return result.check if result and result.head == record.pull.head_sha else None


def _description_passed(state: PullState) -> bool:
    result = description_result(state.record)
    return bool(result and result.passes) and description_is_current(state.record, state.config)
