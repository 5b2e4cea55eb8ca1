"""Check runs and commit statuses."""

import time

from .. import shapes
from ..checks import CheckRun
from ..refusal import Refusal, found, malformed, require
from .repos import commit_named
from .routing import REPO, Router

route = Router()
RUN = REPO + "/check-runs/{check_run_id}"


@route("POST", REPO + "/check-runs", "checks:write")
def create_run(call):
    require(call.fields, "name", "head_sha")
    sha = commit_named(call, call.fields["head_sha"])
    run = CheckRun(call.github.next_id(), call.repo, call.user.app, sha, call.fields["name"])
    run.write(call.fields)
    call.repo.check_runs.setdefault(sha, []).append(run)
    call.repo.check_runs_by_id[run.id] = run
    return call.created(shapes.check_run(run))


@route("GET", RUN, "checks:read")
def get_run(call, check_run_id):
    return shapes.check_run(found(call.repo.check_runs_by_id.get(check_run_id)))


@route("GET", RUN + "/annotations", "checks:read")
def list_annotations(call, check_run_id):
    run = found(call.repo.check_runs_by_id.get(check_run_id))
    absent = dict.fromkeys(("start_column", "end_column", "title", "raw_details"))
    url = f"{call.repo.url}/blob/{run.head_sha}"
    return call.page(run.annotations, lambda it: absent | it | {"blob_href": f"{url}/{it['path']}"})


@route("PATCH", RUN, "checks:write")
def update_run(call, check_run_id):
    run = found(call.repo.check_runs_by_id.get(check_run_id))
    if run.app is not call.user.app:
        raise Refusal(403, "A check run can only be modified by the App that created it.")
    run.write(call.fields)
    return shapes.check_run(run)


@route("GET", REPO + "/commits/{ref}/check-runs", "checks:read")
def list_runs(call, ref):
    runs, query = call.repo.check_runs.get(commit_named(call, ref), []), call.query
    if query.get("filter", "latest") == "latest":
        runs = {(run.app, run.name): run for run in runs}.values()
    matching = [
        run
        for run in sorted(runs, key=lambda run: -run.id)
        if query.get("check_name", run.name) == run.name
        and query.get("status", run.status) == run.status
        and int(query.get("app_id", run.app.id)) == run.app.id
    ]
    return {"total_count": len(matching), "check_runs": call.page(matching, shapes.check_run)}


@route("POST", REPO + "/statuses/{sha}", "statuses:write")
def create_status(call, sha):
    require(call.fields, "state")
    status = {"context": "default", "description": None, "target_url": None} | call.fields
    if status["state"] not in ("error", "failure", "pending", "success"):
        raise malformed(f"{status['state']} is not a state.")
    if len(status["description"] or "") > 140:
        raise malformed("description is too long (maximum is 140 characters)")
    if any(ord(it) > 0xFFFF for it in status["description"] or ""):
        raise malformed("description doesn't accept 4-byte Unicode")
    earlier = call.repo.statuses.get((commit_named(call, sha), status["context"]), [])
    if len(earlier) >= 1000:
        raise malformed("This SHA and context has reached the maximum number of statuses.")
    number, now = call.github.next_id(), shapes.timestamp(time.time())
    made = {
        "id": number,
        "node_id": f"SC_{number}",
        "url": f"{shapes.api(call.repo)}/statuses/{sha}",
        "avatar_url": None,
        "creator": shapes.user(call.github, call.user),
        "created_at": now,
        "updated_at": now,
    }
    status |= made
    call.repo.statuses.setdefault((commit_named(call, sha), status["context"]), []).append(status)
    return call.created(status)


@route("GET", REPO + "/commits/{ref}/statuses", "statuses:read")
def list_statuses(call, ref):
    sha = commit_named(call, ref)
    made = [it for (at, _), each in call.repo.statuses.items() if at == sha for it in each]
    return call.page(sorted(made, key=lambda it: -it["id"]), dict)
