"""Holds the fake GitHub, and Ally's use of it, to GitHub's published descriptions."""
