"""What a person does in the scratch repository, and what they see there."""

import base64
import json
import re
import secrets
import time

from tests.live.api import ApiError
from tests.live.server import Failed
from tests.live.target import BRANCHES

REVIEW, DESCRIPTION = "Ally review", "Ally description"
BODY = "Adds a small function. Ally's live test opened this pull request, and will close it."


class Stage:
    def __init__(self, target, ally, timeout, pause):
        self.target, self.ally = target, ally
        self.url = f"/repos/{target.repository['full_name']}"
        self._timeout, self._pause = timeout, pause
        self._undo = []
        self.last_link = None

    def wait(self, what, look, meanwhile=None):
        """The first true value of `look`."""
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                (meanwhile or self.ally.catch_up)()
                if seen := look():
                    return seen
                trouble = ""
            except ApiError as error:
                if not error.is_temporary:
                    raise
                trouble = f" {error}"
            if time.monotonic() > deadline:
                raise Failed(f"Waited {self._timeout:g} s for {what}.{trouble}")
            time.sleep(self._pause)

    def fork(self):
        """The outsider's fork. GitHub gives the same one each time."""
        return self.target.outsider("POST", f"{self.url}/forks")

    def open_pull(self, code, body=BODY, fork=None):
        """Proposes one new Python file."""
        author = self.target.outsider if fork else self.target.maintainer
        source = fork or self.target.repository
        source_url, name = f"/repos/{source['full_name']}", secrets.token_hex(4)
        tip = f"{source_url}/git/ref/heads/{source['default_branch']}"
        # GitHub makes a fork in the background. Until then it is absent or empty.
        start = self.wait(tip, lambda: author.find(tip, (404, 409)), lambda: None)
        branch = BRANCHES + name
        ref = {"ref": f"refs/heads/{branch}", "sha": start["object"]["sha"]}
        author("POST", f"{source_url}/git/refs", **ref)
        self._undo.append(lambda: author("DELETE", f"{source_url}/git/refs/heads/{branch}"))
        pull = Pull(self, author, f"{source_url}/contents/live_{name}.py", branch)
        pull.push(code)
        opened = author(
            "POST", f"{self.url}/pulls", title="Add a function", body=body,
            head=f"{source['owner']['login']}:{branch}",
            base=self.target.repository["default_branch"],
        )  # fmt: skip
        pull.number, self.last_link = opened["number"], opened["html_url"]
        self._undo.append(lambda: pull.edit(state="closed"))
        return pull

    def clean_up(self):
        """Close the pull requests and delete their branches. Gives what could not be undone."""
        left = []
        while self._undo:
            try:
                self._undo.pop()()
            except ApiError as error:
                left.append(str(error))
        return left


class Pull:
    def __init__(self, stage, as_author, file_url, branch):
        self._stage, self._as_author = stage, as_author
        self._file_url, self._branch, self._replaces = file_url, branch, {}
        self.number = self.head = None

    def push(self, code):
        written = self._as_author(
            "PUT", self._file_url, message="Write a function", branch=self._branch,
            content=base64.b64encode(code.encode()).decode(), **self._replaces,
        )  # fmt: skip
        self.head, self._replaces = written["commit"]["sha"], {"sha": written["content"]["sha"]}

    def edit(self, **fields):
        self._api("PATCH", f"pulls/{self.number}", **fields)

    def comment(self, body):
        self._api("POST", f"issues/{self.number}/comments", body=body)

    def reply(self, thread, body):
        self._api("POST", f"pulls/{self.number}/comments/{thread['id']}/replies", body=body)

    def check(self, name):
        """The App's latest run of that name on the head, or an empty dict."""
        target, path = self._stage.target, f"commits/{self.head}/check-runs?per_page=100"
        # A fine-grained personal token cannot read a private repository's checks.
        runs = target.installation("GET", f"{self._stage.url}/{path}")["check_runs"]
        app = target.identity["id"]
        own = [run for run in runs if run["name"] == name and run["app"]["id"] == app]
        return max(own, key=lambda run: run["id"], default={})

    def status(self):
        """The JSON in the review's check, or an empty dict."""
        return status_in(self.check(REVIEW))

    def reports(self):
        return self._by_ally(f"pulls/{self.number}/reviews")

    def inline_comments(self):
        return self._by_ally(f"pulls/{self.number}/comments")

    def comments(self):
        return self._by_ally(f"issues/{self.number}/comments")

    def _by_ally(self, path):
        bot = f"{self._stage.target.identity['slug']}[bot]"
        return [it for it in self._api("GET", f"{path}?per_page=100") if it["user"]["login"] == bot]

    def _api(self, method, path, **fields):
        return self._stage.target.maintainer(method, f"{self._stage.url}/{path}", **fields)


def status_in(run):
    found = re.search(r"<!-- ally-status:1 (.*) -->", run.get("output", {}).get("text") or "")
    return json.loads(found[1]) if found else {}
