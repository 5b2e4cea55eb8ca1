"""Pull requests, each with its current status and the actions that would help."""

import logging
import time
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, cast, get_args

from aiohttp import web
from sqlalchemy import Connection

from app.admin import operations
from app.admin.actions import Action, actions
from app.pulls import jobs
from app.pulls.checks.text import review_check
from app.pulls.reconcile import load_state, state_with
from app.pulls.status import PullState, Status, status_of
from app.settings import Settings
from app.store import costs, dashboard, pulls, repositories, reviews
from app.store.dashboard import Position
from app.store.records import CheckState, PullRef
from app.web import RUNTIME, browser
from app.web.browser import ID, page, redirect, refusal
from app.web.dashboard.search import NO_VERDICT, OUTCOMES, WAITS, Search, label_of, matches

log = logging.getLogger(__name__)

PAGE = 25
# A status is derived, not stored, so a filter reads pull requests until its page is full.
MAX_SCANNED = 2000
_MAX_NUMBER = 10**9
_ONE = f"/pulls/{{repository:{ID}}}/{{number:[0-9]{{1,9}}}}"

routes = web.RouteTableDef()


@dataclass(frozen=True, slots=True)
class Listed:
    state: PullState
    status: Status
    actions: list[Action]

    @classmethod
    def of(cls, state: PullState, settings: Settings) -> "Listed":
        status = status_of(state)
        return cls(state, status, actions(state, status, settings, time.time()))

    @property
    def label(self) -> str:
        return label_of(self.status)

    @property
    def check(self) -> CheckState:
        """The words of its check, which say what it waits for or why it is exempt."""
        return review_check(replace(self.status, override=None))

    @property
    def version(self) -> str:
        return operations.version(self.state)


@routes.get("/pulls")
async def show_list(request: web.Request) -> web.Response:
    runtime = request.app[RUNTIME]
    typed, wanted = (request.query.get(it, "").strip() for it in ("q", "status"))
    before = _position(request.query.get("before", ""))
    search = Search.parse(typed)
    found = await runtime.database.read(
        _read_list, search, wanted.lower(), before, runtime.settings
    )
    found |= {"waits": WAITS, "outcomes": OUTCOMES, "no_verdict": NO_VERDICT}
    return await page(
        "pulls", typed=typed, search=search, wanted=wanted.lower(), before=before, **found
    )


def _position(text: str) -> Position | None:
    at, *ids = text.split("_")
    try:
        position = Position(float(at), *map(int, ids))
    except (TypeError, ValueError):
        return None
    in_range = 0 <= position.repository_id < 2**63 and 0 <= position.number < _MAX_NUMBER
    return position if in_range and position.touched_at >= 0 else None


def _read_list(
    connection: Connection, search: Search, wanted: str, before: Position | None, settings: Settings
) -> dict[str, Any]:
    ids = dashboard.repositories_named(connection, search.repository) if search.repository else None
    open_or_not = wanted == "overridden" or (search.number is not None and not wanted)
    scan = dashboard.scan_pulls(
        connection,
        (MAX_SCANNED if wanted not in ("", "closed") else PAGE) + 1,
        before=before,
        repository_ids=ids,
        number=search.number,
        is_open=None if open_or_not else wanted != "closed",
        overridden=wanted == "overridden",
    )
    shown: list[Listed] = []
    scanned, last, more = 0, "", False
    config_of = cache(partial(repositories.config_of, connection))
    with closing(scan):
        for position, record, latest in scan:
            state = state_with(connection, record, config_of(position.repository_id), latest)
            matching = matches(status_of(state), wanted)
            if more := scanned == MAX_SCANNED or (matching and len(shown) == PAGE):
                break
            if matching:
                shown.append(Listed.of(state, settings))
            scanned, last = scanned + 1, "_".join(map(str, position))
    unknown = None
    if ids and len(ids) == 1 and 0 < (number := search.number or 0) < _MAX_NUMBER:
        ref = PullRef(0, ids[0], number)
        unknown = None if pulls.get(connection, ref) else ref
    return {
        "listed": shown,
        "scanned": scanned,
        "older": last if more else None,
        "no_repository": ids == [],
        "unknown": unknown,
    }


@routes.get(_ONE)
async def show_pull(request: web.Request) -> web.Response:
    runtime = request.app[RUNTIME]
    found = await runtime.database.read(_read_pull, _ref(request), runtime.settings)
    did = request.query.get("did")
    if found:
        return await page("pull", did=did, **found)
    return await (refusal(200, "looking_up") if did == "find" else refusal(404, "no_pull"))


def _read_pull(connection: Connection, ref: PullRef, settings: Settings) -> dict[str, Any] | None:
    if (record := pulls.get(connection, ref)) is None:
        return None
    history = reviews.history(connection, ref)
    return {
        "it": Listed.of(load_state(connection, record), settings),
        "history": history[::-1],
        "spent": costs.of_pull(connection, ref),
        "blocking": pulls.ledger(connection, ref).open_blocking,
    }


@routes.post(f"{_ONE}/{{action:{'|'.join(get_args(Action))}}}")
async def act(request: web.Request) -> web.Response:
    runtime, ref = request.app[RUNTIME], _ref(request)
    action = cast(Action, request.match_info["action"])
    seen = (await browser.form(request)).get("seen")
    done = await runtime.database.write(operations.act, ref, action, runtime.settings, seen)
    if done:
        where = {"repository_id": ref.repository_id, "number": ref.number}
        log.info("an operator asked to %s a pull request", action, extra=where)
    return redirect(f"/pulls/{ref.repository_id}/{ref.number}?did={action if done else 'nothing'}")


@routes.post(f"{_ONE}/find")
async def find(request: web.Request) -> web.Response:
    """For one whose deliveries never arrived."""
    ref = _ref(request)
    if not await request.app[RUNTIME].database.write(_catch_up, ref):
        return await refusal(404, "no_pull")
    return redirect(f"/pulls/{ref.repository_id}/{ref.number}?did=find")


def _catch_up(connection: Connection, ref: PullRef) -> bool:
    if known := repositories.get(connection, ref.repository_id):
        jobs.catch_up(connection, ref)
    return known is not None


def _ref(request: web.Request) -> PullRef:
    return PullRef(0, int(request.match_info["repository"]), int(request.match_info["number"]))
