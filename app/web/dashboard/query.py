"""Numbers in addresses and forms."""

import re

# The most that a BIGINT holds has 19 digits.
ID = r"[0-9]{1,18}"


def whole_number(text: str) -> int | None:
    return int(text) if re.fullmatch(ID, text) else None
