"""Lists what the analyzers say about merged commits. See docs/performance.md."""

import argparse
import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

ALLY = Path(sys.executable).with_name("ally")
SOURCE = ("*.py", "*.js", "*.jsx", "*.ts", "*.tsx", "*.go")
COLUMNS = ("commits", "blocked", "with suggestions", "not fully reviewed")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.alarms", description=__doc__)
    parser.add_argument("checkouts", type=Path, nargs="+", help="clones with their history")
    parser.add_argument("--commits", type=int, default=60, metavar="N", help="for each clone")
    parser.add_argument("--skip", type=int, default=0, metavar="N", help="leave out the newest N")
    return parser.parse_args()


def merged_commits(checkout: Path, count: int, skip: int) -> list[str]:
    """The newest commits on the current branch itself that change source code."""
    command = ["git", "rev-list", "--first-parent", "--min-parents=1", f"--max-count={count}"]
    command += [f"--skip={skip}", "HEAD", "--", *SOURCE]
    return subprocess.check_output(command, cwd=checkout, text=True).split()


def review(checkout: Path, commit: str) -> Counter[str]:
    """Prints each finding and failure, for a person to judge."""
    options = ["--base", f"{commit}^", "--head", commit, "--model", "none", "--format", "json"]
    done = subprocess.run([ALLY, "review", *options], cwd=checkout, capture_output=True, text=True)
    where = f"{checkout.name} {commit[:10]}"
    if not done.stdout:
        print(where, "FAILED", done.stderr.strip(), flush=True)
        return Counter(["commits", "not fully reviewed"])
    report = json.loads(done.stdout)
    for problem in report["problems"]:
        print(where, problem["code"], problem["detail"], flush=True)
    for found in report["findings"]:
        location = f"{found['path']}:{found['line']}"
        print(where, found["severity"], found["rule"], location, found["message"], flush=True)
    advised = any(found["severity"] == "suggestion" for found in report["findings"])
    facts = (True, report["verdict"] == "blocked", advised, bool(report["problems"]))
    return Counter(column for column, holds in zip(COLUMNS, facts, strict=True) if holds)


def main() -> None:
    arguments = parse_arguments()
    rows = {}
    for checkout in map(Path.resolve, arguments.checkouts):
        commits = merged_commits(checkout, arguments.commits, arguments.skip)
        rows[checkout.name] = sum((review(checkout, commit) for commit in commits), Counter())
    rows["all"] = sum(rows.values(), Counter())
    print("\n| repository | " + " | ".join(COLUMNS) + " |\n" + "| --- " * (len(COLUMNS) + 1) + "|")
    for name, counts in rows.items():
        print(f"| {name} | " + " | ".join(str(counts[column]) for column in COLUMNS) + " |")


if __name__ == "__main__":
    main()
