"""One run: restore the state, run the server's jobs, and save the state."""

import asyncio
import logging
import signal
import uuid
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import Connection

from app import deliveries, logs
from app.action import events, jobs, state_comment
from app.action.events import Event, ListedComment
from app.action.groups import end_wait, load_draft, load_group
from app.action.outcome import Outcome, delivery_problem, read_status
from app.action.related import likely_related, load_states
from app.action.state import Lost, State, capture, restore
from app.action.state_comment import StateComment
from app.action.statuses import Statuses
from app.action.workflow import INSTALLATION, ReadOnlyClient, Workflow, WorkflowToken, annotate
from app.config.default_branch import DefaultBranches
from app.github.client import Client
from app.github.errors import GitHubError
from app.github.models import Comment, Pull
from app.github.repository import RepositoryApi
from app.pulls.checks.lookup import commit_check
from app.pulls.checks.text import in_mode
from app.pulls.events import wakes
from app.pulls.jobs import DESCRIPTION, REVIEW, refresh
from app.pulls.reconcile import load_status
from app.runtime import Runtime
from app.services import Services
from app.settings import Settings
from app.store import kv, notes, pulls, repositories
from app.store.merge_groups import Group
from app.store.records import CheckState
from templates import phrase

log = logging.getLogger(__name__)

# The runner kills a cancelled step after ten seconds, and the state is still to be written.
_STOPPING_SECONDS = 3


async def run(settings: Settings, workflow: Workflow) -> int:
    """Gives the exit code."""
    logs.configure(settings.log_level)
    outcome = Outcome()
    try:
        async with Runtime(settings, shallow=True) as runtime:
            await _Run.of(runtime, workflow, outcome).execute()
    except asyncio.CancelledError:
        outcome.error = _message("cancelled")
    except GitHubError as error:
        outcome.error = _message("github_failed", error=str(error))
    except Exception as error:
        log.exception("the run failed")
        outcome.error = _message("crashed", error=type(error).__name__)
    for notice in outcome.notices:
        annotate("warning", notice)
    if outcome.error:
        annotate("error", outcome.error)
    workflow.write_results(outcome.summary, outcome.outputs)
    return outcome.exit_code


