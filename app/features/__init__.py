"""What Ally does on a pull request, one feature to a package."""
