"""Check runs. What they show is derived from stored state, and one job writes it."""
