"""The payload of each webhook, sent only if the App would hear it."""

from . import shapes
from .conversation import IssueComment
from .reviews import Review


class Events:
    def __init__(self, github):
        self.github = github

    def pull_request(self, pull, action, by, **extra):
        if "label" in extra:
            extra["label"] = shapes.label(pull.repo, extra["label"])
        if request := extra.pop("request", None):
            extra |= shapes.requested(pull.repo, request)
        body = shapes.full_pull(pull)
        self._send(
            "pull_request", action, pull.repo, by, number=pull.number, pull_request=body, **extra
        )

    def writing(self, writing, action, by, **extra):
        issue = writing.issue
        if isinstance(writing, IssueComment):
            event = "issue_comment"
            extra |= {"issue": shapes.issue(issue), "comment": shapes.issue_comment(writing)}
        elif isinstance(writing, Review):
            event = "pull_request_review"
            review = shapes.review(writing) | {"state": writing.state.lower()}
            extra |= {"pull_request": shapes.pull(issue), "review": review}
        else:
            event = "pull_request_review_comment"
            extra |= {"pull_request": shapes.pull(issue), "comment": shapes.review_comment(writing)}
        self._send(event, action, issue.repo, by, **extra)

    def thread_resolved(self, thread, by):
        first, comments = thread.comments[0], list(map(shapes.review_comment, thread.comments))
        fields = {
            "pull_request": shapes.pull(first.issue),
            "thread": {"node_id": f"PRRT_{first.id}", "comments": comments},
        }
        self._send("pull_request_review_thread", "resolved", first.issue.repo, by, **fields)

    def check_run(self, run, action, by, **extra):
        suite = shapes.check_suite(run.repo, run.app, run.head_sha)
        body = shapes.check_run(run) | {"check_suite": suite}
        self._send("check_run", action, run.repo, by, check_run=body, **extra)

    def check_suite(self, repo, sha, by):
        suite = shapes.check_suite(repo, self.github.app, sha) | {
            "head_commit": shapes.simple_commit(repo, sha),
            "latest_check_runs_count": len({run.name for run in repo.check_runs.get(sha, [])}),
            "check_runs_url": f"{shapes.api(repo)}/commits/{sha}/check-runs",
        }
        self._send("check_suite", "rerequested", repo, by, check_suite=suite)

    def merge_group(self, group, action, by, **extra):
        body = {
            "head_sha": group.head,
            "head_ref": f"refs/heads/{group.branch}",
            "base_sha": group.base_sha,
            "base_ref": f"refs/heads/{group.base}",
            "head_commit": shapes.simple_commit(group.pull.repo, group.head),
        }
        self._send("merge_group", action, group.pull.repo, by, merge_group=body, **extra)

    def push(self, repo, branch, before, after, by):
        """Ally's workflow does not run on a push, so the event that it last saw stays."""
        nothing, last = "0" * 40, repo.last_event
        fields = {
            "ref": f"refs/heads/{branch}",
            "before": before or nothing,
            "after": after or nothing,
            "created": not before,
            "deleted": not after,
            "forced": bool(before and after) and not repo.git.contains(after, before),
            "base_ref": None,
            "compare": f"{repo.url}/compare/{before}...{after}",
            "commits": [],
            "head_commit": None,
            "pusher": {"name": self.github.user(by).login},
        }
        self._send("push", None, repo, by, **fields)
        repo.last_event = last

    def repository(self, repo, action, by, **extra):
        self._send("repository", action, repo, by, **extra)

    def transferred(self, repo, previous, by):
        account = shapes.user(self.github, previous)
        if previous.type == "Organization":
            links = ("hooks_url", "issues_url", "members_url", "public_members_url")
            account = account | dict.fromkeys(links, account["url"]) | {"description": None}
        changes = {"owner": {"from": {previous.type.lower(): account}}}
        self.repository(repo, "transferred", by, changes=changes)

    def installation(self, installation, action):
        repos = [shapes.repo_stub(repo) for repo in installation.repos]
        self._send_to_app("installation", action, installation, repositories=repos)

    def installation_repositories(self, installation, action, repo):
        lists = {"repositories_added": [], "repositories_removed": []}
        lists[f"repositories_{action}"] = [shapes.repo_stub(repo)]
        extra = {"repository_selection": "selected", "requester": None, **lists}
        self._send_to_app("installation_repositories", action, installation, **extra)

    def _send_to_app(self, event, action, installation, **fields):
        fields["installation"] = shapes.installation(installation)
        self.github.webhooks.send(event, {"action": action, **fields, **self._sender("maintainer")})

    def _send(self, event, action, repo, by, **fields):
        """Without a subscribed installation, the payload is still kept for a workflow to use."""
        payload = {**fields, "repository": shapes.repo(repo), **self._sender(by)}
        payload |= {"action": action} if action else {}
        repo.last_event = event, payload
        installation = repo.installation
        if installation and not installation.suspended_at and self._subscribed(event):
            stub = {"id": installation.id, "node_id": f"II_{installation.id}"}
            self.github.webhooks.send(event, payload | {"installation": stub})

    def _subscribed(self, event):
        app = self.github.app
        if event in ("check_run", "check_suite"):
            return app.permissions.get("checks") == "write"
        return event in app.events

    def _sender(self, by):
        return {"sender": shapes.user(self.github, self.github.user(by))}
