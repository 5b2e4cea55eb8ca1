"""Runs one check to its end, and keeps secrets out of what it says."""

import asyncio
import os
import re
from dataclasses import replace

from app.doctor.results import Result, Results, one_line, problem
from reviewers.source.secrets import MASK, mask

_TIMEOUT_SECONDS = 90
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|DATABASE_URL", re.IGNORECASE)
_USER_IN_URL = re.compile(r"(?<=://)[^\s/]+@")
_MIN_SECRET_LENGTH = 8


def secret_values() -> list[str]:
    return [value for name, value in os.environ.items() if _SECRET_NAME.search(name)]


async def collect(check: Results, secrets: list[str]) -> list[Result]:
    """One check's failure does not hide the others' results, nor its own earlier ones."""
    results = []
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            async for result in check:
                results.append(result)
    except Exception as error:
        results.append(problem("unfinished", cause=one_line(error) or type(error).__name__))
    return [
        replace(it, finding=_redact(secrets, it.finding), fix=_redact(secrets, it.fix))
        for it in results
    ]


def _redact(secrets: list[str], text: str) -> str:
    """Servers and libraries quote what they were given."""
    for secret in secrets:
        if len(secret) >= _MIN_SECRET_LENGTH:
            text = text.replace(secret, MASK)
    return mask(_USER_IN_URL.sub("", text))
