"""`ally status`: reads what Ally published, with only a user's token."""
