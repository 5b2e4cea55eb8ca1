"""Reading commits with the `git` program, without running or trusting anything in them."""
