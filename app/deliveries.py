"""A webhook delivery: stored as a job when it arrives, and handed to its feature later."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from sqlalchemy import Connection

from app import logs
from app.github.models import Json, Repository
from app.jobs import queue
from app.jobs.job import Job, JobType, RetryLater
from app.services import Services
from app.store import kv
from app.store.records import PullRef

DELIVERY_JOB = "delivery"


@dataclass(frozen=True, slots=True)
class Delivery:
    job: Job
    event: str
    payload: Json

    @property
    def action(self) -> str:
        return str(self.payload["action"])

    @property
    def repository(self) -> Repository:
        return Repository.from_api(self.payload["repository"])


Handler = Callable[[Services, Delivery], Awaitable[None]]
# By `event.action`, or `event` for one that has no actions.
Routes = Mapping[str, Handler]
# By route: whether a delivery needs a job. It runs before the acknowledgement, so it must be quick.
Filters = Mapping[str, Callable[[Connection, Json], bool]]


def route_of(event: str, payload: Json) -> str:
    return f"{event}.{action}" if (action := payload.get("action")) else event


def ref_of(payload: Json) -> PullRef:
    """Raises ValueError for a payload that GitHub would not send."""
    subject = "pull_request" if "pull_request" in payload else "issue"
    return PullRef(
        _id(payload, "installation", "id", 2**63),
        _id(payload, "repository", "id", 2**63),
        _id(payload, subject, "number", 2**31),
    )


def _id(payload: Json, name: str, key: str, limit: int) -> int:
    holder = payload.get(name) or {key: 0}
    found = holder.get(key) if isinstance(holder, dict) else None
    if not isinstance(found, int) or not 0 <= found < limit:
        raise ValueError(f"{name}.{key} is not an id")
    return found


def serial_key_of(ref: PullRef) -> str:
    """Whatever decides about one pull request runs under this key, one at a time."""
    return f"pull:{ref.repository_id}:{ref.number}"


def accept(connection: Connection, guid: str, event: str, payload: Json) -> bool:
    """False for a delivery that is already stored."""
    if not kv.mark_seen(connection, seen_key(guid)):
        return False
    ref = ref_of(payload)
    stored = {"guid": guid, "event": event, "payload": payload}
    serial_key = serial_key_of(ref) if ref.number else None
    queue.enqueue(connection, DELIVERY_JOB, ref, stored, queue="deliveries", serial_key=serial_key)
    return True


def seen_key(guid: str) -> str:
    return f"delivery:{guid}"


def job_type(routes: Routes) -> JobType:
    async def handle(services: Services, job: Job) -> None:
        logs.bind(delivery=job.payload["guid"])
        delivery = Delivery(job, job.payload["event"], job.payload["payload"])
        route = route_of(delivery.event, delivery.payload)
        if route not in routes:
            raise RetryLater(f"only another release handles {route}")
        await routes[route](services, delivery)

    return JobType(DELIVERY_JOB, handle, changed=_allow_redelivery)


def _allow_redelivery(connection: Connection, job: Job) -> None:
    # GitHub redelivers under the same id, and that must be able to run what failed.
    if job.state == "failed":
        kv.forget_seen(connection, seen_key(job.payload["guid"]))
