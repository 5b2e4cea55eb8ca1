"""Every feature's webhook routes and kinds of job, in one place."""

from app import deliveries, speech
from app.checks import positions, sync
from app.commands import events as command_events
from app.commands import questions
from app.description import job as description
from app.jobs.job import Kind
from app.merge_queue import feature as merge_queue
from app.review import base_moves, tidy
from app.review import events as review_events
from app.review import job as review
from app.sweep import feature as sweep
from app.upkeep import feature as upkeep
from app.upkeep.whereabouts import unless_gone

ROUTES: deliveries.Routes = {
    **review_events.ROUTES,
    **base_moves.ROUTES,
    **command_events.ROUTES,
    **merge_queue.ROUTES,
    **sweep.ROUTES,
    **upkeep.ROUTES,
}

KINDS: dict[str, Kind] = {
    kind.name: kind
    for kind in (
        deliveries.kind(unless_gone(ROUTES)),
        review_events.REFRESH,
        review.KIND,
        base_moves.KIND,
        tidy.KIND,
        description.KIND,
        questions.KIND,
        speech.SAY,
        sync.KIND,
        positions.KIND,
        *sweep.kinds(ROUTES.keys() - base_moves.ROUTES.keys()),
        *merge_queue.KINDS,
        *upkeep.KINDS,
    )
}
