"""What a process and all its descendants use. Linux only."""

import os
from contextlib import suppress
from pathlib import Path


def memory_mib(root: int) -> float:
    """Proportional set size, which counts a shared page once."""
    rollups = _read_all(root, "smaps_rollup")
    lines = (line.split() for text in rollups for line in text.splitlines())
    return sum(int(words[1]) for words in lines if words[0] == "Pss:") / 1024


def cpu_seconds(root: int) -> float:
    """Children that have ended included."""
    stats = (text.rpartition(")")[2].split() for text in _read_all(root, "stat"))
    return sum(int(ticks) for stat in stats for ticks in stat[11:15]) / os.sysconf("SC_CLK_TCK")


def descendants(root: int) -> list[int]:
    children: dict[int, list[int]] = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            parent = int(stat.read_text().rpartition(")")[2].split()[1])
            children.setdefault(parent, []).append(int(stat.parent.name))
    tree = [root]
    for pid in tree:
        tree += children.get(pid, [])
    return tree[1:]


def _read_all(root: int, name: str) -> list[str]:
    texts = []
    for pid in (root, *descendants(root)):
        with suppress(OSError):
            texts.append(Path(f"/proc/{pid}/{name}").read_text())
    return texts
