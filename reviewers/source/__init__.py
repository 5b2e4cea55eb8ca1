"""Reading a change: its syntax, its scope, its secrets, and what merging it would do."""
