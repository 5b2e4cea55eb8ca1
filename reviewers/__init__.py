"""The review engine: a git repository and two commits in, a Report out."""
