"""The review of a pull request: when it happens, running it, and publishing it."""
