"""Upkeep's webhook routes and kinds of job."""

from app.upkeep import erasure, expiry, moves, whereabouts

ROUTES = whereabouts.ROUTES
KINDS = (whereabouts.LOCATE, moves.KIND, erasure.KIND, expiry.KIND)
