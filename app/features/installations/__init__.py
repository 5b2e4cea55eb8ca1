"""Follows where the App is installed, and deletes the data that Ally should no longer keep."""
