"""The exception that every failed call to GitHub raises."""


class GitHubError(Exception):
    """`status` is None when no usable answer came. The message never holds a token."""

    def __init__(self, status: int | None, message: str) -> None:
        super().__init__(status, message)
        self.status = status
        self.message = message

    def __str__(self) -> str:
        outcome = "did not answer" if self.status is None else f"answered {self.status}"
        return f"GitHub {outcome}: {self.message}"

    @property
    def transient(self) -> bool:
        """The same call may succeed later."""
        return self.status is None or self.status >= 500 or self.status in (408, 429)

    @property
    def doubtful(self) -> bool:
        """Usually final. But GitHub also answers so while a new token or object is spreading."""
        return self.status in (401, 403, 404)