@dataclass(frozen=True)
class _Run:
    runtime: Runtime
    workflow: Workflow
    api: RepositoryApi
    statuses: Statuses
    outcome: Outcome

    @classmethod
    def of(cls, runtime: Runtime, workflow: Workflow, outcome: Outcome) -> "_Run":
        client_type = Client if workflow.secret else ReadOnlyClient
        client = client_type.with_token(
            runtime.session, runtime.settings.github_api_url, workflow.token
        )
        api = RepositoryApi(client, workflow.repository)
        statuses = Statuses(runtime.database, api, workflow.run_url, workflow.number)
        return cls(runtime, workflow, api, statuses, outcome)

    async def execute(self) -> None:
        if not (self.workflow.number or self.workflow.event == "merge_group"):
            self.outcome.verdict = "none"
            if relay := self.workflow.payload.get("workflow_run"):
                # A fork writes its run's name, outputs and artifacts, but GitHub sets the commit.
                head, listed = relay["head_sha"], await self.api.open_pulls()
                self.outcome.found = [it.number for it in listed if it.head_sha == head]
            return
        await self.runtime.database.write(repositories.save, INSTALLATION, self.api.repository)
        if self.workflow.number:
            # Read first, so that a later failure is shown in the right mode. If this itself
            # fails, the run must still get far enough to take back a passing status.
            with suppress(GitHubError):
                await self._read_settings()
            await self._handle_pull(self.workflow.number)
        else:
            await self._read_settings()
            await self._handle_group()

    async def _read_settings(self) -> None:
        config, repository = await DefaultBranches().of(self.api).settings(), self.api.repository
        self.outcome.advisory = config.advisory
        await self.runtime.database.write(repositories.save, INSTALLATION, repository, config)

    async def _handle_group(self) -> None:
        head = self.outcome.head = self.workflow.payload["merge_group"]["head_sha"]
        if not await load_group(self.runtime.database, self.api, self.workflow):
            self.outcome.error = _message("left_queue")
            return
        await self._work()
        await self._show_checks(head)
        await self._read_group_result(head)

    async def _read_group_result(self, head: str) -> None:
        database = self.runtime.database
        for name in (REVIEW, DESCRIPTION):
            target = await database.read(commit_check, self.api.repository.id, head, name, 1)
            assert target
            self.outcome.checks[name] = target.state
        verdicts, check = {"success": "clear", "neutral": "analyzed"}, self.outcome.checks[REVIEW]
        self.outcome.verdict = verdicts.get(str(check.instead_of or check.conclusion), "blocked")

    async def _handle_pull(self, number: int) -> None:
        database, ref = self.runtime.database, self.workflow.ref(number)
        pull, stored, state, to_deliver = await self._read(number)
        if stored.comment is None and not pull.open:
            self.outcome.head, self.outcome.verdict = pull.head_sha, "closed"
            return
        heads = {pull.head_sha, state.record.pull.head_sha}
        others = [it for it in await self.api.open_pulls() if it.head_sha in heads]
        others = [it for it in others if it.number != number]
        if not others:  # A re-run would start their reviews too.
            to_deliver += events.rerun(self.workflow, state)
        await database.write(_prepare, state, pull, to_deliver)
        await load_states(database, self.api, self.workflow.secret, others)
        is_read = state.ledger.head == pull.head_sha and pull.same_change(state.record.pull)
        if pull.open and not is_read:
            related = await likely_related(self.api, pull)
            await load_states(database, self.api, self.workflow.secret, related)
        group = await self._load_draft(pull) if pull.open and pull.is_from_queue else None
        try:
            completed = await self._work()
        finally:
            state = await database.read(capture, ref, state)
            comment = await self._save(stored.comment, state)
        if group:
            await database.write(end_wait, group)
        record = await database.read(pulls.require, ref)
        status = await database.read(load_status, record)
        if not record.read_at or (status.in_progress and not completed):
            # What the status showed before may no longer be true.
            head = record.pull.head_sha if record.read_at else pull.head_sha
            config = await database.read(repositories.config_of, ref.repository_id)
            await self.statuses.show(head, REVIEW, in_mode(_interrupted(), config))
            return
        await self._conclude(state, comment, others)
        if group and group.stands_for(record.pull) and record.pull.draft and not status.override:
            await self._read_group_result(group.head)

    async def _load_draft(self, pull: Pull) -> Group:
        runtime, github = self.runtime, WorkflowToken(self.api.client)
        services = Services(runtime.settings, runtime.database, github, runtime.cache)
        return await load_draft(services, self.api, self.workflow.secret, pull)

    async def _conclude(self, state: State, comment: Comment | None, others: list[Pull]) -> None:
        database, pull = self.runtime.database, state.record.pull
        # Their runs may have ended meanwhile, with no knowledge of this one's result.
        await load_states(database, self.api, self.workflow.secret, others)
        if others and comment:
            await self._save(comment, state)
        await self._show_checks(pull.head_sha)
        await database.read(read_status, self.workflow.ref(pull.number), self.outcome)
        if sharing := [it.number for it in others if it.head_sha == pull.head_sha and pull.open]:
            self._notice("shared", numbers=sharing)

    async def _read(self, number: int) -> tuple[Pull, StateComment, State, list[Event]]:
        pull, reviews, conversation, threads = await asyncio.gather(
            self.api.pull(number),
            self.api.reviews(number),
            self._listed(f"issues/{number}/comments"),
            self._listed(f"pulls/{number}/comments"),
        )
        self.outcome.head = pull.head_sha
        stored = state_comment.find([it.comment for it in conversation], pull, self.workflow.secret)
        listed = conversation + threads
        comments, since = [it.comment for it in listed], events.happened_at(self.workflow)
        state, loss = state_comment.resume(stored, pull, comments, reviews, since)
        if not self.workflow.secret:
            self._notice("no_secret")
        elif loss:
            state = state.replace(lost=Lost(why=loss, head=pull.head_sha))
            self._notice("loss", lost=state.lost)
        elif stored.comment is None:
            state = state_comment.dormant_if_old(state)
        return pull, stored, state, events.to_deliver(self.workflow, state, listed, reviews)

    async def _listed(self, path: str) -> list[ListedComment]:
        pages = self.api.client.pages(f"{self.api.url}/{path}")
        return [ListedComment(Comment.from_api(raw), raw) async for raw in pages]

    async def _work(self) -> bool:
        """False if the run was cancelled first."""
        loop, runtime = asyncio.get_running_loop(), self.runtime
        working = loop.create_task(jobs.finished(runtime.database))
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, working.cancel)
        await runtime.work_as(WorkflowToken(self.api.client), jobs.job_types(self.statuses))
        await asyncio.wait([working])
        worker, runtime.worker = runtime.worker, None
        assert worker
        with suppress(TimeoutError):
            await asyncio.wait_for(worker.stop(), _STOPPING_SECONDS)
        if working.cancelled():
            self.outcome.error = _message("cancelled")
            return False
        working.result()
        if problem := await runtime.database.read(delivery_problem):
            self.outcome.error = _message("delivery_failed", problem=problem)
        return True

    async def _save(self, comment: Comment | None, state: State) -> Comment | None:
        head, self.statuses.saved = state.record.pull.head_sha, {}
        check = await self.runtime.database.read(
            commit_check, self.api.repository.id, head, REVIEW, 1
        )
        try:
            saved = await state_comment.save(
                self.api, self.workflow.secret, comment, state, check.status if check else None
            )
        except GitHubError as error:
            if error.status != 403:
                raise
            self.outcome.exit_with_verdict = True
            if self.workflow.secret:
                self._notice("cannot_write")
            return None
        if saved.dropped:
            self._notice("too_large", dropped=saved.dropped)
        self.statuses.saved[head] = saved.pointer
        return saved.comment

    async def _show_checks(self, head: str) -> None:
        for name in (REVIEW, DESCRIPTION):
            await self.statuses.refresh(head, name)
        if self.statuses.refused and not self.outcome.exit_with_verdict:
            self.outcome.exit_with_verdict = True
            self._notice("no_statuses")

    def _notice(self, name: str, **values: object) -> None:
        if (notice := _message(name, **values)) not in self.outcome.notices:
            self.outcome.notices.append(notice)


def _prepare(connection: Connection, state: State, pull: Pull, to_deliver: list[Event]) -> None:
    restore(connection, state)
    kv.remember(connection, notes.NO_HOME, True)
    for event, payload in to_deliver:
        deliveries.accept(connection, str(uuid.uuid4()), event, payload)
    # Whatever the event, this run may have replaced the one that a push started.
    refresh(connection, state.record.ref, wake=wakes(state.record.pull, pull))


def _interrupted() -> CheckState:
    return CheckState(title=_message("interrupted"), summary="", conclusion="cancelled")


def _message(name: str, **values: object) -> str:
    return phrase("action/words.md", name, **values)
