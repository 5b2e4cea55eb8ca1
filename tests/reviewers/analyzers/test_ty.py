import pytest

from reviewers.analyzers.python import ty

SEND = "def send(to):\n    return to\n"
SEND_MORE = "def send(to, body):\n    return to\n"
CLIENT = "class Client:\n    def send(self, to):\n        return to\n"


@pytest.mark.parametrize(
    ("library", "caller", "code"),
    [
        ("mail.py", "app.py", "from mail import send\nsend(1)"),
        ("mail.py", "app.py", "import os, mail as post\npost.send(1)"),
        ("pkg/mail.py", "pkg/sub/app.py", "from ..mail import send\nsend(1)"),
        ("pkg/mail.py", "pkg/app.py", "from . import mail\nmail.send(1)"),
        ("pkg/mail.py", "bin/run-it.py", "import pkg.mail\npkg.mail.send(1)"),
        ("src/pkg/mail.py", "tests/test_a.py", "from pkg.mail import send\nsend(1)"),
        ("src/pkg/mail.py", "tests/test_a.py", "from pkg import send\nsend(1)"),
        ("my-api/src/pkg/mail.py", "my-api/t/a.py", "from pkg.mail import *\nsend(1)"),
    ],
)
async def test_a_caller_in_an_untouched_file_is_found(found_in, library, caller, code):
    package = {library.replace("mail", "__init__"): "from .mail import send\n"}
    before = {library: SEND, caller: code} | (package if "/" in library else {})
    assert await found_in(before, {library: SEND_MORE}) == [f"{caller}:2 ty/missing-argument"]


@pytest.mark.parametrize(
    ("old", "new", "code", "found"),
    [
        (SEND, "x = 1\n", "\nfrom mail import send", "missing-module-member"),
        (SEND, "x = 1\n", "import mail\nmail.send(1)", "missing-attribute"),
        ("LIMIT = 1\n", "MOST = 1\n", "\nfrom mail import LIMIT", "missing-module-member"),
        (SEND, None, "\nfrom mail import send", "import-not-found"),
        (SEND, "def send(): ...\n", "import mail\nmail.send(1)", "too-many-positional-arguments"),
        (SEND, "def send(at=1): ...\n", "import mail\nmail.send(to=1)", "unknown-argument"),
        (SEND, "async " + SEND, "import mail\nmail.send(1)", "unused-coroutine"),
        (
            CLIENT,
            CLIENT.replace("send", "post"),
            "import mail\nmail.Client().send(1)",
            "missing-attribute",
        ),
        (
            CLIENT,
            CLIENT + "    def __init__(self, a): ...\n",
            "import mail\nmail.Client()",
            "missing-argument",
        ),
        (
            "from dataclasses import dataclass\n@dataclass\nclass A:\n    x: int\n",
            "from dataclasses import dataclass\n@dataclass\nclass A:\n    x: int\n    y: int\n",
            "import mail\nmail.A(1)",
            "missing-argument",
        ),
        (
            "import abc\nclass A(abc.ABC):\n    pass\n",
            "import abc\nclass A(abc.ABC):\n    @abc.abstractmethod\n    def m(self): ...\n",
            "import mail\nmail.A()",
            "abstract-class-instantiation",
        ),
    ],
)
async def test_each_way_to_break_a_user(found_in, old, new, code, found):
    before = {"mail.py": old, "app.py": code}
    assert await found_in(before, {"mail.py": new}) == [f"app.py:2 ty/{found}"]


async def test_an_import_is_followed_however_it_is_laid_out(found_in):
    callers = [
        "import pkg.other; import pkg.mail\npkg.mail.send(1)",
        "x = '#'; from pkg.mail import send\nsend(1)",
        "def f(): from pkg.mail import send; send(1)",
        "import pkg.other, \\\n  pkg.mail \\\n  as post\npost.send(1)",
        "from \\\npkg.mail \\\n  import \\\n  (other,\n  send)\nsend(1)",
        "# C:\\\nfrom\tpkg.mail import send\nsend(1)",
    ]
    files = {f"app{number}.py": code for number, code in enumerate(callers)}
    library = {"pkg/__init__.py": "", "pkg/other.py": "", "pkg/mail.py": SEND}
    assert await found_in(library | files, {"pkg/mail.py": SEND_MORE}) == [
        f"{path}:{len(code.splitlines())} ty/missing-argument" for path, code in files.items()
    ]


