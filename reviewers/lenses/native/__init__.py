"""Runs an installed coding agent, in a sandbox, as one more lens."""
