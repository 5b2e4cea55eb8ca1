"""Keeping what is stored in step with time, and with where the App is installed."""
