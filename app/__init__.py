"""The GitHub App: command line, web routes, GitHub client, jobs, store and features."""
