"""Creating and installing the GitHub App from a browser."""
