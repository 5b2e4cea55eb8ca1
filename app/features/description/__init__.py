"""Checks a pull request's description against the repository's template."""
