"""Check runs, and GitHub's rules for them."""

import time
from dataclasses import dataclass, field

from .refusal import malformed, require

STATUSES = ("queued", "in_progress", "completed")
CONCLUSIONS = (
    "action_required", "cancelled", "failure", "neutral", "success", "skipped", "timed_out",
)  # fmt: skip
OUTPUT_BYTES = 65_535
ACTION_LIMITS = {"label": 20, "description": 40, "identifier": 20}


@dataclass(eq=False)
class CheckRun:
    id: int
    repo: object = field(repr=False)
    app: object = field(repr=False)
    head_sha: str
    name: str
    status: str = "queued"
    conclusion: str | None = None
    title: str | None = None
    summary: str | None = None
    text: str | None = None
    external_id: str = ""
    details_url: str | None = None
    annotations: list = field(default_factory=list)
    actions: list = field(default_factory=list)
    history: list = field(default_factory=list, repr=False)  # (status, conclusion, title) by write
    started_at: float = field(default_factory=time.time)
    completed_at: float | None = None

    def write(self, fields):
        _check(fields)
        output = fields.get("output", {})
        changes = {
            k: fields[k] for k in ("name", "external_id", "details_url", "actions") if k in fields
        }
        changes |= {k: output[k] for k in ("title", "summary", "text") if k in output}
        if "conclusion" in fields:
            changes |= {"conclusion": fields["conclusion"], "completed_at": time.time()}
            changes["status"] = "completed"
        elif self.status != "completed":  # a completed run stays so, and GitHub does not say
            changes["status"] = fields.get("status", self.status)
        self.annotations += output.get("annotations", [])
        vars(self).update(changes)
        self.history.append((self.status, self.conclusion, self.title))

    def rerun(self, by="maintainer"):
        self.repo.github.events.check_run(self, "rerequested", by)

    def press(self, identifier, by="maintainer"):
        """Press one of the run's buttons."""
        if identifier not in [action["identifier"] for action in self.actions]:
            raise ValueError(f"{self.name} has no button {identifier!r}")
        button = {"identifier": identifier}
        self.repo.github.events.check_run(self, "requested_action", by, requested_action=button)


def _check(fields):
    for name, allowed in (("status", STATUSES), ("conclusion", CONCLUSIONS)):
        if name in fields and fields[name] not in allowed:
            raise malformed(f"{fields[name]} is not a member of {list(allowed)}.")
    for name in ("external_id", "details_url", "output", "actions"):
        if name in fields and fields[name] is None:
            raise malformed(f"For 'properties/{name}', nil is not allowed.")
    if fields.get("status") == "completed" or "completed_at" in fields:
        require(fields, "conclusion")
    if "output" in fields:
        _check_output(fields["output"])
    _at_most(3, fields.get("actions", []), "items")
    for action in fields.get("actions", []):
        require(action, *ACTION_LIMITS)
        for name, limit in ACTION_LIMITS.items():
            _at_most(limit, action[name], "characters")


def _check_output(output):
    require(output, "title", "summary")
    for name in ("summary", "text"):
        _at_most(OUTPUT_BYTES, (output.get(name) or "").encode(), "bytes")
    _at_most(50, output.get("annotations", []), "items")
    for annotation in output.get("annotations", []):
        require(annotation, "path", "start_line", "end_line", "annotation_level", "message")
        _at_most(255, annotation.get("title", ""), "characters")
        _at_most(OUTPUT_BYTES, annotation["message"].encode(), "bytes")


def _at_most(limit, value, unit):
    if len(value) > limit:
        raise malformed(f"Only {limit} {unit} are allowed; {len(value)} were supplied.")
