"""`script/live`: drives Ally's main jobs on the GitHub that the environment names."""

import argparse
import os
import re
import signal
import sys

from tests.live.api import ApiError
from tests.live.scenarios import SCENARIOS, Skipped
from tests.live.server import Failed, local_ally
from tests.live.stage import Stage
from tests.live.target import Refused, find_target


def main(arguments, env):
    """The exit status: 0 if all went well, 1 after a failure, 2 if it refused to start."""
    options = _parse(arguments)
    try:
        target = find_target(env)
    except Refused as refusal:
        print(refusal, file=sys.stderr)
        return 2
    events = "relayed from the App's delivery log" if target.has_webhook else "polled"
    print(f"Testing on {target.repository['html_url']}. Events are {events}.", flush=True)
    with local_ally(target, env) as ally:
        stage = Stage(target, ally, options.timeout, options.pause)
        try:
            passed = all(_play(name, stage) for name in options.only or SCENARIOS)
        finally:
            for problem in (left := stage.clean_up()):
                print(f"Not cleaned up: {problem}")
        if not passed:
            print("\nThe end of Ally's log:\n", *ally.process.output[-20:], sep="")
    return 0 if passed and not left else 1


def _play(name, stage):
    try:
        SCENARIOS[name](stage)
    except Skipped as reason:
        print(f"skipped {name}: {reason}", flush=True)
    except (Failed, ApiError) as failure:
        print(f"FAILED  {name}: {failure}", flush=True)
        if stage.last_link:
            print(f"The last pull request: {stage.last_link}")
        return False
    else:
        print(f"ok      {name}", flush=True)
    return True


def _seconds(text):
    if not re.fullmatch(r"\d+(\.\d+)?", text):
        raise argparse.ArgumentTypeError("must be a number of seconds")
    return float(text)


def _parse(arguments):
    parser = argparse.ArgumentParser(prog="script/live", description="See docs/live-test.md.")
    parser.add_argument("--only", nargs="+", choices=SCENARIOS, help="run only these scenarios")
    parser.add_argument("--timeout", type=_seconds, default=300, help="seconds allowed for a step")
    parser.add_argument("--pause", type=_seconds, default=3, help="seconds between requests")
    return parser.parse_args(arguments)


if __name__ == "__main__":
    # Clean up when a CI job is cancelled, as after Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main(sys.argv[1:], dict(os.environ)))
    except KeyboardInterrupt:
        sys.exit("Interrupted.")
