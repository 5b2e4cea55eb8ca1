"""What one HTTP answer from GitHub means."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gidgethub.sansio import RateLimit
from yarl import URL

from app.github.errors import GitHubError
from app.github.models import Json

REDIRECTS = (301, 302, 307, 308)
SECONDARY_LIMIT_WORDS = ("rate limit", "abuse detection", "submitted too quickly")
MAX_MESSAGE = 500


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    data: Any
    next_page: URL | None = None

    @property
    def quota(self) -> RateLimit | None:
        return RateLimit.from_http(self.headers)

    @property
    def errors(self) -> list[Json]:
        """REST and GraphQL both list particulars under `errors`, REST sometimes as bare text."""
        listed = self.data.get("errors") if isinstance(self.data, dict) else None
        entries = listed if isinstance(listed, list) else [listed] if listed else []
        return [entry if isinstance(entry, dict) else {"message": entry} for entry in entries]

    @property
    def message(self) -> str:
        parts = [self.data.get("message")] if isinstance(self.data, dict) else []
        for error in self.errors:
            parts.append(error.get("message") or f"{error.get('field')} {error.get('code')}")
        return "; ".join(str(part) for part in parts if part) or "no message"

    def failure(self, call: str, token: str) -> GitHubError:
        message = self.message.replace(token, "[token]") if token else self.message
        return GitHubError(self.status, f"{message[:MAX_MESSAGE]} ({call})")

    @property
    def rate_limited(self) -> bool:
        if self.status == 200:
            return any(error.get("type") in ("RATE_LIMITED", "RATE_LIMIT") for error in self.errors)
        if self.status == 403 and ("retry-after" in self.headers or self._quota_spent):
            return True
        if self.status in (403, 422):
            return any(words in self.message.lower() for words in SECONDARY_LIMIT_WORDS)
        return self.status == 429

    @property
    def _quota_spent(self) -> bool:
        return self.headers.get("x-ratelimit-remaining") == "0"

    def seconds_to_wait(self, earlier_waits: int) -> float:
        """What GitHub's documentation asks of a client that has met a rate limit."""
        growth = 1 << earlier_waits
        if self.headers.get("retry-after", "").isdecimal():
            return max(int(self.headers["retry-after"]), growth - 1)
        if self._quota_spent and (quota := self.quota) is not None:
            # The floor covers a clock that runs ahead of GitHub's.
            return max(quota.reset_datetime.timestamp() - time.time(), growth)
        return min(60 * growth, 900)
