"""Checks of a deployment. They change nothing, and give the fix for each problem."""
