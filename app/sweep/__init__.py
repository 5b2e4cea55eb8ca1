"""The sweep finds where Ally's records have drifted from GitHub, and has `app.pulls` fix that."""
