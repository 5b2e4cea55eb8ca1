"""One-file reviews in generated repositories, from a small one to 100,000 files."""

import random
import subprocess
from collections.abc import Iterator
from pathlib import Path

from bench.interfaces.cost import Cost
from bench.interfaces.stage import Rows, Stage
from reviewers.git import disk
from tests.support.github.git import ENV
from tests.support.thread import BODY

SIZES = (100, 10_000, 100_000)
_IN_A_PACKAGE, _IN_A_SERVICE = 40, 1000
_MODULE = '''\
"""Prices for region {number}."""

from {package}.m{neighbour} import RATE as NEIGHBOURING_RATE

RATE = {rate}
KEYS = "{keys}"


def price_{number}(amount: int) -> int:
    return amount * RATE + NEIGHBOURING_RATE
'''
_BODY = b"amount * RATE", b"abs(amount) * RATE"
# A new parameter sends the review in search of the function's callers.
_SIGNATURE = b"(amount: int)", b"(amount: int, region: str)"
_LATER = {"Later": _BODY, "Later, with a search": _SIGNATURE}


def reviews(stage: Stage) -> Rows:
    with stage.serving() as server:
        for size in SIZES:
            for row in _reviews_in(stage, server, size):
                yield {"Files": f"{size:,}", "Commits": f"{size // 2:,}", **row}


def _reviews_in(stage: Stage, server, size: int) -> Rows:
    source = _generate(stage.folder / f"source-{size}", size)
    repo = stage.github.create_repo(f"org/files-{size}", source=source)
    cache = stage.data / "git" / str(repo.installation.id) / f"{repo.id}.git"
    chance = random.Random(size)

    def review(edit: tuple[bytes, bytes]) -> Cost:
        """The base has moved since the last one."""
        repo.commit("main", dict([_module(chance.randrange(size), revision=size)]))
        path, _ = _module(chance.randrange(size))
        text = repo.git.read(f"{repo.head}:{path}")[2].replace(*edit)
        return stage.timed_review(server, repo.open_pull({path: text}, body=BODY))

    first = review(_BODY)
    held = f"{_blobs(cache):,} of {_blobs(repo.git.folder):,} blobs, "
    held += f"{disk.size(cache) / 1e6:.1f} of {disk.size(source) / 1e6:.1f} MB"
    yield {"Review": "First", **first.cells(), "Added to the cache": held}
    for name, edit in _LATER.items():
        before = disk.size(cache)
        cost = Cost.typical([review(edit) for _ in range(stage.repeats)])
        added = f"{(disk.size(cache) - before) / stage.repeats / 1e3:.0f} kB"
        yield {"Review": name, **cost.cells(), "Added to the cache": added}


def _module(number: int, revision: int = 0) -> tuple[str, bytes]:
    package = f"services.s{number // _IN_A_SERVICE}.p{number // _IN_A_PACKAGE}"
    keys = random.Random(f"{number} {revision}").randbytes(256).hex(" ", 4)
    text = _MODULE.format(
        number=number, package=package, neighbour=number ^ 1, rate=revision, keys=keys
    )
    return f"{package.replace('.', '/')}/m{number}.py", text.encode()


def _generate(folder: Path, size: int) -> Path:
    disk.lay_out(folder)
    (folder / "HEAD").write_text("ref: refs/heads/main\n")
    git = ["git", "--git-dir", folder, "-c", "core.fsync=none"]
    history = b"".join(_history(size))
    subprocess.run([*git, "fast-import", "--quiet"], input=history, env=ENV, check=True)
    # With bitmaps, as on GitHub, so that the fake's side of a fetch is quick.
    subprocess.run([*git, "repack", "-adbq", "--window=0"], env=ENV, check=True)
    return folder


def _history(size: int) -> Iterator[bytes]:
    """The first commit adds every file, and each later one rewrites two in one package."""
    chance = random.Random(0)
    for revision in range(size // 2):
        when = 1_500_000_000 + 3600 * revision
        yield b"commit refs/heads/main\ncommitter author <author@example.test> %d +0000\n" % when
        yield b"data 7\nChange\n"
        chosen = chance.randrange(size)
        for number in (chosen, chosen ^ 1) if revision else range(size):
            path, text = _module(number, revision)
            yield b"M 100644 inline %s\ndata %d\n%s\n" % (path.encode(), len(text), text)


def _blobs(git_dir: Path) -> int:
    listing = ["cat-file", "--batch-all-objects", "--unordered", "--batch-check=%(objecttype)"]
    return subprocess.check_output(["git", "--git-dir", git_dir, *listing], env=ENV).count(b"blob")
