"""Durable jobs: one table, a gate for each installation, and the workers that draw from it."""
