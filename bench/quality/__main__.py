"""Scores `ally review` on pull requests with known defects. See docs/quality.md."""

import argparse
import asyncio
import json
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.quality.datasets import Case, load
from bench.quality.rebuilding import Rebuilt, Unavailable, find_checkout, rebuild
from bench.quality.scoring import Result, most_matches, nearby, totals
from reviewers.types.problems import ReviewError
from reviewers.types.report import Usage

ALLY = Path(sys.executable).with_name("ally")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.quality", description=__doc__)
    add = parser.add_argument
    add("dataset", type=Path, help="a checkout of AACR-Bench or BugsInPy")
    add("checkouts", type=Path, help="a folder of full clones, each at OWNER/NAME or NAME")
    add("--case", action="append", default=[], metavar="NAME", help="such as tqdm or tqdm#4")
    add("--limit", type=int, metavar="N", help="stop after so many reviews")
    add("--judge", metavar="MODEL", help="a model that must agree with each match")
    add("--blocking", action="store_true", help="count only findings that block")
    add("--every-category", action="store_true", help="AACR-Bench: not only defects and security")
    add("--save", type=Path, metavar="FILE", help="write each report and score as JSON lines")
    return parser.parse_args()


def review(scratch: Path, rebuilt: Rebuilt) -> dict:
    command = [ALLY, "review", "--base", rebuilt.base, "--head", rebuilt.head, "--format", "json"]
    done = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
    if not done.stdout:
        sys.exit(f"ally review gave no report: {done.stderr.strip()}")
    return json.loads(done.stdout)


class Run:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.results: list[Result] = []
        self.judging = Usage()
        self.without_checkout = 0
        self.unavailable = 0

    async def take(self, case: Case) -> None:
        if (checkout := find_checkout(case, self.options.checkouts)) is None:
            self.without_checkout += 1
            return
        with TemporaryDirectory(prefix="ally-quality-") as scratch:
            try:
                rebuilt = rebuild(case, checkout, Path(scratch))
            except Unavailable as reason:
                self.unavailable += 1
                print(f"{case.name}: left out, {reason}", flush=True)
                return
            report = review(Path(scratch), rebuilt)
        self.results.append(result := await self._score(case, rebuilt, report))
        print(
            f"{case.name}: {result.verdict}, findings {result.findings},"
            f" known {result.defects}, matched {result.matched}",
            flush=True,
        )
        if self.options.save:
            with self.options.save.open("a") as file:
                print(json.dumps(asdict(result) | {"report": report}), file=file)

    async def _score(self, case: Case, rebuilt: Rebuilt, report: dict) -> Result:
        findings = [f for f in report["findings"] if f["blocking"] or not self.options.blocking]
        pairs = nearby(findings, rebuilt.defects)
        if self.options.judge and pairs:
            from bench.quality.judging import agreed

            pairs, spent = await agreed(self.options.judge, pairs, findings, rebuilt.defects)
            self.judging += spent
        usage = Usage.model_validate(report["usage"])
        counts = len(findings), len(rebuilt.defects), most_matches(pairs)
        verdict = "incomplete" if report["problems"] else report["verdict"]
        return Result(case.name, verdict, *counts, usage.tokens, usage.cost)

    def print_totals(self) -> None:
        figures = totals(self.results) | {
            "without_a_checkout": self.without_checkout,
            "not_rebuilt": self.unavailable,
        }
        if self.options.judge:
            figures |= {"judge_tokens": self.judging.tokens, "judge_cost": self.judging.cost}
        print(f"\nMatched by place{' and by the judge' if self.options.judge else ' alone'}.")
        for name, value in figures.items():
            print(f"{name.replace('_', ' '):<20}{_shown(name, value)}")


def _shown(name: str, value: float | None) -> str:
    if value is None:
        return "unknown" if "cost" in name else "undefined"
    if name in ("precision", "recall", "f1"):
        return f"{value:.1%}"
    if "cost" in name:
        return f"${value:,.2f}"
    return f"{value:.2f}" if isinstance(value, float) else f"{value:,}"


async def main(options: argparse.Namespace) -> None:
    if options.judge:
        from reviewers.llm import check_models
        from reviewers.types.settings import Models

        check_models(Models(default=options.judge))
    cases = load(options.dataset, options.every_category)
    if options.save:
        options.save.write_text("")
    run = Run(options)
    for case in cases:
        chosen = not options.case or {case.name, case.name.partition("#")[0]} & {*options.case}
        if chosen and len(run.results) != options.limit:
            await run.take(case)
    if not run.results:
        sys.exit(f"No case could be rebuilt from the clones in {options.checkouts}.")
    run.print_totals()


if __name__ == "__main__":
    try:
        asyncio.run(main(parse_arguments()))
    except (OSError, ReviewError, ValueError) as error:
        sys.exit(str(error))
