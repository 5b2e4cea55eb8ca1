"""Rate limits: the hourly budget, and the secondary limit on creating content."""

import collections
import math
import time
from dataclasses import dataclass, field

from .refusal import Refusal

SECONDARY = "You have exceeded a secondary rate limit. Please wait a few minutes and try again."


@dataclass
class Budget:
    reset: int = 0
    used: int = 0
    creations: collections.deque = field(default_factory=collections.deque)


class Limits:
    """Kept for each installation, or else for each account."""

    def __init__(self):
        self.enabled = True  # Enterprise Server has them off by default
        self.per_hour = 5000
        self.creations = {60: 80, 3600: 500}  # comments and reviews, by window in seconds
        self._budgets = collections.defaultdict(Budget)
        self._exhausted = {}
        self._throttled = {}

    def exhaust(self, seconds=1, installation=None):
        """Leave no hourly budget, for one installation or for all, until `seconds` from now."""
        self._exhausted[installation] = math.ceil(time.time() + seconds)

    def throttle(self, seconds=1, installation=None, status=403):
        """Answer with a secondary limit and Retry-After until `seconds` from now."""
        self._throttled[installation] = time.time() + seconds, status

    def admit(self, payer, resource, creates):
        if not self.enabled:
            return
        now = time.time()
        if not self.state(payer, resource)["remaining"]:
            raise Refusal(403, "API rate limit exceeded for installation.")
        until, status = max(self._throttled.get(key, (0, 0)) for key in (payer, None))
        if until > now:
            raise _secondary(status, until - now)
        if creates:
            recent = self._budgets[payer, resource].creations
            for window, most in self.creations.items():
                if len(recent) >= most and recent[-most] + window > now:
                    raise _secondary(403, recent[-most] + window - now)
            recent.append(now)

    def charge(self, payer, resource):
        self._budgets[payer, resource].used += 1

    def state(self, payer, resource):
        now, budget = time.time(), self._budgets[payer, resource]
        if budget.reset <= now:
            budget.reset, budget.used = int(now) + 3600, 0
        until = max(self._exhausted.get(key, 0) for key in (payer, None))
        used, reset = (self.per_hour, until) if until > now else (budget.used, budget.reset)
        remaining = max(0, self.per_hour - used)
        return {"limit": self.per_hour, "remaining": remaining, "used": used, "reset": reset}

    def headers(self, payer, resource):
        state = self.state(payer, resource) | {"resource": resource} if self.enabled else {}
        return {f"x-ratelimit-{name}": str(value) for name, value in state.items()}


def _secondary(status, seconds):
    return Refusal(status, SECONDARY, headers={"Retry-After": str(math.ceil(seconds))})
