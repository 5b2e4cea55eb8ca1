"""The merge queue: a group passes each check when all of its members do."""
