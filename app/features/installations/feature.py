"""Upkeep's webhook routes and kinds of job."""

from app.features.installations import erasure, events, expiry, moves

ROUTES = events.ROUTES
KINDS = (events.LOCATE, moves.KIND, erasure.KIND, expiry.KIND)
