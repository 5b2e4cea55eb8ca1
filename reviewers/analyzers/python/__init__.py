"""The Python analyzers: ruff for one file at a time, and ty across files."""