async def test_a_method_is_followed_through_a_file_between(found_in):
    before = {
        "mail.py": CLIENT,
        "wiring.py": "from mail import Client\ndef client() -> Client: ...\n",
        "app.py": "from wiring import client\nclient().send(1)\n",
    }
    after = {"mail.py": CLIENT.replace("to)", "to, body)")}
    assert await found_in(before, after) == ["app.py:2 ty/missing-argument"]


async def test_a_caller_is_found_among_many_files_with_the_same_name(found_in):
    before = {f"other_{number}.py": SEND + "send(1)\n" for number in range(45)}
    before |= {"mail.py": SEND, "app.py": "from mail import send\nsend(1)\n"}
    assert await found_in(before, {"mail.py": SEND_MORE}) == ["app.py:2 ty/missing-argument"]


async def test_projects_with_the_same_module_names_are_kept_apart(found_in):
    call = "from mail import send\nsend(1)\n"
    before = {"a/mail.py": SEND, "a/app.py": call, "b/mail.py": SEND, "b/app.py": call}
    assert await found_in(before, {"b/mail.py": SEND_MORE}) == ["b/app.py:2 ty/missing-argument"]


async def test_a_message_names_modules_as_the_project_does(analysis_of):
    before = {"src/pkg/mail.py": SEND, "app.py": "from pkg.mail import send\n"}
    [finding] = (await analysis_of(before, {"src/pkg/mail.py": "x = 1\n"})).findings
    assert finding.message == "Module `pkg.mail` has no member `send`."


async def test_an_old_broken_call_is_not_new_after_a_rename(found_in):
    before = {"mail.py": SEND, "app.py": "import mail\nmail.send()\n"}
    after = {path: text.replace("send", "post") for path, text in before.items()}
    assert await found_in(before, after) == []


@pytest.mark.parametrize(
    "settings",
    [{"ignore": ["old/"]}, {"paths": [{"match": ["old/"], "lenses": {"analyzers": False}}]}],
)
async def test_a_caller_in_an_excluded_file_is_left_alone(found_in, settings):
    before = {"mail.py": SEND, "old/app.py": "from mail import send\nsend(1)\n"}
    assert await found_in(before, {"mail.py": SEND_MORE}, **settings) == []


async def test_a_call_into_an_ignored_file_redacts_its_names(analysis_of):
    after = {"app.py": "from mail import send\nsend(1)\n"}
    [finding] = (await analysis_of({"mail.py": SEND_MORE}, after, ignore=["mail.py"])).findings
    assert finding.message == "No argument provided for required parameter `…` of function `send`."


async def test_modules_that_a_build_makes_are_not_missing(found_in):
    before = {"pkg/__init__.py": "x = 1\n", "pkg/fast.pyx": ""}
    after = {"pkg/a.py": "from . import _version, fast\nfrom .made import y\n"}
    assert await found_in(before, after) == []


async def test_a_copied_library_may_become_a_dependency(found_in):
    before = {"six.py": "PY3 = True\n", "app.py": "import six\n"}
    assert await found_in(before, {"six.py": None, "requirements.txt": "six\n"}) == []


async def test_a_caller_is_found_when_its_module_moves_and_changes(found_in):
    body = "".join(f"value_{number} = 1\n" for number in range(9))
    before = {"pkg/__init__.py": "from .mail import send\n", "pkg/mail.py": SEND + body}
    before["app.py"] = "from pkg import send\nsend(1)\n"
    after = {"pkg/__init__.py": "from .post import send\n", "pkg/mail.py": None}
    after["pkg/post.py"] = SEND_MORE + body
    assert await found_in(before, after) == ["app.py:2 ty/missing-argument"]


KINDS = "class Old:\n    def go(self): ...\nclass New:\n    def go(self, far): ...\n"


