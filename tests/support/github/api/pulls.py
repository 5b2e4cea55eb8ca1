"""Pull requests and issues."""

from .. import shapes
from ..refusal import Refusal, found
from .repos import commit_named
from .routing import REPO, Router

route = Router()
PULL = REPO + "/pulls/{pull_number}"
ISSUE = REPO + "/issues/{issue_number}"


@route("GET", REPO + "/pulls", "pull_requests:read")
def list_pulls(call):
    state = call.query.get("state", "open")
    pulls = [pull for pull in call.repo.pulls.values() if state in ("all", pull.state)]
    if base := call.query.get("base"):
        pulls = [pull for pull in pulls if pull.base == base]
    if head := call.query.get("head"):
        pulls = [pull for pull in pulls if f"{pull.head_repo.owner.login}:{pull.branch}" == head]
    direction = "desc" if call.query.get("sort", "created") == "created" else "asc"
    return call.page(call.ordered(pulls, direction), shapes.pull)


@route("GET", PULL, "pull_requests|contents:read")
def get_pull(call, pull_number):
    return shapes.full_pull(call.pull(pull_number))


@route("GET", PULL + "/files", "pull_requests:read")
def list_files(call, pull_number):
    pull = call.pull(pull_number)
    return call.page(pull.files[:3000], lambda f: shapes.changed_file(call.repo, pull.head, f))


@route("GET", PULL + "/commits", "pull_requests:read")
def list_commits(call, pull_number):
    commits = call.pull(pull_number).commits[:250]
    return call.page(commits, lambda sha: shapes.commit(call.repo, sha))


@route("GET", REPO + "/commits/{commit_sha}/pulls", "pull_requests:read")
def list_pulls_with_commit(call, commit_sha):
    sha = commit_named(call, commit_sha)
    pulls = [
        pull
        for pull in call.repo.pulls.values()
        if (pull.state == "open" or pull.merge_commit)
        and (sha in (pull.head, pull.merge_commit) or sha in pull.commits)
    ]
    return call.page(pulls, shapes.pull)


@route("GET", PULL + "/requested_reviewers", "pull_requests:read")
def list_requested_reviewers(call, pull_number):
    shape = shapes.pull(call.pull(pull_number))
    return {"users": shape["requested_reviewers"], "teams": shape["requested_teams"]}


@route("POST", PULL + "/requested_reviewers", "pull_requests:write")
def request_reviewers(call, pull_number):
    pull = call.pull(pull_number)
    logins, teams = (call.fields.get(name, []) for name in ("reviewers", "team_reviewers"))
    if teams and call.token.installation and not call.token.allows("members", "read"):
        raise Refusal(422, "Could not resolve to a node with the global id of the team.")
    pull.request_review(*logins, teams=teams, by=call.user)
    return call.created(shapes.pull(pull))


@route("DELETE", PULL + "/requested_reviewers", "pull_requests:write")
def remove_requested_reviewers(call, pull_number):
    pull = call.pull(pull_number)
    for login in call.fields.get("reviewers", []):
        pull.remove_review_request(login, by=call.user)
    return shapes.pull(pull)


@route("GET", ISSUE, "issues:read")
def get_issue(call, issue_number):
    return shapes.issue(issue_named(call, issue_number, "read"))


@route("GET", ISSUE + "/events", "issues|pull_requests:read")
@route("GET", ISSUE + "/timeline", "issues|pull_requests:read")
def list_events(call, issue_number):
    """Only review requests and their removals."""
    issue = issue_named(call, issue_number, "read")
    return call.page(issue.history, lambda event: shapes.issue_event(issue, event))


@route("GET", ISSUE + "/labels", "issues|pull_requests:read")
def list_labels(call, issue_number):
    labels = issue_named(call, issue_number, "read").labels
    return call.page(labels, lambda name: shapes.label(call.repo, name))


@route("PUT", ISSUE + "/labels", "pull_requests:write")
def set_labels(call, issue_number):
    pull = call.pull(issue_number)
    wanted = call.body if isinstance(call.body, list) else call.fields.get("labels", [])
    names = [label["name"] if isinstance(label, dict) else label for label in wanted]
    for name in set(pull.labels) - set(names):
        pull.unlabel(name, by=call.user)
    for name in names:
        pull.label(name, by=call.user)
    return [shapes.label(call.repo, name) for name in pull.labels]


def issue_named(call, number, level):
    """A plain issue takes the `issues` permission. Writing on a pull request takes its own."""
    issue = found(call.repo.issues.get(number))
    if number not in call.repo.pulls:
        call.need(f"issues:{level}")
    elif level == "write":
        call.need("pull_requests:write")
    return issue
