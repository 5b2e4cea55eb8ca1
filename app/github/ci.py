"""The checks that have already failed on a commit."""

from urllib.parse import quote

from app.github.models import Json, Resource
from app.github.repository import RepositoryApi

_FAILED = ("failure", "timed_out")
# More than a model is shown, so that a secret at that limit is still whole when it is masked.
_MAX_OUTPUT = 8_000


class Result(Resource):
    """A check run, or a commit status."""

    id: int
    name: str
    failed: bool
    output: str
    annotations: int = 0

    @staticmethod
    def _adapt(data: Json) -> Json:
        if "context" in data:
            failed = data["state"] in ("failure", "error")
            return {"name": data["context"], "failed": failed, "output": data["description"] or ""}
        failed, output = data["conclusion"] in _FAILED, data["output"]
        texts = (output[part] for part in ("title", "summary", "text") if failed and output[part])
        return {
            "failed": failed,
            "output": "\n".join(texts)[:_MAX_OUTPUT],
            "annotations": output["annotations_count"],
        }


class Annotation(Resource):
    path: str
    start_line: int
    annotation_level: str | None
    message: str | None


async def failed_runs(api: RepositoryApi, sha: str) -> list[Result]:
    """Takes the `checks: read` permission. GitHub lists only the latest run of each check."""
    url = f"{api.url}/commits/{quote(sha)}/check-runs"
    runs = api.client.pages(url, key="check_runs", keep=Result.slim)
    return [Result.model_validate(run) async for run in runs if run["failed"]]


async def failed_statuses(api: RepositoryApi, sha: str) -> list[Result]:
    """Takes the `statuses: read` permission."""
    url = f"{api.url}/commits/{quote(sha)}/statuses"
    newest_first = await api.client.get(url, {"per_page": "100"}, keep=Result.slim)
    latest = {status["name"]: status for status in reversed(newest_first)}
    return [Result.model_validate(status) for status in latest.values() if status["failed"]]


async def errors_of(api: RepositoryApi, run: Result) -> list[Annotation]:
    """From its first 100 annotations. Takes the `checks: read` permission."""
    url = f"{api.url}/check-runs/{run.id}/annotations"
    listed = await api.client.get(url, {"per_page": "100"}, keep=Annotation.slim)
    return [Annotation.model_validate(it) for it in listed if it["annotation_level"] == "failure"]
