"""`ally action`: the server's own jobs, run once inside a GitHub Actions workflow."""
