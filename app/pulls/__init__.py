"""A pull request's life: its status, and keeping jobs, checks and comments in line with it."""
