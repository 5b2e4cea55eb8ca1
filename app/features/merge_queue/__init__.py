"""The merge queue: a group passes when its members do, and still do once merged."""
