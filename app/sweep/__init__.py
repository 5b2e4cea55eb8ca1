"""The sweep: it repairs what missed events and failures left, and reports the rest."""
