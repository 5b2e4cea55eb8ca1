"""Notices a reply that has begun to repeat itself, as small models do until they are cut off."""

import re

_LEAST_SPAN = 400
_PROBE = 100
_KEPT = 16_000
_NUMBER = re.compile(r"\d+")
# The prompt's fence, on a line of its own: the model is copying the prompt out.
_FENCE = re.compile(r"^<data-[0-9a-f]{8}>$", re.MULTILINE)


class LoopWatch:
    def __init__(self) -> None:
        self._tail = ""
        self._unchecked = 0

    def sees_loop(self, more: str) -> bool:
        self._tail = (self._tail + more)[-_KEPT:]
        self._unchecked += len(more)
        if self._unchecked < _PROBE:
            return False
        self._unchecked = 0
        if _FENCE.search(self._tail):
            return True
        exact = _refrain(self._tail, times=4)
        counting = _refrain(_NUMBER.sub("0", self._tail), times=8)
        # A rule drawn in a quoted comment is no loop, nor is a JSON list of numbered names.
        return len(exact) > 1 or (len(counting) > 1 and ('"' not in counting or "{" in counting))


def _refrain(text: str, times: int) -> str:
    """The passage that the text ends by repeating, if it does."""
    earlier = text.rfind(text[-_PROBE:], 0, -1)
    period = len(text) - _PROBE - earlier
    span = max(_LEAST_SPAN, period * times)
    repeats = earlier >= 0 and len(text) >= span and text[-span:-period] == text[period - span :]
    return text[-period:] if repeats else ""
