"""Which account is Ally. Each operator names their own App, and anyone can name a check."""

from base64 import b64decode
from contextlib import suppress
from urllib.parse import quote

from app.cli.status.api import Api
from app.cli.status.errors import CannotTell
from app.github.models import Json
from app.github.status_format import REVIEW, UnknownFormat, from_marker, marker_in

ACTIONS = "github-actions"
_ACTIONS_ID = "15368"


def named_app(given: str) -> str:
    """A slug or an id, as `is_by` compares them."""
    name = given.strip().lower().removeprefix("@").removesuffix("[bot]")
    return ACTIONS if name == _ACTIONS_ID else name


def is_by(run: Json, app: str) -> bool:
    """Never a workflow's check run: a fork's pull request can give a job any name."""
    own = run.get("app") or {}
    return own.get("slug") != ACTIONS and app in (str(own.get("id")), own.get("slug", "").lower())


def required_app(api: Api, repository: Json) -> str | None:
    """The source that the default branch's rules demand of the check, which takes an admin."""
    root, branch = f"/repos/{repository['full_name']}", quote(repository["default_branch"])
    rules = api.optional(f"{root}/rules/branches/{branch}", {"per_page": 100}) or []
    protection = (api.optional(f"{root}/branches/{branch}") or {}).get("protection") or {}
    required = [
        *(
            (check["context"], check.get("integration_id"))
            for rule in rules
            if rule["type"] == "required_status_checks"
            for check in rule["parameters"]["required_status_checks"]
        ),
        *(
            (check["context"], check.get("app_id"))
            for check in (protection.get("required_status_checks") or {}).get("checks") or ()
        ),
    ]
    apps = {named_app(str(app)) for name, app in required if name == REVIEW and (app or 0) > 0}
    return _only(apps)


def runs_action(api: Api, repository: Json) -> bool:
    """Whether the default branch has Ally's workflow. A pull request's own copy proves nothing."""
    contents = f"/repos/{repository['full_name']}/contents"
    listed = api.optional(f"{contents}/.github/workflows")
    for entry in listed if isinstance(listed, list) else ():
        if entry["type"] == "file" and "ally" in entry["name"].lower():
            text = b64decode(api.get(f"{contents}/{quote(entry['path'])}")["content"])
            if entry["name"].endswith((".yml", ".yaml")) and b"signing-secret" in text:
                return True
    return False


def likely_app(runs: list[Json], pull: Json, *, action: bool) -> str | None:
    """Where nobody has said which. Only an App that an admin installed can make a check run."""
    author = named_app((pull["user"] or {}).get("login", ""))
    is_bot = (pull["user"] or {}).get("type") == "Bot"
    apps = {
        named_app(run["app"]["slug"])
        for run in runs
        if run.get("app") and run["app"]["slug"] != ACTIONS and _is_shaped_like_allys(run, pull)
    }
    found = _only(apps | {ACTIONS} if action else apps)
    if is_bot and found == author and found != ACTIONS:
        raise CannotTell("authors_app", app=found)
    return found


def _is_shaped_like_allys(run: Json, pull: Json) -> bool:
    """A CI service lets a pull request name a check and fill its text, but sets the id itself."""
    numbers = {pull["number"]}
    with suppress(UnknownFormat):
        if marker := marker_in(run["output"].get("text") or ""):
            numbers.add(from_marker(marker).number)
    return run.get("external_id") in [str(it) for it in numbers]


def _only(apps: set[str]) -> str | None:
    if len(apps) > 1:
        raise CannotTell("several_apps", apps=sorted(apps))
    return next(iter(apps), None)
