"""A shallow repository answers as the whole history does."""

import asyncio
import random
import subprocess
from contextlib import asynccontextmanager

import pytest

from reviewers.git import shallow
from reviewers.git.cache import GitCache
from reviewers.git.merging import merge
from reviewers.git.repository import Repository
from reviewers.source.landing import first_parents
from tests.reviewers.git.test_cache import either_size, remote
from tests.support.github import FakeGitHub


class Origin:
    """A served repository whose branches are named as their commits are."""

    def __init__(self, repo, folder):
        self.repo, self.cache = repo, GitCache(folder, 0, shallow=True)
        self.parents = {}

    def line(self, name, count, *parents):
        for number in range(1, count + 1):
            self.parents[f"{name}{number}"] = parents
            parents = [f"{name}{number}"]

    def publish(self):
        marks, script = {name: mark for mark, name in enumerate(self.parents, 1)}, ""
        for name, parents in self.parents.items():
            script += f"commit refs/heads/{name}\nmark :{marks[name]}\n"
            script += f"committer A <a@example.com> {marks[name]} +0000\ndata 0\n"
            for place, parent in enumerate(parents):
                script += f"{'merge' if place else 'from'} :{marks[parent]}\n"
            script += f"M 100644 inline {name[0]}.txt\ndata {len(name)}\n{name}\n"
        git = ["git", "--git-dir", str(self.repo.git.folder)]
        subprocess.run([*git, "fast-import", "--quiet"], input=script.encode(), check=True)
        found = subprocess.check_output([*git, "rev-parse", *marks], text=True)
        return dict(zip(marks, found.split(), strict=True))

    @asynccontextmanager
    async def open(self, size_kb=1):
        async with self.cache.open(1, 7, remote(self.repo), size_kb=size_kb) as mirror:
            yield mirror


@pytest.fixture
def origin(tmp_path):
    with FakeGitHub(tmp_path / "github") as github:
        yield Origin(github.create_repo(files={"a.py": ""}), tmp_path / "cache")


async def answers(repo, base, head):
    return (
        await repo.merge_bases(base, head),
        await repo.commits(base, head),
        await repo.commits(head, base),
        await repo.is_ancestor(base, head),
        await merge(repo, base, head),
    )


async def held(repo):
    return int(await repo.git.run("rev-list", "--count", "--all"))


SHAPES = {
    "a short branch": ([("h", 2, "m398")], 34),
    "a long branch": ([("h", 100, "m398")], 356),
    "an old branch": ([("h", 1, "m300")], 356),
    "merges from the base": (
        [("f", 1, "m385"), ("g", 1, "f1", "m390"), ("h", 1, "g1", "m399")],
        49,
    ),
    # At first, git finds m390 through the short cut, and the path from m400 to s40 is hidden.
    "a nearer base behind the cut": (
        [("s", 40, "m390"), ("t", 40, "s40"), ("b", 1, "m400", "t40"), ("h", 1, "m390", "s40")],
        365,
    ),
    "an old commit of the base, merged again": ([("h", 1, "m400", "m350")], 306),
    "two merge bases": (
        [("x", 1, "m400"), ("y", 1, "m400"), ("b", 1, "x1", "y1"), ("h", 1, "y1", "x1")],
        404,
    ),
    "no shared history": ([("h", 1)], 401),
}


@either_size
@pytest.mark.parametrize("shape", SHAPES)
async def test_it_fetches_until_the_answers_are_certain(origin, shape, size_kb):
    lines, most = SHAPES[shape]
    for line in [("m", 400), *lines]:
        origin.line(*line)
    sha = origin.publish()
    base, head = "b1" if "b1" in sha else "m400", list(sha.values())[-1]
    async with origin.open(size_kb) as mirror, Repository(origin.repo.git.folder) as whole:
        await mirror.fetch(branches=[base], commits=[head])
        repo = mirror.repository
        assert await answers(repo, sha[base], head) == await answers(whole, sha[base], head)
        assert await held(repo) <= most


async def test_a_later_fetch_takes_no_history_from_an_earlier_one(origin):
    origin.line("m", 400)
    origin.line("h", 1, "m300")
    origin.line("n", 300, "m400")
    sha = origin.publish()
    async with origin.open() as first:
        await first.fetch(branches=["m400"], commits=[sha["h1"]])
        async with origin.open() as second:
            await second.fetch(branches=["n250"])
        count = await first.repository.git.run("rev-list", "--count", sha["m400"], f"^{sha['h1']}")
        assert int(count) == 100


async def test_commits_behind_the_cut_are_found_when_asked_about(origin):
    origin.line("m", 400)
    origin.line("old", 1, "m200")
    sha = origin.publish()
    async with origin.open() as mirror:
        repo = mirror.repository
        await mirror.fetch(branches=["m400"])
        await mirror.fetch(optional=[sha["old1"], "f" * 40])
        assert await repo.merge_base(sha["m400"], sha["old1"]) == sha["m200"]
        assert await repo.is_ancestor(sha["m1"], sha["m400"]) and repo.shallow is False


async def test_first_parents_go_past_the_cut(origin):
    origin.line("m", 60)
    sha = origin.publish()
    async with origin.open() as mirror:
        await mirror.fetch(branches=["m60"])
        assert len(await first_parents(mirror.repository, sha["m60"], 50)) == 50


async def test_tangled_histories_read_by_several_jobs_at_once(origin, monkeypatch):
    monkeypatch.setattr(shallow, "_DEPTHS", (32, 40, 48, 64, 96, shallow.WHOLE))
    rng = random.Random(1)
    origin.line("m", 1)
    for number in range(2, 300):
        recent = list(origin.parents)[-6:]
        origin.parents[f"m{number}"] = rng.sample(recent, min(len(recent), rng.choice([1, 1, 2])))
    sha = origin.publish()

    async def compare(base, head):
        async with origin.open() as mirror, Repository(origin.repo.git.folder) as whole:
            await mirror.fetch(commits=[base, head])
            assert await answers(mirror.repository, base, head) == await answers(whole, base, head)

    await asyncio.gather(*(compare(*rng.sample(list(sha.values())[150:], 2)) for _ in range(4)))
