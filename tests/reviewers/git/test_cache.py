import asyncio
import shutil
import subprocess
import sys
import time
from contextlib import suppress

import pytest

from reviewers.git import disk, search
from reviewers.git.cache import GitCache, Remote
from reviewers.types.problems import ReviewError
from tests.support.github import FakeGitHub

SMALL, LARGE = 1, 10**6
either_size = pytest.mark.parametrize("size_kb", [SMALL, LARGE])

FETCH_IN_ANOTHER_PROCESS = """
import asyncio, pathlib, sys
from reviewers.git.cache import GitCache, Remote

async def main(folder, url):
    async with GitCache(pathlib.Path(folder), 0).open(1, 7, Remote(url), size_kb=1) as mirror:
        await mirror.fetch(branches=["main"])

asyncio.run(main(*sys.argv[1:]))
"""


@pytest.fixture
def github(tmp_path):
    with FakeGitHub(tmp_path / "github") as fake:
        yield fake


@pytest.fixture
def origin(github):
    return github.create_repo(files={"a.py": "x = 1\n", "lib/b.py": "y = 1\n"})


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def cache(folder):
    return GitCache(folder, max_bytes=0)


def remote(repo):
    async def token():
        return repo.installation.token()

    return Remote(repo.clone_url, token)


async def review(cache, pr, size_kb=SMALL, **options):
    """The new contents of what the pull request changes."""
    async with cache.open(1, 7, remote(pr.repo), size_kb=size_kb, **options) as mirror:
        tips = await mirror.fetch(branches=[pr.base], pull=pr.number, commits=[pr.head])
        change = await mirror.repository.change(tips[pr.base], pr.head)
        return await mirror.repository.texts(pr.head, [file.path for file in change.files])


def packs_sent(github):
    """Each fetch begins by asking for the server's refs or abilities."""
    return sum(request.path.endswith("/info/refs") for request in github.git_requests)


async def test_a_small_repository_takes_two_requests_and_keeps_no_token(
    github, origin, cache, folder
):
    pr = origin.open_pull({"a.py": "x = 2\n"}, fork=True)
    ticks = []

    assert await review(cache, pr, progress=lambda: ticks.append(1)) == {"a.py": "x = 2\n"}
    assert (len(github.git_requests), bool(ticks)) == (2, True)

    pr.push({"a.py": "x = 3\n"})
    assert await review(cache, pr) == {"a.py": "x = 3\n"}
    assert len(github.git_requests) == 4
    stored = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    assert b"ghs_" not in stored
    assert b"Authorization" not in stored


@pytest.mark.parametrize("size_kb", [LARGE, 0], ids=["measured", "just imported"])
async def test_a_large_repository_brings_only_the_blobs_that_are_read(
    github, cache, monkeypatch, size_kb
):
    monkeypatch.setattr(search, "WHOLE_SEARCH_FILES", 20)
    monkeypatch.setattr(search, "NEAREST_FILES", 10)
    files = {f"part{a}/m{b}.py": f"use({a}, {b})\n" for a in range(8) for b in range(10)}
    origin = github.create_repo(files=files)
    pr = origin.open_pull({"part5/m0.py": "use()\n"})

    async with cache.open(1, 7, remote(origin), size_kb=size_kb) as mirror:
        repo = mirror.repository
        await mirror.fetch(branches=["main"], pull=pr.number, commits=[pr.head])
        github.expire_tokens()
        await repo.change(origin.head, pr.head)
        found = await repo.grep(pr.head, ["use("])
        held = await repo.git.run("cat-file", "--batch-all-objects", "--batch-check")

        assert found.partial
        assert [match.path for match in found] == [f"part5/m{b}.py" for b in range(10)]
        assert (held.count(b" blob "), packs_sent(github)) == (11, 3)
        assert not (await repo.grep(pr.head, ["use("], under="part1")).partial


@either_size
async def test_many_reviews_share_their_fetches(github, origin, cache, size_kb):
    pulls = [origin.open_pull({"a.py": f"x = {number}0\n"}) for number in range(12)]

    found = await asyncio.gather(*(review(cache, pr, size_kb) for pr in pulls))

    assert found == [{"a.py": f"x = {number}0\n"} for number in range(12)]
    assert packs_sent(github) <= (3 if size_kb == SMALL else 7)


@pytest.mark.parametrize(
    ("recent", "since", "shared"), [(60, 0, True), (0, 0, False), (60, None, False)]
)
async def test_an_ended_fetch_is_shared_only_if_it_is_recent_and_began_late_enough(
    origin, cache, monkeypatch, recent, since, shared
):
    monkeypatch.setattr("reviewers.git.fetcher._RECENT_SECONDS", recent)
    async with cache.open(1, 7, remote(origin), size_kb=SMALL) as mirror:
        before = await mirror.fetch(branches=["main"])
        origin.commit("main", {"a.py": "x = 2\n"})
        after = await mirror.fetch(branches=["main"], since=time.time() if since is None else since)

    assert after == (before if shared else {"main": origin.head})


