"""The settings that a repository keeps in `.github/ally.yml`."""
