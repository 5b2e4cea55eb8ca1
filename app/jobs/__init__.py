"""Durable jobs. `queue` stores them, `gate` admits them, and `worker` has DBOS run them."""
