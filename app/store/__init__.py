"""What Ally keeps, in SQLite or PostgreSQL. Functions here run inside a transaction."""
