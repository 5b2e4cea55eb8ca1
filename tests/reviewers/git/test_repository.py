import asyncio
import os
from dataclasses import replace
from functools import partial

import pytest

from reviewers.git import word_index
from reviewers.git.content import MAX_FILE_BYTES
from reviewers.git.merging import merge
from reviewers.git.process import Git
from reviewers.git.repository import Match, Repository
from reviewers.types.problems import ReviewError
from tests.support.repos import LocalRepo, Symlink

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256))
LONG = "".join(f"line {number}\n" for number in range(1, 41))
ODD_NAMES = ["-rf.py", ":(top)a.py", "new\nline.py", 'q"uo te.py', "é.py", "[a].py", "b\\c.py"]


@pytest.fixture
def local(tmp_path):
    return LocalRepo(tmp_path / "checkout")


@pytest.fixture
async def repo(local):
    async with Repository(local.git_dir) as repository:
        yield repository


async def changed(repo, base, head):
    return {file.path: file for file in (await repo.change(base, head)).files}


def added(file):
    return [line.text for hunk in file.hunks for line in hunk.lines if line.mark == "+"]


async def test_a_change_runs_from_the_merge_base(local, repo):
    fork = local.commit({"a.py": LONG, "old.py": LONG.upper(), "gone.py": "x\n"})
    local.commit({"later.py": "on main\n"})
    local.branch("topic", fork)
    edited = LONG.replace("line 20\n", "twenty\n")
    head = local.commit({"a.py": edited, "old.py": None, "new.py": LONG.upper() + "more\n"})
    head = local.commit({"gone.py": None, "empty.py": ""})

    change = await repo.change("main", "topic")

    assert (change.base, change.head) == (fork, head)
    assert [(file.old_path, file.path, file.status) for file in change.files] == [
        ("a.py", "a.py", "modified"),
        ("empty.py", "empty.py", "added"),
        ("gone.py", "gone.py", "deleted"),
        ("old.py", "new.py", "renamed"),
    ]
    [hunk] = change.files[0].hunks
    assert (hunk.new_start, hunk.new_count, change.files[0].added_lines) == (17, 7, {20})
    assert added(change.files[3]) == ["more"]
    assert len(await repo.commits("main", "topic")) == 2
    assert await repo.is_ancestor(fork, head)
    assert not await repo.is_ancestor("main", head)
    assert not await repo.is_ancestor("f" * 40, head)


async def test_unrelated_histories_have_no_change(local, repo):
    base = local.commit({"a": "1"})
    local.git("checkout", "--orphan", "other")
    with pytest.raises(ReviewError, match="NO_MERGE_BASE"):
        await repo.change(base, local.commit({"b": "2"}))


@pytest.mark.parametrize("rev", ["nope", "--all", "", "main\ninfo main", "a b 12", "main:a"])
async def test_only_a_commit_resolves(local, repo, rev):
    head = local.commit({"a": "1"})
    assert await repo.resolve_all([rev, "main"]) == {"main": head}


async def test_odd_names_are_read_like_any_other(local, repo):
    base = local.commit()
    head = local.commit(dict.fromkeys(ODD_NAMES, b"needle\x00\n") | {b"caf\xe9.py": "needle\n"})
    names = {*ODD_NAMES, "caf\\xe9.py"}

    files = await changed(repo, base, head)

    assert set(files) == set(await repo.files(head)) == names
    for name in names:
        assert added(files[name]) == ["needle"]
        assert await repo.text(head, name) == "needle\n"
    assert await repo.grep(head, ["needle"], under="caf\\xe9.py") == [("caf\\xe9.py", 1, "needle")]


async def test_content_decides_what_is_binary(local, repo):
    base = local.commit({"script": "echo hi\n", "was_link": Symlink("a"), "was_file": "x\n"})
    local.write({"was_link": "real\n", "was_file": Symlink("/etc/hostname"), "link": Symlink("b")})
    local.commit(
        {
            "logo.png": PNG,
            "blob": PNG,
            "padded.js": b"run()//" + PNG,
            "script": b"echo bye #" + PNG,
            "wide.ps1": "one\ntwo".encode("utf-16"),
            "wide.unknown": "one\ntwo".encode("utf-16-be"),
            "huge.py": b"#" * (MAX_FILE_BYTES + 1),
            "huge.bin": PNG + bytes(MAX_FILE_BYTES),
        }
    )
    local.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},module")
    local.git("commit", "-m", "Add a submodule")

    files = await changed(repo, base, "HEAD")

    assert {path: file.content for path, file in files.items()} == {
        **dict.fromkeys(["logo.png", "blob", "huge.bin"], "binary"),
        **dict.fromkeys(["padded.js", "script", "wide.ps1", "wide.unknown"], "text"),
        **dict.fromkeys(["was_file", "link"], "symlink"),
        "was_link": "text",
        "huge.py": "oversized",
        "module": "submodule",
    }
    assert added(files["wide.unknown"]) == ["one", "two"]
    assert added(files["padded.js"])[0].startswith("run()")
    assert {name: added(files[name]) for name in ("was_link", "was_file", "module")} == {
        "was_link": ["real"],
        "was_file": ["symlink -> /etc/hostname"],
        "module": [f"submodule -> {'1' * 40}"],
    }
    for path in ("logo.png", "huge.py", "link", "module", "was_file"):
        assert await repo.text("HEAD", path) is None
    assert await repo.blobs([files["huge.py"].new_blob]) == {}


