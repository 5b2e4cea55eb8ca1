"""Days in UTC. A moment is in seconds since the epoch."""

DAY = 86_400


def day_of(moment: float) -> int:
    """Days since the epoch."""
    return int(moment // DAY)


def start_of(day: int) -> float:
    return day * DAY


def day_start(moment: float) -> float:
    """The last midnight."""
    return start_of(day_of(moment))
