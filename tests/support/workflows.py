"""Which jobs GitHub Actions starts for an event, and what it gives them."""

import json
import re

import yaml

from tests.support.action import SECRET, job_token

_FUNCTIONS = {
    "cancelled": lambda: False,
    "contains": lambda text, part: part.lower() in (text or "").lower(),
    "format": str.format,
    "fromJSON": json.loads,
}
_OPERATORS = {"&&": " and ", "||": " or ", "!": " not "}
_TOKEN = re.compile(r"'[^']*'|&&|\|\||!(?!=)|\w+(?:\.[\w-]+)+")


def load(text):
    return yaml.load(text, yaml.BaseLoader)


def evaluate(expression, contexts):
    """As much of the expression language as the starter uses."""

    def translated(match):
        if match[0] in _OPERATORS or match[0].startswith("'"):
            return _OPERATORS.get(match[0], match[0])
        value = contexts
        for key in match[0].split("."):
            value = (value or {}).get(key)
        return repr(value)

    code = _TOKEN.sub(translated, expression.removeprefix("${{").removesuffix("}}"))
    return eval(f"({code})", dict(_FUNCTIONS))


def expand(text, contexts):
    return re.sub(r"\$\{\{.*?\}\}", lambda it: str(evaluate(it[0], contexts) or ""), text)


class Workflows:
    """A repository's workflows, under GitHub's default policy."""

    def __init__(self, runner, action, *workflows):
        self.runner, self.action, self.workflows = runner, action, workflows
        self.groups = set()  # the concurrency groups that jobs have run in

    def __call__(self, event=None):
        """Gives the ids of the jobs that ran."""
        name, payload = event or self.runner.repo.last_event
        names = [name]
        if name == "pull_request" and self.runner.repo.private:
            names.append("pull_request_target")
        return [
            job
            for name in names
            for workflow in self.workflows
            if _hears(workflow, name, payload)
            for job in self._run(workflow, name, payload)
        ]

    def _run(self, workflow, name, payload):
        github = {"event_name": name, "event": payload, "actor": payload["sender"]["login"]}
        contexts, ran = {"github": github, "needs": {}}, []
        for key, job in workflow["jobs"].items():
            # Without a status function, a job is skipped with the one that it needs.
            skipped = "needs" in job and job["needs"] not in ran and "cancelled()" not in job["if"]
            if skipped or not evaluate(job["if"], contexts):
                continue
            matrix = job.get("strategy", {}).get("matrix")
            for number in evaluate(matrix["number"], contexts) if matrix else [None]:
                outputs = self._job(job, contexts | {"matrix": {"number": number}})
                contexts["needs"][key] = {"outputs": outputs}
                ran.append(key)
        if "pull_request" in payload:
            ran += self(_completed(workflow, payload, "success" if ran else "skipped"))
        return ran

    def _job(self, job, contexts):
        (step,) = job["steps"]
        if "uses" not in step:
            return {}
        if "concurrency" in job:
            self.groups.add(expand(job["concurrency"]["group"], contexts))
        github, repo = contexts["github"], self.runner.repo
        restricted = _is_restricted(github)
        contexts = contexts | {"secrets": {} if restricted else {"ALLY_SIGNING_SECRET": SECRET}}
        inputs = {key: expand(value, contexts) for key, value in step.get("with", {}).items()}
        token = job_token(repo, job, read_only=restricted)
        given = {"inputs": inputs, "github": {"token": token}}
        last = self.action["runs"]["steps"][-1]
        env = {key: expand(value, given) for key, value in last["env"].items()}
        name = github["event_name"]
        ran = self.runner((name, github["event"]), GITHUB_EVENT_NAME=name, **env)
        inner = {"steps": {last["id"]: {"outputs": ran.outputs}}}
        outputs = {key: expand(it["value"], inner) for key, it in self.action["outputs"].items()}
        outer = {"steps": {step.get("id"): {"outputs": outputs}}}
        return {key: expand(value, outer) for key, value in job.get("outputs", {}).items()}


def _hears(workflow, name, payload):
    if name not in workflow["on"]:
        return False
    wanted = workflow["on"][name] or {}
    if name == "workflow_run" and payload[name]["name"] not in wanted["workflows"]:
        return False
    return "types" not in wanted or payload["action"] in wanted["types"]


def _from_fork(payload):
    return payload["pull_request"]["head"]["repo"]["id"] != payload["repository"]["id"]


def _is_restricted(github):
    """No secrets, and a token that only reads."""
    limited = ("pull_request", "pull_request_review", "pull_request_review_comment")
    return github["event_name"] in limited and (
        _from_fork(github["event"]) or github["actor"] == "dependabot[bot]"
    )


def _completed(workflow, payload, conclusion):
    pull = payload["pull_request"]
    run = {
        "name": workflow["name"],
        "conclusion": conclusion,
        "head_sha": pull["head"]["sha"],
        "created_at": pull["updated_at"],
        "pull_requests": [] if _from_fork(payload) else [{"number": pull["number"]}],
    }
    common = {key: payload[key] for key in ("repository", "sender")}
    return "workflow_run", common | {"action": "completed", "workflow_run": run}
