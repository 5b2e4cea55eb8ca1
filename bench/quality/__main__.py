"""Measures the quality of reviews on real pull requests. See docs/quality.md."""

import argparse
import asyncio
import os
import sys
from argparse import Namespace
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, as_completed
from datetime import date
from pathlib import Path
from typing import get_args

from bench.quality import records
from bench.quality.cases import Case, Kind, Unavailable, read_cases
from bench.quality.choosing import choose
from bench.quality.rebuilding import rebuild
from bench.quality.reviewing import by_ally, by_peer
from bench.quality.scoring import Result, tables
from reviewers.types.problems import ReviewError


def parse_arguments() -> Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.quality", description=__doc__)
    commands = parser.add_subparsers(required=True)
    shared = {
        "cases": {"type": Path, "help": "a case list"},
        "clones": {"type": Path, "help": "a folder of full clones, each at OWNER/NAME or NAME"},
        "results": {"type": Path, "help": "the folder of this run's reviews and judgements"},
        "--case": {"action": "append", "metavar": "NAME", "help": "only this case; repeatable"},
        "--jobs": {"type": int, "default": 1, "metavar": "N", "help": "cases at once"},
        "--again": {"action": "store_true", "help": "also redo what is already saved"},
    }

    def command(name: str, summary: str, arguments: list[str], **defaults: object) -> Callable:
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.set_defaults(**defaults)
        for argument in arguments:
            sub.add_argument(argument, **shared[argument])
        return sub.add_argument

    add = command("choose", "Print a case list.", ["clones"], run=print_cases)
    add("kind", choices=get_args(Kind))
    add("repositories", nargs="+", metavar="OWNER/NAME")
    add("--count", type=int, required=True, metavar="N")
    add("--seed", default="1")
    add("--since", type=date.fromisoformat, default=date(2023, 1, 1), metavar="YYYY-MM-DD")
    add("--without", type=Path, action="append", default=[], metavar="CASES", help="repeatable")
    arguments = ["cases", "clones", "--case", "--jobs"]
    command("check", "Check that each case can be rebuilt.", arguments, run=each, step=check)
    add = command("review", "Review each case with ALLY_MODEL.", [*shared], run=each, step=review)
    add("--peer", type=Path, metavar="VENV", help="run the PR-Agent installed there, not Ally")
    add = command("judge", "Label the saved findings.", [*shared], run=each, step=judge)
    add("--model", required=True, help="provider:model")
    command("score", "Print the figures.", ["cases", "results", "--case"], run=score)
    return parser.parse_args()


def print_cases(options: Namespace) -> None:
    taken = {case.name for path in options.without for case in read_cases(path)}
    rule = options.count, options.seed, options.since.isoformat(), taken
    for case in choose(options.kind, options.clones, options.repositories, *rule):
        print(case.model_dump_json(exclude_defaults=True))


def selected(options: Namespace) -> list[Case]:
    cases = read_cases(options.cases)
    if unknown := set(options.case or ()) - {case.name for case in cases}:
        raise ValueError(f"{options.cases} has no case {min(unknown)}")
    return [case for case in cases if not options.case or case.name in options.case]


def each(options: Namespace) -> None:
    """In processes, since a provider reads its base URL from the environment."""
    urls = {name: value for name, value in os.environ.items() if name.endswith("_BASE_URL")}
    failed = []
    with ProcessPoolExecutor(options.jobs) as pool:
        names = {pool.submit(_run, case, options, urls): case.name for case in selected(options)}
        for future in as_completed(names):
            try:
                print(f"{names[future]}: {future.result()}", flush=True)
            except Unavailable as reason:
                failed.append(names[future])
                print(f"{names[future]}: failed, {reason}", flush=True)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


def _run(case: Case, options: Namespace, urls: dict[str, str]) -> str:
    os.environ.update({name: url.replace("{case}", case.name) for name, url in urls.items()})
    try:
        return options.step(case, options)
    except ReviewError as error:
        raise Unavailable(str(error)) from None


def check(case: Case, options: Namespace) -> str:
    with rebuild(case, options.clones) as rebuilt:
        return f"{case.kind}, commits {len(rebuilt.messages)}, known {len(rebuilt.known)}"


def review(case: Case, options: Namespace) -> str:
    folder, reviewer = options.results / case.name, records.PEER if options.peer else records.ALLY
    saved = records.read_reviews(folder).get(reviewer)
    if saved and saved.verdict != "incomplete" and not options.again:
        return "already reviewed"
    with rebuild(case, options.clones) as rebuilt:
        done = by_peer(rebuilt, options.peer.absolute()) if options.peer else by_ally(rebuilt)
    records.save(folder, reviewer, done)
    counts = f"findings {len(done.findings)}, requests {done.usage.requests}"
    return f"{done.verdict or 'reviewed'}, {counts}"


def judge(case: Case, options: Namespace) -> str:
    from bench.quality import judging

    folder = options.results / case.name
    if not (reviews := records.read_reviews(folder)):
        raise Unavailable("it has no review")
    saved = records.read_judgement(folder)
    if saved and saved.model == options.model and not options.again:
        return "already judged"
    with rebuild(case, options.clones) as rebuilt:
        judgement = asyncio.run(judging.judge(options.model, rebuilt, reviews))
    records.save(folder, records.JUDGEMENT, judgement)
    return f"judged, requests {judgement.usage.requests}"


def score(options: Namespace) -> None:
    folders = [options.results / case.name for case in selected(options)]
    reviews = {folder: records.read_reviews(folder) for folder in folders}
    reviewers = {name for each in reviews.values() for name in each}
    results, missing = [], []
    for folder in folders:
        if (judgement := records.read_judgement(folder)) and reviews[folder].keys() == reviewers:
            results.append(Result(folder.name, reviews[folder], judgement))
        else:
            missing.append(folder.name)
    if results:
        print(tables(results))
    if missing:
        sys.exit(f"Left out, for want of a review or its judgement: {', '.join(missing)}")


if __name__ == "__main__":
    arguments = parse_arguments()
    try:
        arguments.run(arguments)
    except (OSError, Unavailable, ValueError) as error:
        sys.exit(str(error))
