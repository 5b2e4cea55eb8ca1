"""Every feature's webhook routes and job types, in one place."""

from app import deliveries
from app.commands import events as command_events
from app.commands import questions
from app.features import backfill, merge_queue, queue_drafts, reminders
from app.features.description import job as description
from app.features.installations import events as installations
from app.features.review import job as review
from app.features.review import memory, supersede
from app.jobs.job import JobType
from app.pulls import base_moves, comments, events
from app.pulls.checks import positions, runs
from app.sweep import job as sweep

ROUTES: deliveries.Routes = {
    **events.ROUTES,
    **base_moves.ROUTES,
    **command_events.ROUTES,
    **merge_queue.ROUTES,
    **sweep.ROUTES,
    **installations.ROUTES,
}

FILTERS: deliveries.Filters = base_moves.FILTERS

JOB_TYPES: dict[str, JobType] = {
    job_type.name: job_type
    for job_type in (
        deliveries.job_type(installations.unless_removed(ROUTES)),
        *events.JOB_TYPES,
        review.JOB_TYPE,
        memory.JOB_TYPE,
        base_moves.JOB_TYPE,
        supersede.JOB_TYPE,
        description.JOB_TYPE,
        questions.JOB_TYPE,
        comments.JOB_TYPE,
        runs.JOB_TYPE,
        positions.JOB_TYPE,
        *sweep.job_types(ROUTES.keys() - base_moves.ROUTES.keys()),
        *merge_queue.JOB_TYPES,
        queue_drafts.JOB_TYPE,
        reminders.JOB_TYPE,
        backfill.JOB_TYPE,
        *installations.JOB_TYPES,
    )
}