async def test_attributes_and_configuration_hide_nothing_and_run_nothing(local, repo, tmp_path):
    base = local.commit({"a.py": LONG + "\nend\n"})
    head = local.commit({"a.py": LONG + "\nneedle\n"})
    expected = (await repo.change(base, head)).files[0]
    head = local.commit({".gitattributes": "*.py -diff\n"})
    ran = tmp_path / "ran"
    local.git("replace", expected.new_blob, expected.old_blob)
    local.write({".git/info/attributes": "a.py diff=own filter=own\n"})
    for key in ("diff.external", "diff.own.textconv", "filter.own.smudge", "core.fsmonitor"):
        local.git("config", key, f"touch {ran}")
    for key in ("diff.suppressBlankEmpty", "diff.noprefix", "grep.column", "diff.own.binary"):
        local.git("config", key, "true")
    local.git("config", "color.ui", "always")
    local.git("config", "diff.context", "0")

    async with Repository(local.git_dir) as fresh:
        assert (await changed(fresh, base, head))["a.py"] == expected
        local.git("config", "--unset", "diff.own.binary")
        assert await fresh.grep(head, ["needle"]) == [Match("a.py", 42, "needle")]
    assert not ran.exists()


async def test_too_many_files_are_refused_before_any_is_read(local, repo):
    base = local.commit()
    listing = "".join(f"100644 blob {number + 1:040x}\tf{number}\n" for number in range(3001))
    head = local.git(
        "commit-tree", "-m", ".", "-p", base, local.git("mktree", "--missing", stdin=listing)
    )
    with pytest.raises(ReviewError, match="CHANGE_TOO_LARGE: 3,001 files"):
        await repo.change(base, head)


async def test_paths_stay_inside_the_commit(local, repo):
    head = local.commit({"src/a.py": "a\n", "src/deep/b.py": "b\n", "door": Symlink("src")})
    for path in ("../checkout/src/a.py", "src/../src/a.py", "/src/a.py", "door/a.py", "src", ""):
        assert await repo.text(head, path) is None
    assert list(await repo.files(head, "src/deep/")) == ["src/deep/b.py"]
    assert await repo.files(head, "door") == await repo.files(head, "..") == {}
    assert await repo.folder(head, "src") == (["a.py"], ["deep"])
    assert list(await repo.lookup(head, ["src/deep/b.py", "src/no/c.py"])) == ["src/deep/b.py"]


@pytest.mark.parametrize("partial", [False, True])
async def test_grep(local, partial):
    head = local.commit(
        {
            "a.py": "load(x)\r\nreload(x)\n",
            "lib/b.py": "x = 1\nload.*\n",
            "lib/c.js": "-load" + "!" * 300_000 + "\nload\n",
            "logo.png": PNG + b"load",
        }
    )

    async def places(*needles, **options):
        return [f"{match.path}:{match.line}" for match in await repo.grep(head, needles, **options)]

    async with Repository(local.git_dir, backfill=pytest.fail if partial else None) as repo:
        assert await repo.grep(head, ["load("], word=False, limit=1) == [("a.py", 1, "load(x)")]
        assert await places("load", word=True, globs=["*.py"]) == ["a.py:1", "lib/b.py:2"]
        assert await places("load", under="lib", globs=["**/*.js"]) == ["lib/c.js:1", "lib/c.js:2"]
        assert await places("load", globs=["lib/*.py"]) == await places(".*") == ["lib/b.py:2"]
        assert await places("-load", "reload") == ["a.py:2", "lib/c.js:1"]
        assert len(await places("load")) == 5
        assert await places("") == await places("load", under="../") == []
        assert len((await repo.grep(head, ["-load"]))[0].text) == 500


