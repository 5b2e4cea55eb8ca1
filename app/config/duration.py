"""A length of time as people write it in settings: `90m`, `1.5h`, `2 d`."""

import re
from datetime import timedelta
from typing import Annotated

from pydantic import BeforeValidator, PlainSerializer, WithJsonSchema
from pydantic_core import PydanticCustomError

SECONDS_IN = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}
LONGEST = timedelta(days=3650)
PATTERN = r"^\s*([0-9]{1,9}(?:\.[0-9]{1,6})?)\s*([smhdSMHD])\s*$"


def read_duration(written: object) -> timedelta:
    if isinstance(written, timedelta):
        return written
    match = re.match(PATTERN, written) if isinstance(written, str) else None
    if match is None:
        raise PydanticCustomError("duration", "Input should be a number and s, m, h or d")
    duration = timedelta(seconds=float(match[1]) * SECONDS_IN[match[2].lower()])
    if duration > LONGEST:
        raise ValueError(f"the longest time is {write_duration(LONGEST)}")
    return duration


def write_duration(duration: timedelta) -> str:
    """Use the largest unit that gives a whole number."""
    seconds = duration.total_seconds()
    for unit, size in SECONDS_IN.items():
        if seconds and seconds % size == 0:
            return f"{seconds / size:.0f}{unit}"
    return f"{seconds:f}".rstrip("0").removesuffix(".") + "s"


Duration = Annotated[
    timedelta,
    BeforeValidator(read_duration),
    PlainSerializer(write_duration, return_type=str),
    WithJsonSchema({"type": "string", "pattern": PATTERN}),
]
