"""What an operator sees of the queue and does to it, from the CLI or the dashboard."""
