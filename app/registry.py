"""Every feature's webhook routes and kinds of job, in one place."""

from app import deliveries
from app.commands import events as command_events
from app.commands import questions
from app.features.description import job as description
from app.features.installations import feature as upkeep
from app.features.installations.events import unless_gone
from app.features.merge_queue import feature as merge_queue
from app.features.review import job as review
from app.features.review import supersede
from app.jobs.job import JobType
from app.pulls import base_moves, check_runs, comments, positions
from app.pulls import events as review_events
from app.sweep import feature as sweep

ROUTES: deliveries.Routes = {
    **review_events.ROUTES,
    **base_moves.ROUTES,
    **command_events.ROUTES,
    **merge_queue.ROUTES,
    **sweep.ROUTES,
    **upkeep.ROUTES,
}

KINDS: dict[str, JobType] = {
    kind.name: kind
    for kind in (
        deliveries.kind(unless_gone(ROUTES)),
        review_events.REFRESH,
        review.KIND,
        base_moves.KIND,
        supersede.KIND,
        description.KIND,
        questions.KIND,
        comments.SAY,
        check_runs.KIND,
        positions.KIND,
        *sweep.kinds(ROUTES.keys() - base_moves.ROUTES.keys()),
        *merge_queue.KINDS,
        *upkeep.KINDS,
    )
}
