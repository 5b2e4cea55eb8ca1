"""A lens is given what the change uses and what uses it, and not code that only shares a name.

In each project, `OLD` becomes `NEW`. Lines to be shown have `wanted`, and the others `unrelated`.
"""

import re

import pytest

from reviewers.types.settings import ReviewRules

GAP = "\n" * 9
PYTHON = {
    "src/shop/__init__.py": "from .mail import send\n",
    "src/shop/mail.py": (
        "from shop import text\nfrom .limits import MAX_SIZE\n\n"
        "def send(a):\n    return OLD\n\nclass Outbox:\n    def get(self):\n        return OLD\n"
    ),
    "src/shop/text.py": f"def quote(a):\n    return 'wanted 1'{GAP}def other():\n    unrelated\n",
    "src/shop/limits.py": "MAX_SIZE = (\r\n    'wanted 2'\r\n)\r\n",
    "src/shop/alias.py": f"\ufefffrom shop.mail import send as post{GAP}post('wanted 3')\n",
    "src/shop/again.py": f"import shop{GAP}shop.send('wanted 4'){GAP}# send unrelated\n",
    "src/shop/member.py": (
        f"from .mail import Outbox{GAP}def f(box: Outbox, d):\n    box.get('wanted 5')"
        f"{GAP}    d.get('unrelated')\n"
    ),
    "src/shop/sms.py": "def send(a):\n    unrelated\n\ndef quote(a):\n    send('unrelated')\n",
    "hidden.py": "from shop.mail import send\nsend('unrelated')\n",
}
TYPESCRIPT = {
    "src/mail.ts": "import { quote } from './text.js'\nexport const send = (a) => {\n  OLD\n}\n",
    "src/text.ts": "export function quote(a) {\n  return 'wanted 1'\n}\n",
    "src/index.ts": "export * from './mail'\n",
    "src/a/one.tsx": f"import {{\n  send,\n}} from '..'{GAP}send('wanted 2')\n",
    "src/two.js": f"const mail = require('./mail'){GAP}mail.send('wanted 3')\n",
    "src/sms.ts": "import { send } from 'sms'\nsend('unrelated')\nsocket.send('unrelated')\n",
}
GO = {
    "go.mod": "module example.com/shop\n",
    "mail/mail.go": "package mail\nfunc Send(a int) {\n\tOLD\n}\nfunc (b *Box) Get() {\n\tOLD\n}\n",
    "mail/text.go": f'package mail\nfunc quote() {{ "wanted 1" }}{GAP}var x = Send("wanted 2")',
    "main.go": (
        f'package main\nimport (\n\t"example.com/shop/mail"\n){GAP}func f(b *mail.Box) {{\n'
        f'\tmail.Send("wanted 3"){GAP}\tb.Get("wanted 4"){GAP}\thttp.Get("unrelated")\n}}\n'
    ),
    "sms/sms.go": 'package sms\nfunc Send() { Send("unrelated") }\n',
}
JAVA = {
    "src/main/java/a/Mail.java": "import b.Text;\nclass Mail {\n void send() {\n  OLD;\n }\n}\n",
    "src/main/java/b/Text.java": 'class Text {\n  static void quote(int a) { f("wanted 1"); }\n}\n',
    "src/test/java/a/MailTest.java": (
        f'class MailTest {{\n  void f(Mail m, Sms s) {{\n    m.send("wanted 2");{GAP}'
        '    s.send("unrelated");\n  }\n}\n'
    ),
}
RUBY = {
    "lib/mail.rb": "def deliver(a)\n  OLD\nend\n",
    "lib/text.rb": "def quote(a)\n  'wanted 1'\nend\n",
    "app/job.rb": f"deliver('wanted 2'){GAP}puts 'deliver unrelated'\n",
}


@pytest.mark.parametrize(
    ("files", "new"),
    [
        (PYTHON, "text.quote(MAX_SIZE)"),
        (TYPESCRIPT, "quote(a)"),
        (GO, "quote(a)"),
        (JAVA, "Text.quote(1)"),
        (RUBY, "quote(a)"),
    ],
    ids=["python", "typescript", "go", "java", "ruby"],
)
async def test_real_uses_and_definitions_are_shown(pull, model, files, new):
    pull.change(files, {path: text.replace("OLD", new) for path, text in files.items()})
    await pull.read(rules=ReviewRules(ignore=("hidden.*",)))
    [asked] = model.requests
    expected = re.findall(r"wanted \d", "".join(files.values()))
    assert sorted(re.findall(r"wanted \d", asked.prompt)) == sorted(expected)
    assert "unrelated" not in asked.prompt


async def test_what_still_imports_a_deleted_file_is_shown(pull, model):
    pull.change({"a.py": "def send():\n    pass\n", "b.py": "from a import send\n"}, {"a.py": None})
    await pull.read()
    assert "## b.py\n1: from a import send" in model.requests[0].prompt


async def test_related_code_is_bounded(pull, model):
    helpers = "".join(f"def helper{n}():\n" + "    step()\n" * 100 for n in range(200))
    calls = "from helpers import *\n" + "".join(f"helper{n}()\n" for n in range(200))
    pull.change({"helpers.py": helpers}, {"a.py": calls})
    await pull.read()
    shown = [row.text for row in model.requests[0].rows if row.path == "helpers.py"]
    assert "def helper1():" in shown
    assert sum(map(len, shown)) < 4_000


async def test_a_very_long_file_is_read_whole_but_only_its_first_parts_get_related_code(
    pull, model
):
    calls = "from helpers import helper\n" + "".join(f"helper({n})\n" for n in range(15_000))
    pull.change({"helpers.py": "def helper(a):\n    return 'wanted'\n"}, {"a.py": calls})
    await pull.read()
    parts = {
        int(re.search(r"helper\((\d+)\)", it.prompt)[1]): "'wanted'" in it.prompt
        for it in model.requests
    }
    assert [parts[first] for first in sorted(parts)] == [True] * 4 + [False] * 4
    shown = {row.text for it in model.requests for row in it.rows if row.path == "a.py"}
    assert shown == set(calls.splitlines())
