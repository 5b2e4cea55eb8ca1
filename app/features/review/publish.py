"""Posts a stored report exactly once, unless a push has superseded its review."""

from dataclasses import dataclass, replace
from functools import partial

from sqlalchemy import Connection

from app.features.review import rendering
from app.features.review.conclude import conclude
from app.features.review.rendering import inline_comments, report_body
from app.github import models
from app.github.errors import GitHubError
from app.github.markers import key_in
from app.github.repository import RepositoryApi, unless
from app.jobs.job import Job, LeaseLostError
from app.pulls import recovery
from app.pulls.jobs import look_for_unconfirmed_posts, refresh
from app.pulls.reconcile import cancel
from app.pulls.status import covers
from app.services import Services
from app.store import pulls, repositories, reviews
from app.store.records import Event, Post, PullRecord
from app.store.reviews import Review
from reviewers.ledger import Ledger, with_settlements
from reviewers.types.report import Report


@dataclass(frozen=True, slots=True)
class _Plan:
    record: PullRecord
    report: Report
    ledger: Ledger
    where: rendering.Placement
    event: Event
    previous: Post | None
    comments: dict[str, models.Json]
    """By finding id."""
    unconfirmed: bool
    """An earlier review was stopped while posting, and its comments may be there."""


async def publish(
    services: Services, job: Job, review: Review, report: Report, ledger: Ledger
) -> None:
    plan = await services.commit(job, _plan, review, report, ledger)
    post, inline = None, []
    if plan.unconfirmed:
        api = services.api(job.installation_id, plan.record.pull.repository)
        inline = await recovery.threads_opened(api, job.number, await services.github.identity())
        new_comments = {key: comment for key, comment in plan.comments.items() if key not in inline}
        plan = replace(plan, comments=new_comments)
    if plan.where != "check only":
        async with services.if_interrupted(
            job.ref, partial(look_for_unconfirmed_posts, ref=review.ref)
        ):
            post = await _Poster(services, job, review, plan).write()
    if post and post != plan.previous and post.anchored:
        inline += plan.comments.keys()
    await services.commit(job, conclude, review, plan.report, ledger, post, inline)


def _plan(connection: Connection, review: Review, report: Report, ledger: Ledger) -> _Plan:
    ref, spec = review.ref, review.spec
    record = pulls.require(connection, ref)
    settings = repositories.config_of(connection, ref.repository_id).settings.review
    report, ledger = with_settlements(report, ledger, pulls.ledger(connection, ref))
    report = report.model_copy(update={"repository_url": record.pull.repository.html_url})
    history = reviews.history(connection, ref)
    posted = reviews.newest_posted(history)
    previous = posted.post if posted else None
    before = reviews.report(connection, posted.id) if posted else None
    event = "COMMENT" if record.active_override else rendering.event_for(report, spec, settings)
    comments = inline_comments(report, settings) if spec.current else {}
    new_comments = {key: comment for key, comment in comments.items() if key not in record.threads}
    # Someone may have asked since this review began. And a report, once posted, must stay true.
    expected = any(it.posting or (it.id == review.id and it.spec.asked_by) for it in history)
    where = rendering.placement(
        report,
        spec,
        before,
        notifies=rendering.needs_own_review(event, previous) or bool(new_comments),
        optional=settings.report == "findings" and spec.current and not expected,
    )
    report = rendering.keeping_suggestions(report, ledger)
    if where != "check only":
        reviews.update(connection, review.id, posting=True)
    unconfirmed = bool(reviews.unconfirmed_before(history, review))
    return _Plan(record, report, ledger, where, event, previous, new_comments, unconfirmed)


@dataclass(frozen=True)
class _Poster:
    services: Services
    job: Job
    review: Review
    plan: _Plan

    @property
    def _api(self) -> RepositoryApi:
        return self.services.api(self.job.installation_id, self.plan.record.pull.repository)

    async def write(self) -> Post:
        previous = self.plan.previous
        if self.plan.where == "in place" and previous and not await self._was_lifted(previous):
            body = self._body(anchored=previous.anchored)
            if await unless((404,), self._edit(previous.id, body)):
                return previous
        elif self.review.posting and (found := await self._find()):
            return await self._reuse(found)
        return await self._create()

    async def _was_lifted(self, previous: Post) -> bool:
        """Blocking again is news if the last block was overridden, or its request dismissed."""
        if self.plan.report.verdict != "blocked" or self.plan.record.active_override:
            return False
        identity = await self.services.github.identity()
        listed = await self._api.reviews(self.job.number)
        return any(
            recovery.verdict_in(it, identity) == "overridden"
            or (self.plan.event == "REQUEST_CHANGES" and it.state == "DISMISSED")
            for it in listed
            if it.id == previous.id
        )

    async def _create(self) -> Post:
        """A 422 does not name its cause, so the comments and the event are dropped in turn."""
        event, comments = self.plan.event, list(self.plan.comments.values())
        anchorings = (True, False) if comments else (True,)
        ways = [
            (it, anchored) for it in dict.fromkeys((event, "COMMENT")) for anchored in anchorings
        ]
        for event, anchored in ways:
            try:
                posted = await self._api.create_review(
                    self.job.number,
                    self.review.spec.head,
                    self._body(anchored=anchored),
                    event,
                    comments if anchored else (),
                    find=self._find,
                    guard=self._guard,
                )
            except GitHubError as error:
                if error.status != 422 or (event, anchored) == ways[-1]:
                    raise
                # The body can survive the refusal of its comments.
                if found := await self._find():
                    return await self._reuse(found)
            else:
                return Post(id=posted.id, url=posted.html_url, event=event, anchored=anchored)
        raise AssertionError("the last way either returns or raises")

    async def _reuse(self, found: models.Review) -> Post:
        listed = await self._api.review_comments(self.job.number) if self.plan.comments else []
        anchored = not self.plan.comments or any(it.review_id == found.id for it in listed)
        if found.body != (body := self._body(anchored=anchored)):
            await self._edit(found.id, body)
        event = "COMMENT" if found.state == "COMMENTED" else self.plan.event
        return Post(id=found.id, url=found.html_url, event=event, anchored=anchored)

    async def _edit(self, post_id: int, body: str) -> models.Review:
        return await self._api.edit_review(self.job.number, post_id, body, guard=self._guard)

    async def _find(self) -> models.Review | None:
        identity, key = await self.services.github.identity(), self.review.spec.key
        listed = await self._api.reviews(self.job.number)
        return next((it for it in listed if key_in(it, "report", identity) == key), None)

    async def _guard(self) -> float:
        """A push's delivery can be minutes late, so the head is checked with GitHub."""
        pull = await self._api.pull(self.job.number)
        if not pull.open or (self.review.spec.current and not covers(self.review, pull)):
            await self.services.commit(self.job, _cancel_outdated, self.review)
            raise LeaseLostError
        return await self.services.check_lease(self.job)

    def _body(self, *, anchored: bool) -> str:
        plan = self.plan
        return report_body(
            plan.report, plan.ledger, self.review.spec, plan.record, anchored=anchored
        )


def _cancel_outdated(connection: Connection, review: Review) -> None:
    cancel(connection, review)
    refresh(connection, review.ref)
