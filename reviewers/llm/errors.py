"""Turns a provider's error into a stable code, with a detail that is safe to publish."""

import os
import re

from pydantic_ai import exceptions as errors
from pydantic_ai.messages import ModelResponse

from reviewers.source.secrets import mask
from reviewers.types.problems import Code, Problem, ReviewError
from templates.conceal import concealed

_DETAIL_SIZE = 300
_LOGGED_SIZE = 2_000
_URL = re.compile(r"\b\w+://\S+")
_CREDENTIAL_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD")
_ACCOUNT_NAME = re.compile(r"^(OPENAI|ANTHROPIC|GOOGLE|AZURE|AWS)_.*(ORG|PROJECT|ACCOUNT)")
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|(prompt|input) is too long|exceeds the maximum number of",
    re.IGNORECASE,
)
_POLICY_CODE = re.compile(r"invalid_prompt|content_filter|.*_policy(_violation)?")
_STATED_DELAY = re.compile(
    r"(?:try again|retry) (?:in|after) ((?:\d+(?:\.\d+)? ?(?:ms|[hms])[a-z]* ?)+)", re.IGNORECASE
)
_DURATION = re.compile(r"([\d.]+) ?(ms|millis|[hms])")
_SECONDS = {"ms": 0.001, "millis": 0.001, "s": 1, "m": 60, "h": 3_600}
_PERMANENT = (
    errors.ModelAuthenticationError,
    errors.ModelNotFoundError,
    errors.ModelQuotaExceededError,
)


class ModelError(ReviewError):
    """Its message is for the operator's log. Only its `problem` is safe to publish."""

    def __init__(
        self,
        code: Code,
        detail: str,
        *,
        retry_after: float | None = None,
        permanent: bool = False,
        rate_limited: bool = False,
    ) -> None:
        super().__init__(code, detail)
        self.problem = Problem(code=code, detail=_publishable(detail))
        self.retry_after = retry_after
        self.permanent = permanent
        """Any other request to this model would fail in the same way."""
        self.rate_limited = rate_limited

    @property
    def stated_delay(self) -> float:
        """The wait that the message asks for, in seconds. Inside a stream there is no header."""
        stated = _STATED_DELAY.search(str(self))
        parts = _DURATION.findall(stated[1].lower()) if stated else []
        return sum(float(count) * _SECONDS[unit] for count, unit in parts)


class ContextOverflow(ModelError):
    """The prompt does not fit the model's context."""

    def __init__(self, detail: str, *, rate_limited: bool = False) -> None:
        super().__init__("MODEL_REFUSED", detail, rate_limited=rate_limited)


def classify(model: str, error: Exception) -> ModelError:
    status = error.status_code if isinstance(error, errors.ModelHTTPError) else None
    message = _message(error)
    detail = without_keys(f"{model}: HTTP {status}: {message}" if status else f"{model}: {message}")
    if isinstance(error, _PERMANENT) or status in (401, 402, 403):
        return ModelError("MODEL_REFUSED", detail, permanent=True)
    api_error = error if isinstance(error, errors.ModelAPIError) else None
    if api_error and _POLICY_CODE.fullmatch(api_error.provider_error_code or ""):
        return ModelError("MODEL_DECLINED", detail)
    limited = status == 429 or isinstance(error, errors.ModelRateLimitError)
    if isinstance(error, errors.ModelContextWindowExceededError) or status == 413:
        return ContextOverflow(detail, rate_limited=limited)
    # OpenAI answers 429 to a request over the per-minute token limit; waiting does not help.
    if "request too large" in message.lower() or (not limited and _TOO_LONG.search(message)):
        return ContextOverflow(detail, rate_limited=limited)
    if isinstance(error, errors.ModelRequestRejectedError | errors.UserError) or (
        status and status < 500 and status not in (408, 409, 429)
    ):
        return ModelError("MODEL_REFUSED", detail)
    retry_after = api_error.retry_after if api_error else None
    return ModelError("MODEL_UNAVAILABLE", detail, retry_after=retry_after, rate_limited=limited)


def refusal(model: str, response: ModelResponse) -> ModelError:
    details = response.provider_details or {}
    why = details.get("refusal") or details.get("finish_reason") or response.finish_reason
    return ModelError("MODEL_DECLINED", without_keys(f"{model}: {why}"))


def _message(error: Exception) -> str:
    body = error.body if isinstance(error, errors.ModelAPIError) else None
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
        body = inner
    return str(body or error) or type(error).__name__


def without_keys(text: str) -> str:
    """Providers echo keys and URLs, and a local server's key matches no known secret pattern."""
    text = _without_values_of(_CREDENTIAL_NAME, 8, text)
    return " ".join(mask(_URL.sub("(URL)", text)).split())[:_LOGGED_SIZE]


def _publishable(text: str) -> str:
    text = concealed(_without_values_of(_ACCOUNT_NAME, 4, text))
    return text if len(text) <= _DETAIL_SIZE else text[:_DETAIL_SIZE] + "…"


def _without_values_of(variables: re.Pattern[str], min_length: int, text: str) -> str:
    for name, value in os.environ.items():
        if len(value) >= min_length and variables.search(name):
            text = text.replace(value, "***")
    return text
