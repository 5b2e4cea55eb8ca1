"""Runs an installed coding agent, confined, as one more lens."""