@pytest.mark.parametrize(
    ("code", "old", "new"),
    [
        (
            "class A:\n    def set(self):\n        self.it = Old()\n"
            "    def use(self):\n        self.it.go()\n",
            "= Old()",
            "= New()",
        ),
        (
            "class A:\n    def set(self):\n        self.a, self.b = Old(), 1\n"
            "    def copy(self):\n        self.it = self.a\n"
            "    def use(self):\n        self.it.go()\n",
            "= Old()",
            "= New()",
        ),
        (
            "class A:\n    def set(self):\n        self.it = New()\n"
            "    def use(self):\n        self.it.go(1)\n",
            "go(1)",
            "go()",
        ),
        (
            "class A:\n    def set(self):\n        self.all: list[\nNew\n] = []\n"
            "    def use(self):\n        self.all[0].go(1)\n",
            "go(1)",
            "go()",
        ),
        ("def make() -> Old: ...\ndef use():\n    make().go()\n", "-> Old", "-> New"),
        ("first = Old()\nsecond = first\ndef use():\n    second.go()\n", "= Old()", "= New()"),
        ("class A(Old):\n    def use(self):\n        self.go()\n", "(Old)", "(New)"),
        ("Base = Old\nclass A(Base):\n    def use(self):\n        self.go()\n", "= Old", "= New"),
        ("from os import getcwd as f\ndef use():\n    f()\n", "getcwd", "chdir"),
        ("# More.\ndef use():\n    dict()\n", "# More.", "def dict(a): ..."),
    ],
)
async def test_an_edit_that_breaks_another_part_of_its_own_file_is_found(found_in, code, old, new):
    before = KINDS + code
    found = await found_in({"a.py": before}, {"a.py": before.replace(old, new)})
    assert found == [f"a.py:{len(before.splitlines())} ty/missing-argument"]


async def test_users_are_found_under_other_names_and_among_many(found_in):
    """Each case: the module, an edit to it, a module between, and a user that breaks."""
    init = CLIENT.replace("send", "__init__").replace("return to", "pass")
    more = ("to):", "to, body):")
    generic = "import typing\nK = typing.TypeVar('K')\nclass Box(typing.Generic[K]):\n"
    fields = "from dataclasses import *\n@dataclass\nclass Row:\n    x: int\n"
    colours = "import enum\nclass Hue(enum.Enum):\n    RED = 1\n"
    cases = [
        (SEND, more, "send as post", "post(1)"),
        (SEND + "push = send\n", more, "push", "push(1)"),
        (init, more, "Client\nclass Child(Client): ...", "Child(1)"),
        (CLIENT, more, "Client\ndef get() -> Client: ...", "get().send(1)"),
        (CLIENT.replace("send", "__call__"), more, "Client\nshared = Client()", "shared(1)"),
        ("from functools import cache\n@cache\n" + SEND, more, "send", "send(1)"),
        (generic + "    @classmethod\n    def of(cls, to): ...\n", more, "Box", "Box.of(1)"),
        (SEND, more, "send", "send(1).join(*[])"),
        (fields, ("int", "int\n    y: int = field(repr=False)"), "Row", "Row(1)"),
        (colours, ("RED", "BLUE"), "Hue", "Hue.RED.name"),
        (KINDS + "def make() -> Old: ...\n", ("-> Old", "-> New"), "make", "make().go()"),
    ]
    before = {f"other_{number}.py": SEND + "send(1)\n" for number in range(45)}
    after = {}
    for n, (module, edit, between, use) in enumerate(cases):
        name = use.replace("(", ".").partition(".")[0]
        before |= {f"lib{n}.py": module, f"mid{n}.py": f"from lib{n} import {between}\n"}
        before[f"app{n}.py"] = f"from mid{n} import {name}\n{use}\n"
        after[f"lib{n}.py"] = module.replace(*edit)
    found = {each.split()[0] for each in await found_in(before, after)}
    assert found == {f"app{n}.py:2" for n in range(len(cases))}


@pytest.mark.parametrize("code", ["LOW, HIGH = 1, 2\n", "if True:\n    HIGH = 2\n"])
async def test_a_removed_constant_is_reported(found_in, code):
    before = {"a.py": code, "b.py": "from a import HIGH\n"}
    found = await found_in(before, {"a.py": code.replace("HIGH", "TOP")})
    assert found == ["b.py:1 ty/missing-module-member"]


async def test_a_change_that_is_checked_in_parts_loses_no_file(found_in, monkeypatch):
    monkeypatch.setattr(ty, "_RUN_SIZE", 70)
    callers = {f"app{number}.py": "from mail import send\nsend(1)\n" for number in range(5)}
    found = await found_in({"mail.py": SEND} | callers, {"mail.py": SEND_MORE})
    assert found == [f"{path}:2 ty/missing-argument" for path in callers]