@either_size
async def test_what_the_server_lacks_fails_only_those_who_need_it(origin, cache, size_kb):
    pr = origin.open_pull({"a.py": "x = 2\n"})
    replaced = pr.head
    pr.force_push({"a.py": "x = 3\n"})

    async with cache.open(1, 7, remote(origin), size_kb=size_kb) as mirror:
        results = await asyncio.gather(
            mirror.fetch(branches=["deleted"]),
            mirror.fetch(commits=["f" * 40]),
            mirror.fetch(branches=["main:refs/x"]),
            mirror.fetch(branches=["main"], pull=999, commits=[replaced], optional=["e" * 40]),
            return_exceptions=True,
        )

        assert [str(result) for result in results[:3]] == [
            "GIT_FAILED: the server has no branch deleted",
            f"GIT_FAILED: the server has no commit {'f' * 40}",
            "GIT_FAILED: 'main:refs/x' is not a branch name",
        ]
        assert results[3] == {"main": origin.head}
        assert await mirror.repository.text(replaced, "a.py") == "x = 2\n"


async def test_a_branch_can_take_the_place_of_a_deleted_one(origin, cache):
    async with cache.open(1, 7, remote(origin)) as mirror:
        origin.commit("release", {"a.py": "1"})
        await mirror.fetch(branches=["release"])
        origin.delete_branch("release")
        tip = origin.commit("release/2", {"a.py": "2"})
        assert await mirror.fetch(branches=["release/2"]) == {"release/2": tip}


async def test_a_refused_token_is_named_and_not_shown(origin, cache):
    async def token():
        return "ghs_wrong"

    async with cache.open(1, 7, Remote(origin.clone_url, token)) as mirror:
        with pytest.raises(ReviewError, match=r"fetch: the server refused the credentials$"):
            await mirror.fetch(branches=["main"])


async def test_a_redirect_is_not_followed(github, origin, cache, tmp_path):
    with FakeGitHub(tmp_path / "elsewhere") as elsewhere:
        target = f"{elsewhere.url}/org/widgets.git/info/refs?service=git-upload-pack"
        github.fail("GET", "/info/refs", 302, headers={"Location": target})
        with pytest.raises(ReviewError, match="302"):
            await review(cache, origin.open_pull({"a.py": "x = 2\n"}))
        assert elsewhere.git_requests == []


async def test_a_fetch_goes_on_until_its_last_waiter_leaves(github, origin, cache):
    gate = github.gate("POST", "/git-upload-pack", times=2)
    async with cache.open(1, 7, remote(origin), size_kb=SMALL) as mirror:
        alone = asyncio.create_task(mirror.fetch(branches=["main"]))
        await asyncio.to_thread(gate.reached.wait)
        gate.reached.clear()
        leaves, stays = (asyncio.create_task(mirror.fetch(branches=["main"])) for _ in range(2))
        alone.cancel()
        await asyncio.to_thread(gate.reached.wait)
        leaves.cancel()
        await asyncio.wait([leaves])
        gate.release()
        assert await stays == {"main": origin.head}


async def test_a_process_killed_in_mid_fetch_leaves_nothing_in_the_way(github, cache, folder):
    origin = github.create_repo(private=False)
    pr = origin.open_pull({"a.py": "x = 2\n"})
    gate = github.gate("POST", "/git-upload-pack")
    command = [sys.executable, "-c", FETCH_IN_ANOTHER_PROCESS, folder, origin.clone_url]
    with subprocess.Popen(command) as other:
        await asyncio.to_thread(gate.reached.wait)
        waiting = asyncio.create_task(review(cache, pr))
        await asyncio.wait([waiting], timeout=0.1)
        assert (packs_sent(github), await cache.evict()) == (1, 0)
        git_dir = folder / "1" / "7.git"
        (git_dir / "refs/pull").mkdir()
        debris = [git_dir / f"refs/pull/{pr.number}.lock", git_dir / "objects/pack/tmp_pack_x"]
        for path in debris:
            path.touch()
        other.kill()

    assert await waiting == {"a.py": "x = 2\n"}
    assert not any(path.exists() for path in debris)
    gate.release()


async def test_a_damaged_copy_is_fetched_again(origin, cache, folder):
    pr = origin.open_pull({"a.py": "x = 2\n"})
    await review(cache, pr)
    for ref in folder.glob("1/7.git/refs/branches/*"):
        ref.write_text("")
    pr.push({"a.py": "x = 3\n"})

    with pytest.raises(ReviewError, match="GIT_FAILED"):
        await review(cache, pr)
    assert await review(cache, pr) == {"a.py": "x = 3\n"}


