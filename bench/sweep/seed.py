"""Open pull requests on the fake GitHub, and the records of their clear reviews."""

import asyncio
import time

from app.config.load import load
from app.github.models import Pull
from app.pulls.jobs import DESCRIPTION, REVIEW
from app.pulls.status import description_version
from app.settings import Settings
from app.store import checks, pulls, repositories, reviews
from app.store.database import Database
from app.store.records import (
    ChangeSeen,
    CheckState,
    DescriptionResult,
    Post,
    PullRecord,
    ReviewSpec,
)
from app.store.schema import migrate
from reviewers.git.repository import Repository
from reviewers.source.stack import change_key
from reviewers.types.report import Report
from tests.support.github import shapes

REPOSITORIES = 10
PASSED = CheckState(title="Passed", summary="", conclusion="success")


def seed(github, data_dir, count):
    database = Database(Settings(data_dir=data_dir, DATABASE_URL=None))
    database.write_now(migrate)
    repos = []
    for index in range(REPOSITORIES):
        files = {".github/ally.yml": f"sweep:\n  remind_after: {index + 1}h\n"}
        repo = github.create_repo(f"org/part-{index}", files)
        _give_commits(repo, repo.add_pulls(count // REPOSITORIES))
        database.write_now(_record, repo, load(files), asyncio.run(_change_keys(repo)))
        repos.append(repo)
    database.close()
    return repos


def _give_commits(repo, added):
    """All in one git process."""
    stream = "".join(
        f"commit refs/pull/{pr.number}/head\nmark :{pr.number}\n"
        f"committer author <author@example.test> 1 +0000\ndata 6\nChange\nfrom {repo.head}\n"
        f"M 644 inline change-{pr.number}.txt\ndata 2\nx\n\nget-mark :{pr.number}\n"
        for pr in added
    )
    heads = repo.git.run("fast-import", "--quiet", stdin=stream.encode()).split()
    for pr, head in zip(added, heads, strict=True):
        pr.head = head


async def _change_keys(repo):
    """A review stores one. Without it, the sweep would rewrite the pull request's checks."""
    base = repo.head
    async with Repository(repo.git.folder) as git:
        return {pr: await change_key(git, base, pr.head) for pr in repo.open_pulls}


def _record(connection, repo, config, keys):
    now, base = time.time(), repo.head
    for pr in repo.open_pulls:
        record = PullRecord.new(repo.installation.id, Pull.from_api(shapes.pull(pr)), now)
        repositories.save(connection, repo.installation.id, record.pull.repository, config)
        described = DescriptionResult(
            of=description_version(record, config), head=pr.head, check=PASSED
        )
        change = ChangeSeen(head=pr.head, base_ref=pr.base, key=keys[pr], at=now, tip=base)
        pulls.save(connection, record, description=described, change=change)
        reviews.add(
            connection,
            record.ref,
            ReviewSpec(head=pr.head, base_ref=pr.base, trusted=True),
            status="done",
            verdict="clear",
            report=Report(head=pr.head, base=base, verdict="clear", change_key=keys[pr]),
            post=Post(id=pr.id, url=pr.url),
            queued_at=now,
            finished_at=now,
        )
        for name in (REVIEW, DESCRIPTION):
            checks.save(connection, repo.id, pr.head, name, checks.Written(id=1, completed=True))
