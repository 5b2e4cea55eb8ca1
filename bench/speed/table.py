"""The figures side by side, as Markdown."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

from bench.speed.scenes import BURST, MODEL_SECONDS, SIZES, Figures


@dataclass(frozen=True)
class Row:
    title: str
    key: str
    form: str
    target: float | None = None
    """The least that the peer's figure may be, as a multiple of Ally's."""


_SECONDS, _MS, _COUNT, _MIB = "{:.2f} s", "{:,.0f} ms", "{:,.0f}", "{:.0f} MiB"
_SLOW = f"with a {MODEL_SECONDS} s model"
ROWS = (
    Row("Webhook to review, 3 files", "3 seconds", _SECONDS, 4),
    Row("Webhook to review, 30 files", "30 seconds", _SECONDS, 7),
    Row("Webhook to review, 300 files", "300 seconds", _SECONDS, 3),
    Row("A one-line push", "push seconds", _SECONDS, 2.5),
    *(Row(f"API calls, {size} files", f"{size} calls", _COUNT, 3) for size in SIZES),
    Row(f"{BURST} pull requests at once", "burst seconds", _SECONDS, 12),
    Row("Start to healthy", "healthy", _SECONDS, 2.5),
    Row("Memory after the burst", "memory", _MIB, 2),
    *(Row(f"Prompt characters, {size} files", f"{size} prompt", _COUNT, 1 / 3) for size in SIZES),
    Row("Installed size", "installed", _MIB, 1 / 1.2),
    Row("Acknowledgement p99, idle", "ack idle", _MS),
    Row("Acknowledgement p99 during five reviews", "ack p99", _MS),
    Row(f"Webhook to review, 30 files, {_SLOW}", "slow seconds", _SECONDS),
    Row("Of that, beyond the model's own time", "slow beyond", _SECONDS),
    Row("API calls, the push", "push calls", _COUNT),
    Row("Git requests, 30 files", "30 git", _COUNT),
    *(Row(f"CPU time, {size} files", f"{size} cpu", _SECONDS) for size in SIZES),
    Row("CPU time, the burst", "burst cpu", _SECONDS),
)


def lines(ally: Figures, peer: Figures | None) -> Iterator[str]:
    yield "| Measure | Ally | PR-Agent | Ally is | Target | Met |"
    yield "| --- | ---: | ---: | --- | --- | --- |"
    compared = [_compared(row, ally, peer) for row in ROWS]
    targeted = [cells for cells in compared if cells[4]] + _absolutes(ally, peer)
    for cells in targeted + [cells for cells in compared if not cells[4]]:
        yield f"| {' | '.join(cells)} |"


def _compared(row: Row, ally: Figures, peer: Figures | None) -> list[str]:
    ours, theirs = median(ally[row.key]), median(peer[row.key]) if peer else None
    ratio = theirs / ours if theirs and ours else None
    return [
        row.title,
        row.form.format(ours),
        "" if theirs is None else row.form.format(theirs),
        _times(ratio) if ratio else "",
        _times(row.target) if row.target else "",
        _met(ratio >= row.target) if ratio and row.target else "",
    ]


def _absolutes(ally: Figures, peer: Figures | None) -> list[list[str]]:
    def row(title: str, measure, form: str = "{:g}", most: float = 0) -> list[str]:
        ours, theirs = measure(ally), form.format(measure(peer)) if peer else ""
        target = f"at most {form.format(most)}" if most else "none"
        return [title, form.format(ours), theirs, "", target, _met(ours <= most)]

    def slowdown(figures: Figures) -> float:
        return median(figures["ack p99"]) / median(figures["ack idle"])

    def more_calls(figures: Figures) -> float:
        return median(figures["300 calls"]) - median(figures["3 calls"])

    return [
        row("More API calls for 300 files than for 3", more_calls),
        row("Acknowledgements missed in the worst burst", lambda figures: max(figures["missed"])),
        row("Acknowledgement p99, busy against idle", slowdown, "{:.1f}×", 3),
        row(f"Time added, {_SLOW}", lambda it: median(it["slow share"]), "{:.1%}", 0.05),
    ]


def _times(ratio: float) -> str:
    factor, way = (ratio, "lower") if ratio >= 1 else (1 / ratio, "higher")
    return f"{factor:.3g}× {way}"


def _met(is_met: bool) -> str:
    return "yes" if is_met else "**no**"
