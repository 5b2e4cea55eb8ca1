"""After a push, ty checks again just the files that the push can affect."""

import tomllib

import pytest

from reviewers.analyzers import analyze
from reviewers.analyzers.python import ty
from reviewers.git.repository import Repository
from reviewers.types.settings import ReviewRules
from tests.support.repos import LocalRepo

SEND = "def send(to):\n    return to\n"
SEND_MORE = "def send(to, body):\n    return to\n"


@pytest.fixture
def push(tmp_path, monkeypatch):
    """Adds a commit to one pull request. Gives its findings, and the files that ty checked."""
    checkout, run_tool, checked = LocalRepo(tmp_path / "checkout"), ty.run_tool, set()
    base = checkout.commit({"pkg/__init__.py": "", "pkg/old.py": SEND})

    async def recording(command, files):
        included = tomllib.loads(files["ty.toml"])["src"]["include"]
        checked.update(name.rpartition("/")[2] for name in included)
        return await run_tool(command, files)

    async def run(files):
        checked.clear()
        async with Repository(checkout.git_dir) as repo:
            change = await repo.change(base, checkout.commit(files))
            analysis = await analyze(repo, change, change.files, ReviewRules(), lambda _: None)
        assert analysis.problems == ()
        return [f"{it.path} {it.rule}" for it in analysis.findings], checked

    monkeypatch.setattr(ty, "run_tool", recording)
    return run


@pytest.mark.parametrize(
    "code",
    [
        "from pkg.mail import send\nsend(1)\n",
        "from .first import send\nsend(1)\n",
        "from .second import send\nsend(1)\n",
        "if True: from .mail import send\nsend(1)\n",
        "from.mail import send\nsend(1)\n",
        "from . import \N{FULLWIDTH LATIN SMALL LETTER M}ail\nmail.send(1)\n",
    ],
)
async def test_a_push_breaks_a_caller_that_was_clean(push, code):
    cycle = {
        "pkg/first.py": "from . import second\nfrom .mail import send\n",
        "pkg/second.py": "from .first import send\n",
    }
    found, _ = await push(cycle | {"pkg/mail.py": SEND, "pkg/app.py": code, "alone.py": SEND})
    assert found == []
    found, checked = await push({"pkg/mail.py": SEND_MORE})
    assert found == ["pkg/app.py ty/missing-argument"]
    assert checked == {"mail.py", "first.py", "second.py", "app.py"}


@pytest.mark.parametrize(
    "harmless", [SEND + "# Soon.\n", SEND + "try:\n    send()\nexcept TypeError:\n    pass\n"]
)
async def test_an_edit_that_was_harmless_is_judged_again_after_a_push(push, harmless):
    assert (await push({"pkg/old.py": harmless}))[0] == []
    found, _ = await push({"pkg/old.py": SEND + "try:\n    send()\nexcept KeyError:\n    pass\n"})
    assert found == ["pkg/old.py ty/missing-argument"]


async def test_a_finding_stays_although_its_file_is_not_checked_again(push):
    wrong = {"mail.py": SEND, "app.py": "from mail import send\nsend()\n", "alone.py": SEND}
    await push(wrong)
    assert await push({"alone.py": SEND_MORE}) == (["app.py ty/missing-argument"], {"alone.py"})


@pytest.mark.parametrize(
    ("first", "second"),
    [
        pytest.param(
            {"box.py": "", "box/mail.py": SEND, "box/app.py": "from .mail import send\nsend()\n"},
            {"box.py": None},
            id="a module hid the folder",
        ),
        pytest.param(
            dict.fromkeys(("box.py", "mail.py", "box/mail.py"), SEND)
            | {"box/app.py": "from mail import send\nsend(1)\n"},
            {"box/mail.py": SEND_MORE},
            id="ty resolves the import by itself",
        ),
        pytest.param(
            dict.fromkeys(("ns/one.py", "ns/mail.py", "src/ns/mail.py"), SEND)
            | {"app.py": "from ns import one, mail\nmail.send(1)\n"},
            {"ns/mail.py": SEND_MORE},
            id="one name of an import is ambiguous",
        ),
    ],
)
async def test_a_push_breaks_a_file_through_one_that_it_does_not_plainly_import(
    push, first, second
):
    assert not [it for it in (await push(first))[0] if " ty/" in it]
    found, _ = await push(second)
    assert [it for it in found if it.endswith("app.py ty/missing-argument")]


async def test_a_push_deletes_a_module_that_is_used_through_its_package(push):
    app = {"pkg/__init__.py": "NAME = 1\n", "app.py": "import pkg\npkg.old.send(1)\n"}
    assert (await push(app | {"pkg/old.py": f"{SEND}\n\nLIMIT = 1\n"}))[0] == []
    assert (await push({"pkg/old.py": None}))[0] == ["app.py ty/missing-attribute"]


async def test_a_file_is_checked_in_a_folder_that_ty_skips_by_default(push):
    paths = [f"pkg/{folder}/app.py" for folder in ("__pypackages__", "_build", "dist", "venv")]
    found, _ = await push(dict.fromkeys(paths, "from pkg.old import send\nsend()\n"))
    assert sorted(found) == [f"{path} ty/missing-argument" for path in paths]
