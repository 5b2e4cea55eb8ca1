"""What GitHub shows after a storm, held against what it should."""

import re
from collections import Counter

from tests.support.thread import CHECK, finding_id, replies, reports, reviewed_head, standing

DEFECT = "'planted'"


def audit(rig, pulls, limit):
    faults = [f"{pull.repo.full_name}#{pull.number}: {it}" for pull in pulls for it in _of(pull)]
    most_running, most_asking = rig.most_running(), max(rig.model.most_at_once.values())
    if max(most_running, most_asking) > limit:
        faults.append(f"a gate of {limit} ran {most_running}, and the model saw {most_asking}")
    lines = (line for process in rig.processes for line in process.output)
    faults += (f"logged: {line[:2000]}" for line in lines if "Traceback" in line)
    totals = rig.totals()
    attempts = {key[1]: int(n) for key, n in totals["attempts"].items() if key[0] == "review"}
    return {
        "review attempts": attempts,
        "given up": {" ".join(key): int(count) for key, count in totals["given_up"].items()},
        "most at once": {"in the database": most_running, "at the model": most_asking},
        "superseded reports": sum(len(reports(it)) - len(standing(it)) for it in pulls),
        "faults": faults,
    }


def _of(pull):
    heads = [reviewed_head(report) for report in standing(pull)]
    if heads != [pull.head]:
        yield f"the head is {pull.head[:7]}, and reports stand for {[it[:7] for it in heads]}"
    # A write that landed late is edited to point to the current one, but should be rare.
    if (posted := sum(it.commit_id == pull.head for it in reports(pull))) > 1:
        yield f"{posted} reports were posted for the head"
    for head in pull.heads:
        for run in pull.repo.check_runs.get(head, []):
            if run.status != "completed":
                yield f"{run.name} at {head[:7]} is left {run.status}: {run.title}"
    expected = {CHECK: "failure" if pull.defective else "success", "Ally description": "success"}
    for name, conclusion in expected.items():
        run = pull.check(name)
        if run is None or run.conclusion != conclusion:
            yield f"{name} should be {conclusion}, but shows {run and (run.conclusion, run.title)}"
    topics = Counter(re.search(r"<!-- ally-\S+", it.body)[0] for it in replies(pull))
    topics.update(map(finding_id, pull.review_comments))
    yield from (f"said {count} times: {topic}" for topic, count in topics.items() if count > 1)