async def test_searches_at_once_share_a_pass_and_find_what_each_would(local, repo, monkeypatch):
    head = local.commit(
        {
            "a.py": "load(x)\nreload(save)\nload_all = save\u00e9\n",
            "b.py": "common\n" * 30_000,
            "c.py": "rare, load\n",
        }
    )
    asked = [(["load"], 9), (["save", "load"], 2), (["rare", "load_all"], 9), (["none"], 9)]
    passes, start = [], Git.start

    def counted(git, arguments, **options):
        passes.append(arguments[0])
        return start(git, arguments, **options)

    monkeypatch.setattr(Git, "start", counted)
    # The second time, a word that is past its limit floods the output, and the rest start again.
    for searches, expected in (asked, 1), ([*asked, (["common"], 3)], 2):
        alone = [await repo.grep(head, words, word=True, limit=most) for words, most in searches]
        passes.clear()
        together = (repo.grep(head, words, word=True, limit=most) for words, most in searches)

        assert await asyncio.gather(*together) == alone
        assert [len(found) for found in alone[:4]] == [2, 2, 2, 0]
        assert passes.count("grep") == expected


@pytest.mark.parametrize("word", [True, False])
async def test_thousands_of_needles_are_found_without_one_huge_pattern(
    local, repo, monkeypatch, word
):
    head = local.commit({"a.py": "n2400x\nn1x, n1200x\nother\n", "b.py": "n0x\nn2499x\n"})
    needles, patterns, running = [f"n{it}x" for it in range(2500)], [], Git.running

    def recorded(git, *arguments, **options):
        if arguments[0] == "grep":
            patterns.append(options["stdin"])
        return running(git, *arguments, **options)

    monkeypatch.setattr(Git, "running", recorded)
    found = await repo.grep(head, needles, word=word, limit=3)

    assert found == [("a.py", 1, "n2400x"), ("a.py", 2, "n1x, n1200x"), ("b.py", 1, "n0x")]
    assert [len(it.split(b"|")) for it in patterns] == [1000, 1000, 500]


@pytest.mark.parametrize("room", [4_000_000, 900])
async def test_an_index_of_words_changes_no_result(local, monkeypatch, room):
    monkeypatch.setattr(word_index, "_MAX_INDEX_BYTES", room)
    files = {
        "a.py": "load(x)\nreload(x)\n",
        "lib/[b].py": "x = 1\n\N{SECTION SIGN}load\n",
        "lib/c.js": "save\n",
        "large.txt": "x\n" * 600_000 + "load\n",
        "logo.png": PNG + b" load",
    }
    commits = [local.commit(files), local.commit({"a.py": "x\n", "lib/c.js": "load\n"})]
    asked = [
        (commit, words, options)
        for commit in commits
        for words in (["load"], ["reload", "save"], ["absent"])
        for options in ({}, {"globs": ["*.py"]}, {"under": "lib"})
    ]

    async def results(searches_without):
        monkeypatch.setattr(word_index, "SEARCHES_WITHOUT", searches_without)
        index = word_index.WordIndex()
        empty = index.size
        async with Repository(local.git_dir, words=index) as repo:
            found = [await repo.grep(at, words, word=True, **it) for at, words, it in asked]
        return found, index.size > empty

    plain, _ = await results(len(asked))
    assert [match.path for match in plain[0]] == ["a.py", "large.txt", "lib/[b].py"]
    assert await results(0) == (plain, True)


async def test_cancelled_readers_do_not_disturb_the_others(local, repo):
    contents = {f"f{number}": bytes([65 + number]) * 400_000 for number in range(12)}
    ids = await repo.files(local.commit(contents))
    tasks = {name: asyncio.create_task(repo.blobs([blob])) for name, blob in ids.items()}
    for name in list(tasks)[::2]:
        await asyncio.sleep(0)
        tasks.pop(name).cancel()
    for name, task in tasks.items():
        assert await task == {ids[name]: contents[name]}
    with pytest.raises(ReviewError, match="GIT_FAILED"):
        await repo.blobs(["f" * 40])


async def test_a_silent_git_is_stopped_with_its_children(local, tmp_path):
    fifo = tmp_path / "alive"
    os.mkfifo(fifo)
    reader = os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)
    git = Git.isolated(local.git_dir).using({"alias.hang": f"!(echo; sleep 600) > {fifo}"})

    with pytest.raises(ReviewError, match="no progress"):
        await replace(git, stall_seconds=0.3).run("hang")

    os.set_blocking(reader, True)
    with open(reader, "rb") as closed_once_dead:
        assert closed_once_dead.read() in (b"\n", b"")


async def test_a_lost_commit_is_an_error_and_not_another_answer(local, repo):
    first, lost, _, last = (local.commit({"a.py": f"x = {it}\n"}) for it in range(4))
    (local.git_dir / "objects" / lost[:2] / lost[2:]).unlink()

    for ask in (repo.is_ancestor, repo.merge_bases, repo.commits, partial(merge, repo)):
        with pytest.raises(ReviewError, match="GIT_FAILED"):
            await ask(first, last)