def flip_the_blobs(git_dir):
    for index in git_dir.glob("objects/pack/*.idx"):
        listing = subprocess.check_output(["git", "verify-pack", "-v", index], text=True)
        for row in map(str.split, listing.splitlines()):
            if row[1:2] == ["blob"]:
                flip(index.with_suffix(".pack"), int(row[4]) + int(row[3]) - 6)


def flip(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 0xFF
    path.chmod(0o600)
    path.write_bytes(data)


def lose_the_first_pack(git_dir):
    min(git_dir.glob("objects/pack/*.pack"), key=lambda it: it.stat().st_mtime_ns).unlink()


DAMAGE = {
    "blob": flip_the_blobs,
    "index": lambda it: [flip(index, 7) for index in it.glob("objects/pack/*.idx")],
    "pack": lose_the_first_pack,
    "objects": lambda it: shutil.rmtree(it / "objects"),
}


@either_size
@pytest.mark.parametrize("damage", DAMAGE)
async def test_damage_costs_at_most_one_attempt(origin, cache, folder, size_kb, damage):
    async with cache.open(1, 7, remote(origin), size_kb=size_kb) as mirror:
        await mirror.fetch(branches=["main"])
    pr = origin.open_pull({"a.py": "x = 2\n"})
    await review(cache, pr, size_kb)
    DAMAGE[damage](folder / "1/7.git")

    with suppress(ReviewError):
        await review(cache, pr, size_kb)
    assert await review(cache, pr, size_kb) == {"a.py": "x = 2\n"}


async def test_damage_heals_although_its_reader_went_on(origin, cache, folder):
    """As an analyzer or a lens does, which reports the error as its own."""
    pr = origin.open_pull({"a.py": "x = 2\n"})
    await review(cache, pr)
    flip_the_blobs(folder / "1/7.git")

    async with cache.open(1, 7, remote(origin), size_kb=SMALL) as mirror:
        with pytest.raises(ReviewError, match="GIT_FAILED"):
            await mirror.repository.text(pr.head, "lib/b.py")
    assert await review(cache, pr) == {"a.py": "x = 2\n"}


@either_size
async def test_a_sound_copy_outlasts_a_failure(origin, cache, folder, size_kb):
    await review(cache, origin.open_pull({"a.py": "x = 2\n"}), size_kb)
    packs = set(folder.rglob("*.pack"))

    with pytest.raises(ReviewError, match="no branch"):
        async with cache.open(1, 7, remote(origin), size_kb=size_kb) as mirror:
            await mirror.fetch(branches=["gone"])
    assert set(folder.rglob("*.pack")) == packs != set()


@either_size
async def test_packs_do_not_pile_up(origin, cache, folder, size_kb, monkeypatch):
    monkeypatch.setattr(disk, "MAX_PACKS", 4)
    monkeypatch.setattr(disk, "KEPT_REFS", 1)
    pulls = [origin.open_pull({"a.py": f"x = {number}0\n"}) for number in range(6)]

    async with cache.open(1, 7, remote(origin), size_kb=size_kb) as reader:
        for pr in pulls:
            await review(cache, pr, size_kb)
            assert await reader.repository.text(pulls[0].head, "a.py") == "x = 00\n"

    assert len(list(folder.glob("1/7.git/objects/pack/*.pack"))) <= 4
    assert len(list(folder.glob("1/7.git/refs/pull/*"))) < 6


@pytest.mark.parametrize("by_rebase", [False, True])
async def test_conflicts_in_a_blobless_copy(github, cache, by_rebase):
    lines = "".join(f"line {number}\n" for number in range(20))
    origin = github.create_repo(files={"old.py": lines, "a.py": "x = 1\n"})
    pr = origin.open_pull({"old.py": "first\n" + lines})
    pr.push({"a.py": "x = 2\n"})
    origin.commit("main", {"old.py": None, "new.py": lines + "last\n"})
    culprit = origin.commit("main", {"a.py": "x = 3\n"})

    async with cache.open(1, 7, remote(origin), size_kb=LARGE) as mirror:
        await mirror.fetch(branches=["main"], commits=[pr.head])
        conflict = await mirror.conflicts(origin.head, pr.head, by_rebase)

    assert (conflict.files, [commit.sha for commit in conflict.commits]) == (("a.py",), [culprit])


async def test_eviction_takes_the_least_recently_used_and_spares_what_is_open(origin, folder):
    def cached():
        return sorted(path.name for path in folder.glob("*/*.git"))

    roomy = GitCache(folder, max_bytes=10**9)
    for repository_id in (1, 2, 3, 1):
        async with roomy.open(5, repository_id, remote(origin)) as mirror:
            await mirror.fetch(branches=["main"])
    total = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())

    assert await roomy.evict() == 0
    assert await GitCache(folder, total - 1).evict() == 1
    assert cached() == ["1.git", "3.git"]
    async with roomy.open(5, 3, remote(origin)):
        await GitCache(folder, 0).evict()
    assert cached() == ["3.git"]
    roomy.remove(5)
    assert list(folder.iterdir()) == []
