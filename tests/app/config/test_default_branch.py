import asyncio
import time

import pytest

from app.config.default_branch import DefaultBranches
from app.github.errors import GitHubError
from tests.support.clients import api_for

FILE = ".github/ally.yml"
TEMPLATE = ".github/pull_request_template.md"


@pytest.fixture
def branches():
    return DefaultBranches()


@pytest.fixture
def repo(github):
    return github.create_repo(files={FILE: "review: {effort: fast}", TEMPLATE: "\ufeff## Why\n"})


@pytest.fixture
async def api(github, connect, repo):
    found = await api_for(connect(), repo)
    github.requests.clear()
    return found


def asked(github):
    paths = sorted(request.path.removeprefix("/repos/org/") for request in github.requests)
    github.requests.clear()
    return paths


async def test_one_event_costs_one_listing_once_files_are_known(github, branches, api):
    async def event():
        arrived = time.time()
        loaded = await asyncio.gather(*(branches.of(api, arrived).settings() for _ in range(5)))
        files = branches.of(api, arrived).own
        template = (await files.list(".github"))[1]
        assert await branches.of(api, arrived).owner.list("docs") == []
        assert files.url(template).endswith(f"/org/widgets/blob/HEAD/{TEMPLATE}")
        return {each.settings.review.effort for each in loaded}, await files.text(template)

    assert await event() == ({"fast"}, "## Why\n")
    assert len(asked(github)) == 4
    assert await event() == ({"fast"}, "## Why\n")
    assert asked(github) == ["widgets/contents/.github"]


async def test_a_change_applies_to_the_next_event_and_a_pull_request_is_none(branches, api, repo):
    repo.open_pull(files={FILE: "review: {block_on: never}"})
    assert (await branches.of(api).settings()).settings.review.block_on == "important"
    repo.commit("main", {FILE: None, ".github/ally.yaml": "review: {effort: thorough}"})
    assert (await branches.of(api).settings()).settings.review.effort == "thorough"


async def test_a_listing_begun_before_the_event_is_not_shared(github, branches, api, repo):
    gate = github.gate("GET", r"widgets/contents/\.github$", after_write=True)
    earlier = asyncio.create_task(branches.of(api).settings())
    await asyncio.to_thread(gate.reached.wait)
    repo.commit("main", {FILE: "review: {effort: thorough}"})
    arrived = time.time()
    assert (await branches.of(api, arrived).settings()).settings.review.effort == "thorough"
    gate.release()
    await earlier
    assert (await branches.of(api, arrived).settings()).settings.review.effort == "thorough"


async def test_the_owner_supplies_defaults(github, branches, api):
    owner = github.create_repo("org/.github", {FILE: "review: {effort: thorough, auto: off}"})
    loaded = await branches.of(api).settings()
    assert (loaded.settings.review.effort, loaded.settings.review.auto) == ("fast", False)
    assert loaded.files == (f"org/.github/{FILE}", FILE)

    owner.commit("main", {FILE: "\nreveiw:"})
    [mistake] = (await branches.of(api).settings()).mistakes
    assert str(mistake).startswith(f"org/.github/{FILE}:2: ")


async def test_an_outage_is_never_taken_for_having_no_settings(github, api):
    for pattern in (r"widgets/contents/\.github$", r"org/\.github/", r"ally\.yml$"):
        fresh = DefaultBranches()
        outage = github.fail("GET", pattern, 503, times=None)
        with pytest.raises(GitHubError):
            await fresh.of(api).settings()
        outage.clear()
        assert (await fresh.of(api).settings()).files == (FILE,)


async def test_an_oversized_file_is_refused_unread(github, branches, api, repo):
    valid = repo.resolve("main")
    repo.commit("main", {FILE: "#" * 2_000_000})
    [mistake] = (await branches.of(api).settings()).mistakes
    assert "256 KB" in mistake.message
    read_at = [it.query.get("ref") for it in github.requests if it.path.endswith(FILE)]
    assert read_at == [valid]


async def test_installations_share_nothing(github, connect, branches):
    app = connect()
    for owner in ("one", "two"):
        repo = github.create_repo(f"{owner}/widgets", {FILE: "review: {auto: off}"})
        await branches.of(await api_for(app, repo)).settings()
    assert sum(request.path.endswith(FILE) for request in github.requests) == 2
